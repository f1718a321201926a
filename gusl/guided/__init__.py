"""Guided GUSL, which is ours: the paper's pyramid, LNT and trees on other features."""
