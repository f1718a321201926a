"""The seed prediction at the coarsest level (end of Sec. 3): each 4x4 patch becomes its nearest centroid."""

from collections.abc import Iterable

import numpy as np

from ldct_core.hu import Array

SIDE = 4


def _patches(image: Array) -> Array:
    return image.reshape(image.shape[0] // SIDE, SIDE, -1, SIDE).swapaxes(1, 2).reshape(-1, SIDE * SIDE)


def fit_centroids(images: Iterable[Array], count: int, seed: int) -> Array:
    """K-means. Data with fewer distinct patches than `count` gets fewer centroids."""
    from sklearn.cluster import KMeans
    from threadpoolctl import threadpool_limits

    patches = np.unique(np.concatenate([_patches(image) for image in images]), axis=0)
    with threadpool_limits(1):  # the order in which threads add up would change the centroids from run to run
        means = KMeans(min(count, len(patches)), n_init=1, max_iter=50, random_state=seed).fit(patches)
    return means.cluster_centers_.astype(np.float32)


def seed_prediction(low: Array, centroids: Array) -> Array:
    """P' of the coarsest level."""
    precise = centroids.astype(np.float64)
    nearest = np.argmin((precise**2).sum(1) - 2 * np.einsum("pd,cd->pc", _patches(low), precise), axis=1)
    return centroids[nearest].reshape(low.shape[0] // SIDE, -1, SIDE, SIDE).swapaxes(1, 2).reshape(low.shape)
