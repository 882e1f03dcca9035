"""Feeding each call's result to the next call, as a training loop does."""

import reprlib
from collections.abc import Container, Mapping
from typing import Any

import jax
import numpy as np

from runjax.timing import arrays

CarryOption = int | tuple[int, ...] | list[int] | Mapping[int, int]


class Carry:
    """Which item of the result goes to which argument."""

    def __init__(self, option: CarryOption, count: int, bound: int = 0) -> None:
        """The user gave ``count`` positional arguments, after ``bound`` that a partial holds."""
        pairs: list[tuple[Any, Any]] = [(option, 0)]
        if isinstance(option, Mapping):
            pairs = list(option.items())
        elif isinstance(option, tuple | list):
            pairs = [(position, item) for item, position in enumerate(option)]
        if not pairs or any(type(number) is not int for pair in pairs for number in pair):
            given = "an array" if hasattr(option, "shape") else reprlib.repr(option)
            raise TypeError(
                f"carry must be the position of an argument, such as carry=0, not {given}. "
                "To give the function its own keyword carry, use functools.partial."
            )
        items = dict(pairs)
        for position in items:
            if not 0 <= position < count:
                raise ValueError(
                    f"carry names argument {position}, but the call has {count} positional "
                    "arguments, which are counted from 0"
                )
        self._bound = bound
        self._items = {bound + position: item for position, item in items.items()}
        self._may_be_whole = isinstance(option, int)
        self._whole = False
        self._state: dict[int, Any] = {}
        self.positions = list(self._items)

    def check(self, args: list[Any], result: Any, in_place: Container[int]) -> None:
        """Learn from the first result whether it is the state, or holds the state and more.

        The arguments at the positions ``in_place`` were changed by the call, as an NNX model is.
        Such an argument is its own next value, unless the result has another like it.
        """
        parts = [result, *(result if isinstance(result, tuple | list) else ())]
        for position in self.positions:
            if position in in_place and not any(_is_like(part, args[position]) for part in parts):
                del self._items[position]
        if self._may_be_whole and self._items:
            [position] = self._items
            self._whole = _is_whole_state(result, args[position])
        if self._whole:
            return
        for position, item in self._items.items():
            argument = position - self._bound
            if not isinstance(result, tuple | list) or not 0 <= item < len(result):
                raise ValueError(
                    f"carry needs a new value for argument {argument}, but the function's result, "
                    f"of type {type(result).__name__}, has no item {item}. Return the new state."
                )
            layout = _layout(args[position])
            fitting = [index for index, part in enumerate(result) if _layout(part) == layout]
            if fitting and item not in fitting:
                raise ValueError(
                    f"item {item} of the result does not have the shape of argument {argument}, "
                    f"but item {fitting[0]} does: write carry={{{argument}: {fitting[0]}}}"
                )
            if not _resembles(result[item], args[position]):
                raise ValueError(
                    f"carry cannot pass item {item} of the result, of type "
                    f"{type(result[item]).__name__}, as argument {argument}, of type "
                    f"{type(args[position]).__name__}. Return the new state first."
                )

    def feed(self, result: Any) -> None:
        for position, item in self._items.items():
            self._state[position] = result if self._whole else result[item]

    def arguments(self, given: list[Any]) -> list[Any]:
        """The next call's positional arguments."""
        return [self._state.get(position, arg) for position, arg in enumerate(given)]

    def describe(self, args: list[Any]) -> dict[str, str]:
        """What JAX compiles for, in each leaf of the state: its type, and where it is kept."""
        described = {}
        for position in self.positions:
            for path, leaf in arrays.named_leaves(args[position]):
                described[f"argument {position - self._bound}{path}"] = _describe(leaf)
        return described


def first_change(before: dict[str, str], after: dict[str, str]) -> str | None:
    """The first difference between two results of ``Carry.describe``, as a clause."""
    for name, new in after.items():
        old = before.get(name, "absent")
        if old != new:
            return f"{name} was {old}, and became {new}"
    return None


def _describe(leaf: Any) -> str:
    if not isinstance(leaf, jax.Array):
        return f"a Python {type(leaf).__name__}"
    text = f"{leaf.dtype}{list(leaf.shape)}"
    if getattr(leaf, "weak_type", False):
        text = f"weakly typed {text}"
    if isinstance(leaf.sharding, jax.sharding.NamedSharding):
        text += f" sharded as {leaf.sharding.spec}"
    return text


def _layout(tree: Any) -> list[tuple[str, tuple[int, ...]]]:
    return [(path, getattr(leaf, "shape", ())) for path, leaf in arrays.named_leaves(tree)]


def _is_like(new: Any, old: Any) -> bool:
    return type(new) is type(old) and _layout(new) == _layout(old)


def _is_whole_state(result: Any, state: Any) -> bool:
    if not isinstance(result, tuple | list) or not result:
        return _resembles(result, state)
    if _layout(result) == _layout(state):
        return True
    # The state may change its shapes in the first step.
    is_sequence = isinstance(state, tuple | list)
    return is_sequence and _resembles(result, state) and not _resembles(result[0], state)


def _resembles(new: Any, old: Any) -> bool:
    """Whether ``new`` could be the next value of ``old``. A state may start as ``None``."""
    if new is None or old is None:
        return old is None
    if isinstance(old, tuple | list):
        return isinstance(new, tuple | list) and len(new) == len(old)
    numeric = jax.Array | np.ndarray | np.generic | int | float | complex
    return isinstance(new, numeric) == isinstance(old, numeric)
