"""What every method shares: the denoiser contract, scores, the model file and safe writing."""

__version__ = "1.2.0"
