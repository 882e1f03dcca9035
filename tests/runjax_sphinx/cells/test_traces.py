"""The picture of a trace shows the spans that the trace has, at their own times."""

import jax
import jax.numpy as jnp
import pytest
from jax.profiler import ProfileData

from runjax.timing.traces import Span
from runjax_sphinx.cells import charts, traces

# Written by hand, since recording one needs a GPU. Two streams overlap from 2 to 3 seconds.
GPU_TRACE = """
planes { name: "/device:GPU:0"
  lines { id: 1 name: "Stream #1" events { offset_ps: 1000000000000 duration_ps: 2000000000000 } }
  lines { id: 2 name: "Stream #2" events { offset_ps: 2000000000000 duration_ps: 2000000000000 } }
  lines { id: 3 name: "Steps" events { offset_ps: 0 duration_ps: 9000000000000 } }
}
"""


def test_a_real_trace_has_its_work_inside_the_span_that_computed(tmp_path):
    x = jnp.ones((64, 64))
    (x @ x).block_until_ready()
    with jax.profiler.trace(tmp_path):
        for _ in range(2):
            with jax.profiler.TraceAnnotation("idle"):
                pass
        with jax.profiler.TraceAnnotation("busy"):
            (x @ x).block_until_ready()
    trace = ProfileData.from_file(str(next(tmp_path.rglob("*.xplane.pb"))))
    [busy] = traces.named_spans(trace, "busy")
    device, work = traces.device_work(trace)
    assert device == "CPU" and busy.start < work[0].start < busy.end
    assert len(traces.named_spans(trace, "idle")) == 2
    with pytest.raises(ValueError, match="no span named 'absent'"):
        traces.named_spans(trace, "absent")


def test_a_gpu_is_busy_while_any_of_its_streams_is():
    assert traces.device_work(ProfileData.from_text_proto(GPU_TRACE)) == ("GPU:0", [Span(1, 4)])


def test_the_timeline_places_each_bar_and_gives_the_totals_in_words():
    python = {"load": [Span(10, 11), Span(12, 13)]}
    svg, _ = charts.timeline(python, "GPU:0", [Span(11, 12), Span(13, 13.5), Span(13.501, 14)])
    bars = [(bar.get("x"), bar.get("width")) for bar in svg.iter("rect")]
    assert bars == [(x, "25.00%") for x in ("0.00%", "50.00%", "25.00%", "75.00%")]
    assert "Python: load, 2.00 s; Computing on GPU:0, 2.00 s" in svg.get("aria-label")
