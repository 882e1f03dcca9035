"""The places in which an object keeps state, and how each kind is read and written back."""

import array
import contextlib
import gc
import io
import operator
import pickle
import random
import sys
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from types import BuiltinMethodType, MemberDescriptorType, MethodType
from typing import Any, NamedTuple

import jax
import numpy as np

from runjax.timing import arrays, threads

_EMPTY = object()  # the content of a slot that has not been set
_METHODS = (MethodType, BuiltinMethodType)


class References(NamedTuple):
    """A place that holds other objects: a list, a dict, or one attribute."""

    holder: Any
    read: Callable[[], tuple[Any, ...]]
    write: Callable[[tuple[Any, ...]], object]


class Value(NamedTuple):
    """A place that holds data of its own, such as a NumPy array. ``write`` is slow, or absent."""

    holder: Any
    copy: Callable[[], Any]
    equals: Callable[[Any], bool]
    write: Callable[[Any], object] | None


def walk(roots: Iterable[Any]) -> dict[int, Any]:
    """The roots and all that they hold in containers and attributes, by ``id``."""
    roots = [root.__self__ if isinstance(root, _METHODS) else root for root in roots]
    found = {id(root): root for root in roots if _has_state(type(root))}
    queue = list(found.values())
    for item in queue:
        children = _children(item)
        # Asking once for each type keeps a list of a million numbers quick.
        kinds = set(filter(_has_state, set(map(type, children))))
        for child in children if kinds else ():
            if type(child) in kinds and id(child) not in found and not _is_threaded(child):
                found[id(child)] = child
                queue.append(child)
    return found


def _has_state(kind: type) -> bool:
    if threads.is_primitive(kind):
        return False
    return issubclass(kind, np.ndarray) or arrays.is_searched(kind)


def _children(item: Any) -> list[Any]:
    if isinstance(item, _METHODS):
        return [item.__self__]
    if _is_whole(item):
        return []
    children = [child for place in references(item) for child in place.read()]
    kind: type = type(item)
    if _is_extension(kind):  # Of what such an object holds, only NumPy arrays are safe to write.
        inside = gc.get_referents(*arrays.reachable([item]).values())
        children += [child for child in inside if type(child) is np.ndarray]
    return [*children, *(item if isinstance(item, tuple) else ()), _attributes(item)]


@cache
def _is_extension(kind: type) -> bool:
    """Whether a library's compiled code keeps part of an object, as in a pandas table."""
    return any(
        isinstance(vars(base).get("__new__"), BuiltinMethodType)
        and arrays.package(base) not in sys.stdlib_module_names
        for base in kind.__mro__
    )


def _is_whole(item: Any) -> bool:
    """Whether an object's attributes are its own business."""
    if isinstance(item, Iterator):  # a file is one too
        return threads.is_from_library(item)
    return isinstance(item, jax.Array | jax.Ref)


def _attributes(item: Any) -> dict[str, Any] | None:
    try:
        attributes = object.__getattribute__(item, "__dict__")
    except AttributeError:
        return None
    return attributes if type(attributes) is dict else None


def _is_threaded(item: Any) -> bool:
    """A library's object with a lock, such as a logger or a checkpoint manager, does output."""
    owned = (_attributes(item) or {}).values()
    has_lock = any(threads.is_primitive(type(value)) for value in owned)
    return has_lock and threads.is_from_library(item) and not isinstance(item, Iterator)


def references(item: Any) -> Iterator[References]:
    if _is_whole(item):
        return
    if isinstance(item, dict):
        yield References(item, partial(as_contents, item), partial(_fill_dict, item))
    elif isinstance(item, list):
        yield References(item, partial(tuple, item), partial(list.__setitem__, item, slice(None)))
    elif isinstance(item, set | deque):
        yield References(item, partial(tuple, item), partial(_refill, item))
    elif isinstance(item, partial):
        yield References(
            item,
            lambda: (item.func, item.args, item.keywords, item.__dict__),
            item.__setstate__,  # type: ignore[attr-defined]
        )
    kind: type = type(item)
    for slot in _slots(kind):
        yield References(item, partial(_read_slot, item, slot), partial(_write_slot, item, slot))


def _base(item: dict[Any, Any]) -> Any:
    """The base class's methods also work on a subclass that forbids changes."""
    return OrderedDict if isinstance(item, OrderedDict) else dict


def as_contents(item: dict[Any, Any]) -> tuple[Any, ...]:
    base = _base(item)
    return (*base.keys(item), *base.values(item))


def as_dict(contents: tuple[Any, ...]) -> dict[Any, Any]:
    half = len(contents) // 2
    return dict(zip(contents[:half], contents[half:], strict=True))


def _fill_dict(item: dict[Any, Any], contents: tuple[Any, ...]) -> None:
    base = _base(item)
    base.clear(item)
    base.update(item, as_dict(contents))


def _refill(item: set[Any] | deque[Any], contents: tuple[Any, ...]) -> None:
    item.clear()
    (item.update if isinstance(item, set) else item.extend)(contents)


@cache
def _slots(kind: type) -> list[MemberDescriptorType]:
    members = [vars(base) for base in kind.__mro__ if "__slots__" in vars(base)]
    return [m for names in members for m in names.values() if type(m) is MemberDescriptorType]


def _read_slot(item: Any, slot: MemberDescriptorType) -> tuple[Any, ...]:
    try:
        return (slot.__get__(item),)
    except AttributeError:
        return (_EMPTY,)


def _write_slot(item: Any, slot: MemberDescriptorType, contents: tuple[Any, ...]) -> None:
    if contents[0] is not _EMPTY:
        slot.__set__(item, contents[0])
    else:
        with contextlib.suppress(AttributeError):
            slot.__delete__(item)


def value(item: Any) -> Value | None:
    """The data that an object holds outside any container, if a call could change it."""
    match item:
        case np.ndarray() if item.flags.writeable:
            plain = np.asarray(item)
            return Value(item, plain.copy, partial(_same_bits, plain), partial(np.copyto, plain))
        case jax.Ref():
            write = partial(operator.setitem, item, ...)
            return Value(item, lambda: item[...], lambda old: _same_values(item[...], old), write)
        case bytearray() | array.array():
            return _by_state(item, lambda: item[:], partial(operator.setitem, item, slice(None)))
        case np.random.Generator():
            bits = item.bit_generator
            return _by_state(item, lambda: bits.state, partial(setattr, bits, "state"))
        case np.random.RandomState():
            return _by_state(item, partial(item.get_state, legacy=False), item.set_state)
        case random.Random() if not isinstance(item, random.SystemRandom):
            return _by_state(item, item.getstate, item.setstate)
        case io.BytesIO() | io.StringIO() if not item.closed:
            return _by_state(item, item.__getstate__, item.__setstate__)  # type: ignore[union-attr]
        case io.IOBase():  # What a call writes to a file is its output, as with print.
            is_input = not item.closed and item.seekable() and not item.writable()
            return _by_state(item, partial(_tell, item), item.seek) if is_input else None
        case Iterator() if threads.is_from_library(item):
            return _by_state(item, partial(_position, item), None)
    return None


def _by_state(item: Any, read: Callable[[], Any], write: Callable[[Any], object] | None) -> Value:
    return Value(item, read, lambda old: pickle.dumps(read()) == pickle.dumps(old), write)


def _tell(file: io.IOBase) -> int | None:
    with contextlib.suppress(OSError):  # a text file cannot say, in the middle of a for loop
        return file.tell()
    return None


def _same_bits(a: np.ndarray, b: np.ndarray) -> bool:
    if a.itemsize in (1, 2, 4, 8) and not a.dtype.hasobject:
        return np.array_equal(a.view(f"u{a.itemsize}"), b.view(f"u{a.itemsize}"))
    return a.tobytes() == b.tobytes()


def _same_values(a: jax.Array, b: jax.Array) -> bool:
    return bool(((a == b) | ((a != a) & (b != b))).all())  # NaN is not equal to itself


def _position(iterator: Iterator[Any]) -> str:
    """Text that changes as an iterator advances: what it refers to, and how much it has left."""
    seen, queue, marks = {id(iterator)}, [iterator], []
    for item in queue:
        parts = [*(_attributes(item) or {}).values(), *gc.get_referents(item)]
        marks.append((repr(item), operator.length_hint(item), list(map(id, parts))))
        inner = [*parts, *(x for part in parts if type(part) is tuple for x in part)]
        for part in inner:
            if isinstance(part, Iterator) and id(part) not in seen:
                seen.add(id(part))
                queue.append(part)
    return str(marks)
