"""VGG's convolutions as ImageNet trained them, from Hugging Face or from a file."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from ldct_core.errors import InputError
from ldct_core.hu import Array
from ldct_core.paths import as_path

MODELS = ("timm/vgg19.tv_in1k", "timm/vgg16.tv_in1k")  # WGAN-VGG's own, and the nearest to it
DENSE_LAYERS = 3  # count in a VGG's name


class Unreachable(InputError):
    """The weights could not be downloaded."""


@dataclass(frozen=True)
class Vgg:
    arrays: list[Array] = field(repr=False)  # each convolution's kernel, in Keras's order of axes, then its bias
    pooled: list[bool]  # whether the features are pooled before each convolution

    @property
    def name(self) -> str:
        return f"VGG-{len(self.pooled) + DENSE_LAYERS}"


def _read(path: Path) -> Vgg:
    """Under torchvision's names, which number a ReLU after each convolution, and each pooling too."""
    try:
        with safe_open(path, "np") as file:
            found = (re.fullmatch(r"features\.(\d+)\.weight", key) for key in file.keys())  # noqa: SIM118 (no mapping)
            numbers = sorted(int(match[1]) for match in found if match)
            kernels, biases = (
                [file.get_tensor(f"features.{n}.{part}") for n in numbers] for part in ("weight", "bias")
            )
    except (SafetensorError, TypeError) as error:
        raise InputError(f"{path}: is not a .safetensors file that NumPy can read ({error})") from error
    shapes = [(len(bias), inputs, 3, 3) for inputs, bias in zip([3, *map(len, biases)], biases)]
    if not kernels or [kernel.shape for kernel in kernels] != shapes:
        raise InputError(f"{path}: does not hold a VGG without batch normalisation, as features.0.weight and so on")
    arrays = [part for kernel, bias in zip(kernels, biases) for part in (kernel.transpose(2, 3, 1, 0), bias)]
    return Vgg([part.astype(np.float32) for part in arrays], (np.diff(numbers, prepend=0) > 2).tolist())


def is_on_hub(source: str) -> bool:
    """Whether this is a model's name, and no file's."""
    return bool(re.fullmatch(r"[\w-]+/[\w.-]+(?<!\.safetensors)", source)) and not Path(source).exists()


def load_vgg(source: str = "") -> Vgg:
    """`source` is a .safetensors file or a model's name on Hugging Face. By default, the first of MODELS to be had."""
    if source and not is_on_hub(source):
        if not as_path(source).is_file():
            raise InputError(f"{source}: no such file of VGG weights")
        return _read(as_path(source))
    from huggingface_hub import hf_hub_download

    for name in (names := [source] if source else MODELS):
        try:
            return _read(Path(hf_hub_download(name, "model.safetensors")))
        except InputError:
            raise
        except Exception as error:  # its own, its HTTP client's and the system's
            cause = type(error).__name__
    raise Unreachable(
        f"WGAN-VGG needs ImageNet weights, and Hugging Face did not give {' or '.join(names)} ({cause}). "
        "--vgg FILE (VGG= for make) takes them from a .safetensors file"
    )
