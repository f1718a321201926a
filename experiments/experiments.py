"""Lets each script here run by its path, as `python experiments/table1.py`, although this folder is not installed.

Python then looks for `experiments` in the script's own folder. It finds this file, which points back to the folder.
"""

from pathlib import Path

__path__ = [str(Path(__file__).parent)]
