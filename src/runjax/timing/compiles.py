"""What JAX traces, lowers and compiles during a call, from its own monitoring events."""

import contextlib
from collections.abc import Iterator

from jax import __version__, monitoring

from runjax.timing.results import Stages

_TRACE = "/jax/core/compile/jaxpr_trace_duration"
_LOWER = "/jax/core/compile/jaxpr_to_mlir_module_duration"
_COMPILE = "/jax/core/compile/backend_compile_duration"  # also sent when the disk cache answers
_DISK_HIT = "/jax/compilation_cache/cache_hits"


class CompileLog:
    """The events since the last ``clear``."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.compiles = 0
        self._disk_hits = 0
        self._spans: list[tuple[str, float, float]] = []

    def on_event(self, event: str, **_: str | int) -> None:
        if event == _DISK_HIT:
            self._disk_hits += 1

    def on_span(self, event: str, start_time: float, end_time: float, **_: str | int) -> None:
        if event == _COMPILE:
            self.compiles += 1
        if event in (_TRACE, _LOWER, _COMPILE):
            # Nested functions report first. Their time is already in the span around them.
            while self._spans and self._spans[-1][1] >= start_time:
                self._spans.pop()
            self._spans.append((event, start_time, end_time))

    def stages(self, traced_before: float = 0) -> Stages:
        def total(stage: str) -> float:
            return sum(end - start for event, start, end in self._spans if event == stage)

        times = traced_before + total(_TRACE), total(_LOWER), total(_COMPILE)
        if not self.compiles:
            return Stages(*times, "memory")
        return Stages(*times, "disk" if self._disk_hits >= self.compiles else None)


def require_support() -> None:
    if not hasattr(monitoring, "unregister_event_time_span_listener"):
        raise RuntimeError(
            f"Timing needs JAX 0.8.1 or later, and this is {__version__}. Upgrade JAX, or use "
            "%timeit with block_until_ready."
        )


@contextlib.contextmanager
def listen() -> Iterator[CompileLog]:
    require_support()
    log = CompileLog()
    monitoring.register_event_listener(log.on_event)
    monitoring.register_event_time_span_listener(log.on_span)
    try:
        yield log
    finally:
        monitoring.unregister_event_listener(log.on_event)
        monitoring.unregister_event_time_span_listener(log.on_span)
