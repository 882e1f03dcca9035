"""Sampling in rounds: each function gets one turn a round, in random order, until it is enough."""

import math
import random
import time
from collections.abc import Callable, Sequence
from statistics import median
from typing import NamedTuple

from runjax.timing import stats

Timer = Callable[[int], list[float]]  # makes that many calls, and returns the time of each
Agree = Callable[[list[float]], list[float]]  # the largest of each value over all processes

_TARGET = 0.02  # half the interval's width, as a share of the median
NOISY = 0.05  # the same share, above which a timing carries a warning
_TURN = 0.005  # seconds
_MOST_CALLS = 1000  # in one turn
_LEAST_SECONDS = 0.05  # for each function, so that a short quiet period does not end the run
_LEAST_ROUNDS = 3
_ENOUGH_ROUNDS = 8  # for a 99% interval that assumes no distribution
_LEAST_WARM_UP = 0.01  # seconds
_MOST_WARM_UP = 0.06
_SLOW = 0.1  # seconds per call, above which warming up makes no difference
_LOOP_CALLS = 10  # at least, so that the one wait at a loop's end adds little to each call
_WAKE_UP = 100e-6  # seconds that it can take to learn that a device has finished


class Budget(NamedTuple):
    seconds: float
    longest: float  # the limit for a slow function that has not had enough rounds yet
    soon: float = math.inf  # after this many seconds, an answer that is not noisy is enough


def sample(timers: Sequence[Timer], budget: Budget, agree: Agree = list) -> list[list[float]]:
    """For each timer, the median call of each round.

    Whatever decides how many calls are made, or in which order, goes through ``agree``: a process
    that made one call more than the others would wait for them for ever.
    """
    n = len(timers)
    comparing = n > 1
    [seed] = agree([random.SystemRandom().randrange(2**20)])
    order = random.Random(seed)
    rounds: list[list[float]] = [[] for _ in timers]
    pace = [0.0] * n  # seconds per call, with the untimed work around it
    leaves_threads = [comparing] * n
    start = time.perf_counter()
    while True:
        for i in order.sample(range(n), n):
            warms_up = comparing or not rounds[i]
            if warms_up:
                typical, pace[i] = _warm_up(timers[i], median(rounds[i] or [0]), agree)
            if not warms_up or pace[i] < _SLOW:  # otherwise that one slow call is the sample
                typical, pace[i] = _run(timers[i], _calls_in_turn(pace[i]))
            rounds[i].append(typical)
            if leaves_threads[i]:
                # Two turns must pass before a function is known to leave no threads busy.
                leaves_threads[i] = settle() or len(rounds[i]) < 2
        elapsed = time.perf_counter() - start
        precise = _is_precise(rounds, elapsed, _TARGET if elapsed < budget.soon else NOISY)
        out_of_time = _is_out_of_time(len(rounds[0]), elapsed, budget)
        any_imprecise, any_out_of_time, *pace = agree([not precise, out_of_time, *pace])
        if any_out_of_time or not any_imprecise:
            return rounds


def _calls_in_turn(pace: float) -> int:
    count = min(int(_TURN / max(pace, 1e-9)), _MOST_CALLS)
    return count if count % 2 else count + 1  # an even count's median could average in an outlier


def _run(timer: Timer, count: int) -> tuple[float, float]:
    """The median of that many calls, and their pace."""
    began = time.perf_counter()
    typical = max(median(timer(count)), 1e-9)  # a coarse clock may not have moved
    return typical, (time.perf_counter() - began) / count


def _warm_up(timer: Timer, warm: float, agree: Agree) -> tuple[float, float]:
    """Call until the calls are as fast as ``warm``, or stop getting faster. Return the last run.

    After a pause or other work, a GPU and the threads that feed it take milliseconds to wake up,
    and a CPU's caches hold other data.
    """
    start, count, before = time.perf_counter(), 1, 0.0
    while True:
        typical, pace = _run(timer, count)
        limit = _MOST_WARM_UP if typical < (1 - _TARGET) * before else _LEAST_WARM_UP
        is_cold = typical > (1 + _TARGET) * warm
        goes_on, pace = agree([is_cold and time.perf_counter() - start < limit, pace])
        if not goes_on:
            return typical, pace
        count, before = min(2 * count, _calls_in_turn(pace)), typical


def _is_precise(rounds: list[list[float]], elapsed: float, target: float) -> bool:
    """Only the intervals' widths count. Stopping on their values would favour a "difference"."""
    baseline, *others = rounds
    if len(baseline) < _ENOUGH_ROUNDS or elapsed < len(rounds) * _LEAST_SECONDS:
        return False
    if others:
        return all(stats.ratio(baseline, other).error <= target for other in others)
    return stats.estimate(baseline).error <= target


def _is_out_of_time(rounds: int, elapsed: float, budget: Budget) -> bool:
    if rounds < _LEAST_ROUNDS:
        return False
    return elapsed >= (budget.longest if rounds < _ENOUGH_ROUNDS else budget.seconds)


def sample_loops(
    time_loop: Callable[[int], float], call: float, dispatch: float, budget: Budget, agree: Agree
) -> float | None:
    """The seconds per call in a loop that does not wait, or ``None`` if that is not worth timing.

    One call takes ``call`` seconds, of which Python needs ``dispatch``. A loop overlaps Python with
    the device, so it can save only the shorter of the two parts, and the delay in waking up.
    """
    saving = min(dispatch, call - dispatch) + _WAKE_UP
    too_slow = _LEAST_ROUNDS * _LOOP_CALLS * call > budget.longest / 2
    any_gains, any_too_slow, call = agree([saving > NOISY * call, too_slow, call])
    if any_too_slow or not any_gains:
        return None
    count = min(max(int(_TURN / call), _LOOP_CALLS), _MOST_CALLS)
    return median(time_loop(count) for _ in range(_LEAST_ROUNDS))


def settle() -> bool:
    """Wait for this process's threads to go idle. True if they were busy and then did.

    BLAS threads spin for about a tenth of a second after their work, and would take cores from
    the next function.
    """
    nap = 0.02  # longer than a tick of the clock that counts other threads' time
    for naps in range(25):
        before = time.process_time()
        time.sleep(nap)
        if time.process_time() - before < nap / 10:
            return naps > 0
    return False
