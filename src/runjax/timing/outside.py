"""Noticing that calls changed arrays that the timer cannot put back.

No search from the function could find all that it reaches, so this looks at the whole process.
"""

import gc
import inspect
import operator
from collections import Counter, deque
from collections.abc import Callable, Container, Iterator
from types import CellType, FunctionType
from typing import Any

import jax
import numpy as np

from runjax.timing import arrays, threads

_PYTHON_CLASS = 1 << 9  # the flag of a type that a class statement made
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


class Outside:
    """What every container and object in the process held before the first call."""

    def __init__(self, saved: Container[int]) -> None:
        """The objects whose ids are in ``saved`` may change."""
        self.live = arrays.live()
        self._holders, on_host = _everything(saved)
        self._contents = list(map(_contents, self._holders))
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
        for array in self.live:
            if array.is_deleted():
                yield "deleted (donated)", _name(array, named)
        for on_host, sample in self._samples:
            if _sample(on_host) != sample:
                yield "changed", _name(on_host, named)
        ids = set(map(id, self.live))
        for holder, before in zip(self._holders, self._contents, strict=True):
            for key, old in _replaced(holder, before):
                lost: list[Any] = [a for a in arrays.hidden([old]) if _is_among(a, ids)]
                if type(holder) in (dict, list, CellType) or not threads.is_from_library(holder):
                    lost += [leaf for leaf in arrays.leaves(old) if type(leaf) is np.ndarray]
                if lost:
                    yield "replaced", repr(key) if isinstance(key, str) else _name(lost[0], named)

    def close(self) -> None:
        """An exception's traceback would keep all of this alive."""
        self.live, self._holders, self._contents, self._samples = [], [], [], []


def _everything(saved: Container[int]) -> tuple[list[Any], list[np.ndarray]]:
    """The objects that can be assigned to, and the NumPy arrays."""
    found = gc.get_objects()
    # The garbage collector lists neither NumPy arrays, nor the dicts that hold only those.
    inside = [x for x in gc.get_referents(*found) if type(x) is dict or type(x) is np.ndarray]
    unlisted = {id(x): x for x in inside if not gc.is_tracked(x)}
    unlisted |= {id(x): x for x in gc.get_referents(*unlisted.values()) if type(x) is np.ndarray}
    found = [item for item in (*found, *unlisted.values()) if id(item) not in saved]
    kinds = set(filter(_can_be_assigned_to, set(map(type, found))))
    holders = [item for item in found if type(item) in kinds]
    return holders, [item for item in found if type(item) is np.ndarray]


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


def _contents(holder: Any) -> Any:
    if type(holder) is dict:
        return holder.copy()
    return gc.get_referents(holder)


def _replaced(holder: Any, before: Any) -> Iterator[tuple[Any, Any]]:
    """What a holder has lost, each after its key if it had one."""
    if type(holder) is dict:
        now = holder.copy()  # another thread may be changing it
        if len(now) != len(before) or not all(map(operator.is_, now.values(), before.values())):
            yield from ((key, old) for key, old in before.items() if now.get(key) is not old)
        return
    after = gc.get_referents(holder)
    if len(after) == len(before) and all(map(operator.is_, after, before)):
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
