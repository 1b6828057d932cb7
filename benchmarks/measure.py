"""Timing and tables. Contestants take turns, and a ratio is the median of the rounds' ratios."""

import gc
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

OURS = [str(Path(sys.executable).with_name("beam-markdown"))]
# Set by --trial, which shows that the suites work. Its figures mean nothing.
IS_TRIAL = "--trial" in sys.argv


def sized(amount):
    return max(amount // 200, 1) if IS_TRIAL else amount


class Cost(NamedTuple):
    seconds: float
    megabytes: float = 0


def peer(name):
    return [sys.executable, Path(__file__).parent / f"peers/run_{name}.py"]


# A child's peak memory starts at its parent's, so a small process stands in between.
_SUPERVISOR = """
import os, sys, time
began = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - began, usage.ru_maxrss / 1024)
sys.exit(status != 0)
"""


def process(*command):
    """The whole process, start-up included. The memory is that of its largest process."""
    os.sync()
    with tempfile.TemporaryFile("w+") as log:
        arguments = [sys.executable, "-S", "-c", _SUPERVISOR, *map(str, command)]
        result = subprocess.run(arguments, stdout=subprocess.PIPE, stderr=log)
        log.seek(0)
        assert result.returncode == 0, f"{command} failed:\n{log.read()[-3000:]}"
    return Cost(*map(float, result.stdout.split()))


def fresh(output):
    shutil.rmtree(output, ignore_errors=True)
    return output


def call(work):
    gc.collect()
    began = time.perf_counter()
    work()
    return Cost(time.perf_counter() - began)


def take_turns(rounds, contestants):
    """Each contestant is a function that gives a Cost. Returns the costs of each."""
    turns = [
        {name: measure() for name, measure in contestants.items()} for _ in range(sized(rounds))
    ]
    return {name: [turn[name] for turn in turns] for name in contestants}


def ratio(costs, others):
    return median(cost.seconds / other.seconds for cost, other in zip(costs, others, strict=True))


def seconds(costs):
    value = median(cost.seconds for cost in costs)
    return f"{value * 1000:.3g} ms" if value < 0.9995 else f"{value:.3g} s"


def against(costs, ours):
    return f"{seconds(costs)} ({ratio(costs, ours):.2f}x)"


def memory(costs):
    return f"{max(cost.megabytes for cost in costs):,.0f} MB"


def header(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
