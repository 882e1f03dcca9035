"""The periods in which a device computed, from a trace of JAX's profiler."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import jax
from jax.profiler import ProfileData, ProfileEvent


class Span(NamedTuple):
    """Seconds since the trace began."""

    start: float
    end: float


def span(event: ProfileEvent) -> Span:
    return Span(event.start_ns / 1e9, event.end_ns / 1e9)


def merge(spans: Sequence[Span], gap: float = 0) -> list[Span]:
    """Join the spans that overlap, or that are at most ``gap`` apart."""
    merged: list[Span] = []
    for one in sorted(spans):
        if merged and one.start <= merged[-1].end + gap:
            merged[-1] = Span(merged[-1].start, max(merged[-1].end, one.end))
        else:
            merged.append(one)
    return merged


def accelerator_work(trace: ProfileData) -> dict[str, list[Span]]:
    """For each accelerator that computed, when it did. Transfers to and from it do not count."""
    work = {}
    for plane in sorted(trace.planes, key=lambda plane: plane.name):
        if plane.name.startswith("/device:"):
            # A GPU has a line for each stream, and a TPU has one line of operations.
            lines = [line for line in plane.lines if line.name.startswith(("Stream", "XLA Ops"))]
            events = [event for line in lines for event in line.events]
            spans = [span(e) for e in events if not e.name.startswith(("MemcpyH2D", "MemcpyD2H"))]
            if spans:
                work[plane.name.removeprefix("/device:")] = merge(spans)
    return work


def busy_time(trace: ProfileData) -> float | None:
    """The seconds for which the busiest accelerator computed."""
    work = accelerator_work(trace).values()
    return max((sum(end - start for start, end in spans) for spans in work), default=None)


def busy_time_of(run: Callable[[], object]) -> float | None:
    """``busy_time`` while ``run`` runs, or ``None`` if the profiler fails in any way.

    The user may be tracing already, and a centre may forbid it. ``run`` is called even then,
    because the other processes of a job may be waiting for this one.
    """
    with contextlib.ExitStack() as stack:
        folder = None
        with contextlib.suppress(Exception):
            folder = _start(stack)
        try:
            run()
        finally:
            trace = _stop(folder) if folder else None
    return busy_time(trace) if trace else None


def _start(stack: contextlib.ExitStack) -> Path:
    folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0  # it would slow every Python call
    jax.profiler.start_trace(folder, profiler_options=options)
    return Path(folder)


def _stop(folder: Path) -> ProfileData | None:
    with contextlib.suppress(Exception):
        jax.profiler.stop_trace()
        [path] = folder.rglob("*.xplane.pb")
        return ProfileData.from_file(str(path))
    return None
