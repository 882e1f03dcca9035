"""Reading the rows of a timeline from a trace of JAX's profiler."""

from jax.profiler import ProfileData, ProfileEvent

from runjax.timing.traces import Span, accelerator_work, merge, span


def named_spans(trace: ProfileData, name: str) -> list[Span]:
    """The spans that the program annotated with this name."""
    spans = [span(event) for event in _host_events(trace) if event.name == name]
    if not spans:
        raise ValueError(f"the trace has no span named {name!r}")
    return sorted(spans)


def device_work(trace: ProfileData) -> tuple[str, list[Span]]:
    """The name of the first device that computed, and the periods in which it did."""
    if work := accelerator_work(trace):
        return next(iter(work.items()))
    # On a CPU, the operations run in threads of the host.
    operations = [event for event in _host_events(trace) if "hlo_op" in dict(event.stats)]
    return "CPU", merge([span(event) for event in operations])


def _host_events(trace: ProfileData) -> list[ProfileEvent]:
    planes = [plane for plane in trace.planes if plane.name == "/host:CPU"]
    return [event for plane in planes for line in plane.lines for event in line.events]
