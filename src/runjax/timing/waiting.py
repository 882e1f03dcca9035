"""Waiting for all the work of a call, without counting the search for it as work."""

from collections.abc import Callable, Iterable
from time import perf_counter
from typing import Any

import jax

from runjax.timing import arrays

block: Callable[[Any], Any] = jax.block_until_ready


class Waiter:
    """The cheapest way to wait for results like the first one.

    ``wait`` runs inside the timer, and is ``None`` if there is nothing to wait for. A step returns
    ``(state, loss)``, and flattening a large state can take as long as the step. So ``wait`` then
    takes only the loss, and ``rest`` finds the other arrays afterwards.
    """

    def __init__(self, result: Any) -> None:
        leaves = arrays.leaves(result)
        items = result if type(result) is tuple else ()
        direct = arrays.on_device(items)
        only_arrays = len(waitable(leaves)) == len(arrays.on_device(leaves))
        self.has_rest = bool(direct) and len(direct) < len(items) and only_arrays
        self.wait: Callable[[Any], object] | None = None
        if self.has_rest:
            self.wait = _wait_for_items
        elif waitable(leaves):
            self.wait = _wait_for_leaves if arrays.opaque(leaves) else block

    def rest(self, result: Any) -> list[Any]:
        return waitable(jax.tree.leaves(result, is_leaf=arrays.is_leaf)) if self.has_rest else []


def _wait_for_leaves(result: Any) -> None:
    block(waitable(arrays.leaves(result)))


def waitable(leaves: Iterable[Any]) -> list[Any]:
    return [leaf for leaf in leaves if hasattr(leaf, "block_until_ready")]


def _wait_for_items(result: Any) -> None:
    for item in result:
        if isinstance(item, jax.Array):
            item.block_until_ready()


def wait_if_pending(search: Callable[[], list[jax.Array]]) -> float:
    """Wait for the arrays that ``search`` finds. Return the seconds to leave out of the timing.

    If they were all ready, the call had ended and the search is left out. Otherwise the search ran
    beside the device's work, and cost nothing.
    """
    start = perf_counter()
    found = search()
    # A random key cannot say whether it is ready, so the arrays beside it answer for it.
    asked = [array for array in found if hasattr(array, "is_ready")]
    if not found or (asked and all(array.is_ready() for array in asked)):
        return perf_counter() - start
    block(found)
    return 0.0
