"""The time on the accelerator: reading a real GPU's trace, and tracing without harm."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest
from jax.profiler import ProfileData

import runjax
from runjax.timing import program, rounds, timer, traces
from runjax.timing.results import Comparison

# Five training steps of docs/examples/record.py, on an NVIDIA H100 with JAX 0.11.2.
H100_TRACE = Path(__file__).with_name("h100.xplane.pb")
# Its 465 kernels add up to 731 µs, but some overlap.
H100_SECONDS = 623.271e-6
measure = partial(runjax.measure, budget=0.01)
sine = jax.jit(jnp.sin)


@pytest.fixture
def accelerator(monkeypatch):
    """The CPU is traced as if it were a GPU."""
    monkeypatch.setattr(timer, "_on_accelerator", lambda subject: subject.uses_jax)


@pytest.fixture
def h100(accelerator, monkeypatch):
    """The real profiler runs, and then the H100's trace is read in place of its own."""
    trace = ProfileData.from_file(str(H100_TRACE))
    busy_time = traces.busy_time
    monkeypatch.setattr(traces, "busy_time", lambda _: busy_time(trace))


def test_a_real_gpus_kernels_are_added_up_without_its_transfers():
    trace = ProfileData.from_file(str(H100_TRACE))
    assert list(traces.accelerator_work(trace)) == ["GPU:0"]
    [compute] = [line for plane in trace.planes for line in plane.lines if "Compute" in line.name]
    nanoseconds = {t for e in compute.events for t in range(int(e.start_ns), int(e.end_ns))}
    assert traces.busy_time(trace) == pytest.approx(len(nanoseconds) / 1e9)
    assert traces.busy_time(trace) == pytest.approx(H100_SECONDS)


def test_streams_that_overlap_count_once_and_the_busiest_device_decides():
    def gpu(number, *spans):
        events = [f"offset_ps: {a}000000000000 duration_ps: {b - a}000000000000" for a, b in spans]
        lines = " ".join(f'lines {{ name: "Stream #1" events {{ {text} }} }}' for text in events)
        return f'planes {{ name: "/device:GPU:{number}" {lines} }}'

    trace = ProfileData.from_text_proto(gpu(0, (1, 2)) + gpu(1, (1, 3), (2, 4)))
    assert traces.busy_time(trace) == 3


def test_a_cpu_is_not_traced(monkeypatch):
    monkeypatch.setattr(traces, "busy_time_of", lambda _: 1 / 0)
    timing = measure(sine, jnp.ones(4))
    assert timing.device_time is None and "On the device" not in repr(timing)


def test_the_trace_is_divided_among_its_calls_and_comes_after_the_samples(h100, monkeypatch):
    def recorded(x):
        events.append("call")
        return sine(x)

    def start(*args, **options):
        events.append("trace")
        start_trace(*args, **options)

    events, start_trace = [], jax.profiler.start_trace
    monkeypatch.setattr(jax.profiler, "start_trace", start)
    timing = measure(recorded, jnp.ones(4))
    traced = len(events) - 1 - events.index("trace")
    assert 1 <= traced <= 20
    assert timing.device_time == pytest.approx(H100_SECONDS / traced)


def test_the_timers_own_copies_are_not_in_the_trace(h100):
    timing = measure(jax.jit(jnp.sin, donate_argnums=0), jnp.ones(4))
    assert timing.device_time == pytest.approx(H100_SECONDS)


def test_a_trace_with_no_kernels_gives_no_time(accelerator):
    assert measure(sine, jnp.ones(4)).device_time is None


def test_the_users_own_trace_is_left_running(h100, tmp_path):
    with jax.profiler.trace(tmp_path):
        assert measure(sine, jnp.ones(4)).device_time is None
        assert not list(tmp_path.rglob("*.xplane.pb"))
    assert list(tmp_path.rglob("*.xplane.pb"))


@pytest.mark.parametrize(
    "broken",
    ["tempfile.TemporaryDirectory", "jax.profiler.start_trace", "runjax.timing.traces.ProfileData"],
)
def test_a_failure_of_the_profiler_gives_no_time_but_the_same_calls(broken, monkeypatch):
    calls = []
    monkeypatch.setattr(broken, None)
    assert traces.busy_time_of(lambda: calls.append(1)) is None
    assert calls == [1]


def test_an_error_in_a_traced_call_comes_through_and_ends_the_trace(h100):
    with pytest.raises(ZeroDivisionError):
        traces.busy_time_of(lambda: 1 / 0)
    assert traces.busy_time_of(int)


def pretend_times(monkeypatch, times):
    monkeypatch.setattr(rounds, "sample", lambda timers, *_: [timers[0](1) and times])


@pytest.fixture
def timing(monkeypatch):
    pretend_times(monkeypatch, [73e-6, 74e-6, 75e-6] * 3)
    return measure(sine, jnp.ones(4))


def test_a_table_says_when_a_call_is_limited_by_dispatch(timing):
    limited, busy = (repr(replace(timing, device_time=time)) for time in (3e-6, 70e-6))
    assert "3.00 µs of computing (4% of the call)" in limited
    assert "limited by dispatch" in limited and "limited by dispatch" not in busy


@pytest.mark.parametrize(
    ("other", "said"), [(6.6e-6, "2.20× slower"), (3.1e-6, None), (None, None)]
)
def test_no_clear_difference_is_followed_by_that_of_the_kernels(timing, other, said):
    c = Comparison(
        {"a": replace(timing, device_time=3e-6), "b": replace(timing, device_time=other)}
    )
    but = f", but its kernels are {said}" if said else ""
    assert str(c.speedup("b")) == f"no clear difference{but}"
    assert repr(c).splitlines()[2].endswith(f"faster){but}")
    assert "On the device" in repr(c) and "limited by dispatch" in repr(c)


def test_the_share_of_the_peak_counts_every_device(monkeypatch):
    peak = program.peak
    monkeypatch.setattr(program, "peak", lambda _, products: peak("NVIDIA H200", products))
    pretend_times(monkeypatch, [2 * 64**3 / 989e12] * 9)
    mesh = jax.make_mesh((4,), ("rows",))
    x = jnp.ones((64, 64), jnp.bfloat16)
    timing = measure(
        jax.jit(jnp.matmul), jax.device_put(x, jax.NamedSharding(mesh, jax.P("rows"))), x
    )
    assert timing.peak_share == pytest.approx(0.25)
    assert "989 TFLOP/s (MFU: 25% of the peak for bfloat16)" in repr(timing)
