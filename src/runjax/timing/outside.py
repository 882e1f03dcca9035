"""Noticing that a first call replaced or deleted arrays that the timer cannot put back.

No search from the function could find all that it reaches, so this looks at the whole process.
"""

import contextlib
import gc
import inspect
import operator
from collections import Counter, deque
from collections.abc import Callable, Container, Iterator
from itertools import chain
from types import CellType, FunctionType
from typing import Any

import jax
import numpy as np

from runjax.timing import arrays

_PYTHON_CLASS = 1 << 9  # the flag of a type that a class statement made


def named_by(fn: Callable[..., Any]) -> dict[str, Any]:
    """The variables that a plain function takes from outside, as ``lambda: f(x)`` takes ``x``."""
    if not isinstance(fn, FunctionType):
        return {}
    try:
        names = inspect.getclosurevars(fn)
    except ValueError:  # one of them has no value yet
        return {}
    return {**names.globals, **names.nonlocals}


@contextlib.contextmanager
def watch(fn: Callable[..., Any], live: list[jax.Array], saved: Container[int]) -> Iterator[None]:
    """Raise if the block deletes one of the ``live`` arrays, or replaces one where it is kept.

    The objects whose ids are in ``saved`` may change.
    """
    named = named_by(fn)
    holders = _holders(saved)
    contents = list(map(_contents, holders))
    try:
        yield
        for array in live:
            if array.is_deleted():
                raise ValueError(_advice("deleted (donated)", _name(array, named)))
        for name, value in named_by(fn).items():
            if isinstance(old := named.get(name), np.ndarray | jax.Array) and old is not value:
                raise ValueError(_advice("replaced", repr(name)))
        ids = set(map(id, live))
        for key, old in chain.from_iterable(map(_replaced, holders, contents)):
            if lost := [array for array in arrays.hidden([old]) if _is_among(array, ids)]:
                name = repr(key) if isinstance(key, str) else _name(lost[0], named)
                raise ValueError(_advice("replaced", name))
    finally:  # An exception's traceback would keep these, and so all that they hold, alive.
        holders.clear()
        contents.clear()


def _holders(saved: Container[int]) -> list[Any]:
    everything = gc.get_objects()
    kinds = set(filter(_can_be_assigned_to, set(map(type, everything))))
    return [item for item in everything if type(item) in kinds and id(item) not in saved]


def _name(array: jax.Array, named: dict[str, Any]) -> str:
    described = f"a {array.dtype}{list(array.shape)} array"
    for name, value in named.items():
        if value is array:
            return repr(name)
        if id(array) in arrays.reachable([value]):
            return f"{described} in {name!r}"
    return described


def _advice(verb: str, what: str) -> str:
    return (
        f"The first call {verb} {what}, which is not among its arguments, so the timer stopped "
        "after that one call. Pass it, or the object that holds it, as an argument. For example, "
        "write measure(step, state, batch, carry=0) in place of a function that takes state from "
        "outside."
    )


def _is_among(array: jax.Array, live: set[int]) -> bool:
    """A random key is a wrapper, and only the array inside it is among the live arrays."""
    return id(array) in live or arrays.is_key(array)


def _can_be_assigned_to(kind: type) -> bool:
    if issubclass(kind, dict | list | deque | CellType):
        return True
    return bool(kind.__flags__ & _PYTHON_CLASS) and arrays.is_searched(kind)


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
