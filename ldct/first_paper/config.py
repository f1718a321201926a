"""The settings that version 1.0 stored for its paper recipe."""

from dataclasses import dataclass

from adain_cyclegan.config import Config


@dataclass(frozen=True)
class FirstPaperConfig(Config):
    transplant_weight: float = 0.0  # stored, and never anything else
