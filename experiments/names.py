"""The names of the tables' rows. A paper's name stands alone only on that paper's method."""

PAPER_WINDOW_HU = (-500.0, 500.0)  # of the AdaIN paper's figures
METHODS = {"Supervised": "supervised", "CycleGAN": "cyclegan", "WavCycleGAN": "wavcyclegan", "Proposed": "proposed"}
GUSL_ROWS = {"paper": "GUSL (paper)", "stable": "Guided GUSL (ours)"}


def named(label: str, recipe: str) -> str:
    return label if recipe == "paper" else f"{label}, {recipe} (ours)"
