"""Finding the arrays in arguments and results, and in the objects that they refer to."""

import contextlib
import gc
import logging
import operator
import weakref
from collections.abc import Collection, Container, Iterable
from enum import Enum
from functools import partial
from itertools import compress
from numbers import Number
from types import FrameType, FunctionType, ModuleType
from typing import Any

import jax
import jax.core
import jax.extend.backend
import jax.numpy as jnp
import numpy as np
from jax._src.xla_bridge import backends_are_initialized

JITTED = type(jax.jit(abs))
MOST_LEVELS = 300  # of nesting in a pytree

_PLAIN = (str, int, float, bytes, np.ndarray, np.generic, np.dtype, Enum, Number, type(None))
# These hold no results of their own, and refer to most of the objects in the process.
_SHARED = (type, ModuleType, FrameType, logging.Logger)
_NOT_SEARCHED = (*_PLAIN, *_SHARED, *weakref.ProxyTypes, jax.core.Tracer)


def _is_bulk(value: Any) -> bool:
    """A long list of Python numbers or text, which would be slow to look at item by item."""
    if type(value) not in (list, tuple) or len(value) <= 1000:
        return False
    return set(map(type, value)) <= {bool, int, float, str}


def is_leaf(value: Any) -> bool:
    """JAX warns about a set or a generator, unless it is told that they are leaves."""
    return not jax.tree_util.is_tree_node(type(value)) or _is_bulk(value)


def has_cycle(tree: Any) -> bool:
    """Whether a pytree contains itself, or is so deep that it might as well.

    JAX must not flatten such a tree: after its RecursionError, later calls to JAX fail too.
    """
    level = [tree]
    for _ in range(MOST_LEVELS):
        children = {}
        for node in level:
            if not is_leaf(node):
                with contextlib.suppress(
                    TypeError, ValueError
                ):  # a dict whose keys cannot be sorted
                    for child in jax.tree_util.flatten_one_level(node)[0]:
                        children[id(child)] = child
        if not children:
            return False
        level = list(children.values())
    return True


def _leaves_with_paths(tree: Any) -> list[tuple[Any, Any]]:
    """What is not a pytree is a single leaf."""
    if not has_cycle(tree):
        with contextlib.suppress(TypeError, ValueError):  # a dict whose keys cannot be sorted
            return jax.tree.leaves_with_path(tree, is_leaf=is_leaf)
    return [((), tree)]


def named_leaves(tree: Any) -> list[tuple[str, Any]]:
    """Each leaf after its path, such as ``['w'][0]``."""
    return [(jax.tree_util.keystr(path), leaf) for path, leaf in _leaves_with_paths(tree)]


def leaves(tree: Any) -> list[Any]:
    return [leaf for _, leaf in _leaves_with_paths(tree)]


def is_live(value: Any) -> bool:
    """Whether this is a JAX array with values: it is not deleted, and not left from a trace."""
    is_array = isinstance(value, jax.Array) and not isinstance(value, jax.core.Tracer)
    return is_array and not value.is_deleted()


def is_key(array: jax.Array) -> bool:
    return jnp.issubdtype(array.dtype, jax.dtypes.prng_key)


def on_device(values: Iterable[Any]) -> list[jax.Array]:
    return list(filter(is_live, values))


def live() -> list[jax.Array]:
    """Every JAX array in the process. This does not start a device, which NumPy has no need of."""
    if not backends_are_initialized():
        return []
    return [
        array for client in jax.extend.backend.backends().values() for array in client.live_arrays()
    ]


def opaque(values: Iterable[Any]) -> list[Any]:
    """The leaves that ``jax.block_until_ready`` skips, although they might hold unfinished work."""
    found = []
    for value in values:
        if isinstance(value, _PLAIN) or hasattr(value, "block_until_ready") or _is_bulk(value):
            continue
        # A function that holds no array, such as a model's activation, is only a setting.
        if not callable(value) or hidden([value]):
            found.append(value)
    return found


def of_types(items: list[Any], kinds: Container[type]) -> list[Any]:
    """The items of exactly those types. No Python code runs for each of a million items."""
    return list(compress(items, map(kinds.__contains__, map(type, items))))


def are_identical(these: Collection[Any], those: Collection[Any]) -> bool:
    return len(these) == len(those) and all(map(operator.is_, these, those))


def package(kind: type) -> str:
    return str(getattr(kind, "__module__", "")).partition(".")[0]


def is_searched(kind: type) -> bool:
    """Whether an object of this type can hold the user's arrays. JAX's own objects hold caches."""
    if issubclass(kind, _NOT_SEARCHED):
        return False
    return package(kind) not in ("jax", "jaxlib") or issubclass(kind, (jax.Array, jax.Ref, partial))


def hidden(objects: Iterable[Any]) -> list[jax.Array]:
    """The JAX arrays that objects refer to, through attributes, containers and closures."""
    return on_device(reachable(objects).values())


def reachable(objects: Iterable[Any]) -> dict[int, Any]:
    """The objects and those that they refer to, by ``id``. Modules and classes are not entered."""
    found = {id(item): item for item in objects if is_searched(type(item))}
    queue = list(found.values())
    for item in queue:
        for child in _referents(item):
            if id(child) not in found and is_searched(type(child)):
                found[id(child)] = child
                queue.append(child)
    return found


def _referents(item: Any) -> list[Any]:
    if isinstance(item, jax.Array | jax.Ref):
        return []
    if type(item) is dict and "__builtins__" in item:  # all the globals of a module
        return []
    if isinstance(item, FunctionType):
        return [item.__closure__, item.__defaults__]
    return gc.get_referents(item)
