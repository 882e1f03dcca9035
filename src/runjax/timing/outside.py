"""Noticing that calls changed arrays that the timer cannot put back.

No search from the function could find all that it reaches, so this looks at the whole process.
"""

import contextlib
import gc
import inspect
from collections import Counter, deque
from collections.abc import Callable, Container, Iterable, Iterator
from itertools import chain, filterfalse
from types import CellType, FunctionType
from typing import Any

import jax
import numpy as np

from runjax.timing import arrays, threads

_PYTHON_CLASS = 1 << 9  # the flag of a type that a class statement made
_GROUP = 100  # holders
_SAMPLE = 1000  # values of a NumPy array


def named_by(fn: Callable[..., Any]) -> dict[str, Any]:
    """The variables that a plain function takes from outside, as ``lambda: f(x)`` takes ``x``."""
    if not isinstance(fn, FunctionType):
        return {}
    try:
        names = inspect.getclosurevars(fn)
    except ValueError:  # one of them has no value yet
        return {}
    return {**names.globals, **names.nonlocals}


class _Group:
    """Some holders and their contents. Most groups stay the same, and are checked at once."""

    def __init__(self, holders: list[Any]) -> None:
        self._holders = holders
        self._all = gc.get_referents(*holders)
        self._each = [x.copy() if type(x) is dict else gc.get_referents(x) for x in holders]

    def suspects(self) -> Iterable[tuple[Any, Any]]:
        if arrays.are_identical(gc.get_referents(*self._holders), self._all):
            return ()
        return zip(self._holders, self._each, strict=True)


class Outside:
    """What every container and object in the process held before the first call."""

    def __init__(self, saved: Container[int]) -> None:
        """The objects whose ids are in ``saved`` may change."""
        self._live = arrays.live()
        holders, on_host = _everything(saved)
        with _no_collections():
            self._groups = [_Group(holders[i : i + _GROUP]) for i in range(0, len(holders), _GROUP)]
        self._samples = [(x, _sample(x)) for x in on_host if x.flags.writeable]

    def require_unchanged(self, named: dict[str, Any], *, is_first: bool) -> None:
        """``named`` are the variables by which the user knows arrays."""
        for verb, what in self._changes(named):
            who = "The first call" if is_first else "A later call"
            outcome = "stopped after that one call" if is_first else "has no valid result"
            raise ValueError(
                f"{who} {verb} {what}, which is not among its arguments, so the timer {outcome}. "
                "Pass it, or the object that holds it, as an argument. For example, write "
                "measure(step, state, batch, carry=0) in place of a function that takes state "
                "from outside."
            )

    def _changes(self, named: dict[str, Any]) -> Iterator[tuple[str, str]]:
        for array in self._live:
            if array.is_deleted():
                yield "deleted (donated)", _name(array, named)
        for on_host, sample in self._samples:
            if _sample(on_host) != sample:
                yield "changed", _name(on_host, named)
        ids = set(map(id, self._live))
        for holder, before in chain.from_iterable(map(_Group.suspects, self._groups)):
            for key, old in _replaced(holder, before):
                lost: list[Any] = [a for a in arrays.hidden([old]) if _is_among(a, ids)]
                if type(holder) in (dict, list, CellType) or not threads.is_from_library(holder):
                    lost += [leaf for leaf in arrays.leaves(old) if type(leaf) is np.ndarray]
                if lost:
                    yield "replaced", repr(key) if isinstance(key, str) else _name(lost[0], named)

    def close(self) -> None:
        """An exception's traceback would keep all of this alive."""
        self._live, self._groups, self._samples = [], [], []


def _everything(saved: Container[int]) -> tuple[list[Any], list[np.ndarray]]:
    """The objects that can be assigned to, and the NumPy arrays."""
    found = gc.get_objects()
    # The garbage collector lists neither NumPy arrays, nor the dicts that hold only those.
    inside = arrays.of_types(gc.get_referents(*found), {dict, np.ndarray})
    unlisted = list(filterfalse(gc.is_tracked, inside))
    unlisted += arrays.of_types(gc.get_referents(*unlisted), {np.ndarray})
    unlisted = list({id(item): item for item in unlisted}.values())
    kinds = set(filter(_can_be_assigned_to, set(map(type, found))))
    holders = [item for item in arrays.of_types(found + unlisted, kinds) if id(item) not in saved]
    return holders, [
        item for item in arrays.of_types(unlisted, {np.ndarray}) if id(item) not in saved
    ]


@contextlib.contextmanager
def _no_collections() -> Iterator[None]:
    """Making so many small lists would start the garbage collector again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _sample(array: np.ndarray) -> bytes:
    """Reading every data set in the process would take too long."""
    return array.flat[:: array.size // _SAMPLE | 1].tobytes()


def _name(array: Any, named: dict[str, Any]) -> str:
    described = f"a {array.dtype}{list(array.shape)} array"
    for name, value in named.items():
        if value is array:
            return repr(name)
        if id(array) in arrays.reachable([value]):
            return f"{described} in {name!r}"
    return described


def _is_among(array: jax.Array, live: set[int]) -> bool:
    """A random key is a wrapper, and only the array inside it is among the live arrays."""
    return id(array) in live or arrays.is_key(array)


def _can_be_assigned_to(kind: type) -> bool:
    if issubclass(kind, dict | list | deque | CellType):
        return True
    is_ours = arrays.package(kind) == "runjax"
    return bool(kind.__flags__ & _PYTHON_CLASS) and arrays.is_searched(kind) and not is_ours


def _replaced(holder: Any, before: Any) -> Iterator[tuple[Any, Any]]:
    """What a holder has lost, each after its key if it had one."""
    if type(holder) is dict:
        now = holder.copy()  # another thread may be changing it
        if not arrays.are_identical(now.values(), before.values()):
            yield from ((key, old) for key, old in before.items() if now.get(key) is not old)
        return
    after = gc.get_referents(holder)
    if arrays.are_identical(after, before):
        return
    # Python moves an object's attributes into a dict when something first asks for that dict.
    known = set(map(id, before))
    moved = [x for x in after if type(x) is dict and id(x) not in known and _is_own(x, holder)]
    if len(after) == len(before) and not moved:
        yield from ((None, old) for old, new in zip(before, after, strict=True) if old is not new)
    else:
        kept = [*after, *(value for attributes in moved for value in attributes.values())]
        lost = Counter(map(id, before)) - Counter(map(id, kept))
        yield from ((None, old) for old in before if id(old) in lost)


def _is_own(attributes: dict[str, Any], holder: Any) -> bool:
    return attributes is getattr(holder, "__dict__", None)
