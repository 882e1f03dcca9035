"""The timer on an accelerator, against hand-written loops, a trace and ``%timeit``.

Each of the five cases takes at most about 25 seconds after it has compiled. On a CPU it uses small
sizes and leaves out the trace, so that the script can be tried before a GPU is requested.
"""

import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import jax
import jax.numpy as jnp
import steps
from common import Claim, against, by_hand, matrices, product, waited, with_timeit

import runjax
from runjax.timing import traces

LOOP_SECONDS = 5
TRACED_CALLS = 50


def cases():
    """Each has a name, a call that times it with ``measure``, and the call that a user writes."""
    on_cpu = jax.default_backend() == "cpu"
    medium, large = (256, 512) if on_cpu else (2048, 8192)
    for n, dtype in [
        (128, "float32"),
        (medium, "float32"),
        (large, "float32"),
        (large, "bfloat16"),
    ]:
        a, b = matrices(n, jnp.dtype(dtype))
        yield (
            f"{dtype} product, n = {n}",
            partial(runjax.measure, product, a, b),
            partial(product, a, b),
        )
    width = large // 2
    trainer = steps.with_optax(donate=True, rows=width, width=width)
    advance = partial(trainer.advance, *steps.batch(width, width))
    advance().block_until_ready()
    yield f"Adam step, width {width}", trainer.measure, advance


def long_loop(call, one_call):
    """The seconds per call in a loop of about five seconds that waits only at its end."""
    count, start = 0, time.perf_counter()
    while time.perf_counter() - start < LOOP_SECONDS:
        # A wait after each half second keeps Python from queueing minutes of work.
        for _ in range(batch := max(int(0.5 / one_call), 1)):
            result = call()
        result.block_until_ready()
        count += batch
    return (time.perf_counter() - start) / count


def traced(call):
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder):
            for _ in range(TRACED_CALLS):
                call().block_until_ready()
        [path] = Path(folder).rglob("*.xplane.pb")
        busy = traces.busy_time(jax.profiler.ProfileData.from_file(str(path)))
    return busy and busy / TRACED_CALLS


def within_a_tenth(text, ours, theirs):
    if not ours or not theirs:
        return Claim(text, "10%", f"missing: {ours} against {theirs}", holds=False)
    return Claim(text, "10%", against(ours, theirs), abs(ours / theirs - 1) <= 0.1)


def gpu():
    gains = []
    for name, measure, call in cases():
        timing, wait = waited(measure)
        print(f"{name}\n{timing}\n", flush=True)
        yield within_a_tenth(f"{name}: `median` and a loop", timing.median, by_hand(call))
        if jax.default_backend() != "cpu":
            claim = f"{name}: `device_time` and a trace"
            yield within_a_tenth(claim, timing.device_time, traced(call))
        claim = f"{name}: `sustained` and a loop of {LOOP_SECONDS} s"
        yield within_a_tenth(
            claim, timing.sustained or timing.median, long_loop(call, timing.median)
        )
        gains.append(waited(partial(with_timeit, call)).wait / wait)
    gain = geometric_mean(gains)
    found = f"{gain:.0f}× ({min(gains):.0f} to {max(gains):.0f} in {len(gains)} cases)"
    yield Claim(
        "`measure` answers sooner than `%timeit`, with its trace", "30× or more", found, gain >= 30
    )
