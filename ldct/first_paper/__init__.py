"""Version 1.0's reading of the two papers, which its stored models and unfinished runs need. No new run uses it."""
