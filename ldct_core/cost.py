"""What training one model is expected to take."""

from typing import NamedTuple


class Cost(NamedTuple):
    training_seconds: float
    seconds_per_slice: float  # of denoising with the trained model
    kept_bytes: int  # of the files that stay
    scratch_bytes: int  # of those that exist only during training
