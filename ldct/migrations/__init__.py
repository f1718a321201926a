"""What the models and unfinished runs of earlier releases need. No new run uses it."""

SCALED_BASELINE_RECIPE = "baseline"  # version 1.1's name for its baselines' recipe; its RED-CNN says "stable"
