"""What the timer's benchmarks share: the other ways to time a call, and how results are printed."""

import time
from statistics import median
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from runjax.timing.present import quantity

product = jax.jit(jnp.matmul)


class Claim(NamedTuple):
    text: str
    target: str
    measured: str
    holds: bool


class Run(NamedTuple):
    answer: Any
    wait: float


def matrices(n, dtype=jnp.float32):
    a, b = jax.random.normal(jax.random.key(0), (2, n, n), dtype)
    product(a, b).block_until_ready()  # no timer pays for compiling
    return a, b


def waited(call):
    start = time.perf_counter()
    answer = call()
    return Run(answer, time.perf_counter() - start)


def by_hand(call):
    """The median of a loop that waits for every call, for a quarter of a second."""
    times, end = [], time.perf_counter() + 0.25
    while time.perf_counter() < end or len(times) < 9:
        start = time.perf_counter()
        call().block_until_ready()
        times.append(time.perf_counter() - start)
    return median(times)


def with_timeit(fn, *args):
    """IPython's ``%timeit``, with its defaults."""
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    shell.push({"fn": fn, "args": args})
    return shell.run_line_magic("timeit", "-o -q fn(*args).block_until_ready()")


def alternately(functions, rounds):
    """Each function's results, with the order reversed in every round."""
    results = [[] for _ in functions]
    turns = list(zip(functions, results, strict=True))
    for _ in range(rounds):
        for function, found in turns:
            found.append(function())
        turns.reverse()
    return results


def against(ours, theirs):
    return f"{quantity(ours)} against {quantity(theirs)} ({ours / theirs - 1:+.1%})"


def table(head, rows):
    for row in [head, ["---"] * len(head), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
