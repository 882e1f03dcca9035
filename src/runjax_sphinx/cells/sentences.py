"""Sentences about timings. They are computed, so they hold on whichever machine measured them."""

from collections.abc import Mapping, Sequence
from itertools import groupby, takewhile

from runjax.timing import present, report
from runjax.timing.record import Result
from runjax.timing.results import Speedup

_HARDLY_LONGER = 1.5  # times as long as the smallest size, for at least ten times the work


def conclusion(speedups: Mapping[str, Speedup]) -> str:
    """One sentence that is true whichever entry won. The first entry is the baseline."""
    baseline, *others = speedups
    ranked = sorted(others, key=lambda name: speedups[name].median, reverse=True)
    for name in ranked:
        if speedups[name].low > 1:
            factor = present.number(speedups[name].median)
            return f"In this run, “{name}” was {factor} times as fast as “{baseline}”."
    if all(speedups[name].clear for name in others):
        name, factor = ranked[0], present.number(1 / speedups[ranked[0]].median)
        return f"In this run, “{baseline}” was the fastest: “{name}” took {factor} times as long."
    kernels = "".join(
        f" The kernels of “{name}” were {speedups[name].kernels}."
        for name in others
        if not speedups[name].clear and speedups[name].kernels
    )
    if len(others) == 1:
        return (
            f"This run found no clear difference between “{baseline}” and “{others[0]}”.{kernels}"
        )
    return f"In this run, no entry was clearly faster than “{baseline}”.{kernels}"


def crossover(name: str, baseline: str, speedups: Mapping[int, Speedup]) -> str:
    """One sentence on the sizes at which an entry beat the baseline, and those where it lost."""

    def outcome(size: int) -> str:
        if not speedups[size].clear:
            kernels = speedups[size].kernels
            return "not clearly different" + (f", but with kernels {kernels}," if kernels else "")
        return "faster" if speedups[size].median > 1 else "slower"

    clauses = []
    for said, run in groupby(speedups, outcome):
        first, *rest = run
        span = f"for n = {first:,} to {rest[-1]:,}" if rest else f"at n = {first:,}"
        clauses.append(f"{said} {span}")
    return f"Against “{baseline}”, “{name}” was {'; '.join(clauses)}."


def overhead(sweep: Sequence[Result]) -> str:
    """The sizes at which one entry's time does not follow its work, if there are any."""
    first = sweep[0]
    flat = list(takewhile(lambda result: result.median < _HARDLY_LONGER * first.median, sweep))
    if not flat[1:]:
        return ""
    last = flat[-1]
    growth = last.flops / first.flops if last.flops and first.flops else last.size / first.size
    if growth < 10:
        return ""
    return (
        f"From n = {first.size:,} to {last.size:,}, the work grows {growth:,.0f} times, but "
        f"“{report.label(last)}” takes almost the same time: that time is the overhead of a call."
    )


def least_memory(results: Sequence[Result]) -> str:
    """The entry that needs the least memory, and what it costs. The first is the baseline."""
    sizes = {result: result.memory for result in results if result.memory}
    baseline = results[0]
    if baseline not in sizes:
        return ""
    least = min(sizes, key=sizes.__getitem__)
    if least is baseline:
        return f"No entry needed less memory than “{baseline.entry}”."
    return (
        f"“{least.entry}” needed the least memory: {sizes[least] / sizes[baseline]:.0%} of that "
        f"of “{baseline.entry}”, in {least.median / baseline.median:.0%} of its time."
    )


def number_format(default: str | None) -> str:
    """What JAX's default precision did to the inputs of a float32 product."""
    if default == "float32":
        return "On this device, JAX's default precision is full float32, as in NumPy."
    if default:
        return (
            f"On this device, JAX's default precision rounds the inputs to {default}. Only "
            "“highest” computes in full float32, as NumPy does."
        )
    return (
        "NumPy computes in full float32. By default, JAX may round the inputs to TF32 on a "
        "GPU, and to bfloat16 on a TPU."
    )


def blas(library: str | None) -> str:
    return f" NumPy's BLAS: {library}." if library else ""
