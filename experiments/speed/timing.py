"""Measuring time and memory."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

# A child's peak memory starts from its parent's, so the command is started from a small process in between.
_LAUNCHER = """
import json, subprocess, sys, time
started = time.perf_counter()
done = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, text=True)
taken, peak = time.perf_counter() - started, float("nan")
if sys.platform != "win32":
    import resource
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
print(json.dumps([taken, peak, done.stdout]))
sys.exit(done.returncode)
"""


def seconds(work: Callable[[], Any], repeats: int = 5, warm_up: bool = True) -> float:
    """The median, after one call that pays for compilation."""
    times = []
    for _ in range(repeats + warm_up):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times[warm_up:])


def in_own_process(command: Sequence[Any]) -> tuple[float, float, str]:
    """Seconds, peak resident MB (NaN on Windows), and what the command printed."""
    root = os.pathsep.join(filter(None, (str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH"))))
    arguments = [sys.executable, "-c", _LAUNCHER, *map(str, command)]
    done = subprocess.run(arguments, stdout=subprocess.PIPE, check=True, env=os.environ | {"PYTHONPATH": root})
    return tuple(json.loads(done.stdout))


def call_in_own_process(module: str, function: str, *arguments: Any) -> tuple[Any, float]:
    """What the function returns, and the peak MB. Arguments and result travel as JSON."""
    code = f"import json, sys, {module} as m; print(json.dumps(m.{function}(*json.loads(sys.argv[1]))))"
    _, peak_mb, printed = in_own_process([sys.executable, "-c", code, json.dumps(arguments, default=str)])
    return json.loads(printed.splitlines()[-1]), peak_mb
