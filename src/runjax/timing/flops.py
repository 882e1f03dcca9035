"""Counting the operations in products, convolutions and attention, before XLA sees them.

XLA's own estimate counts a loop's body once, and leaves out what cuBLAS and cuDNN do. A jaxpr still
has the shapes of all that work. A multiplication and an addition are two operations.
"""

import math
import sys
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

from jax.extend.core import Primitive, jaxprs_in_params
from jax.interpreters.partial_eval import dce_jaxpr

# JAX's modules whose operations do much work, in an amount that their shapes do not give.
_UNCOUNTED_MODULES = tuple(
    f"jax._src.{name}" for name in ("lax.linalg", "lax.fft", "cudnn", "ffi", "pallas", "callback")
)
_UNCOUNTED_NAMES = {"ragged_dot_general", "scaled_dot"}


class Arithmetic(NamedTuple):
    """What a program asks of a product: its inputs' dtype, and a precision such as ``DEFAULT``."""

    dtype: str
    precision: str


class _UncountableError(Exception):
    pass


def count(jaxpr: Any) -> Counter[Arithmetic] | None:
    """The operations on all devices together, or ``None`` if they cannot be known."""
    jaxpr = getattr(jaxpr, "jaxpr", jaxpr)
    needed, _ = dce_jaxpr(jaxpr, True)  # XLA too drops the work whose result is not used
    try:
        return +_count(needed, _light_primitives())
    except _UncountableError:
        return None


def _light_primitives() -> set[Primitive]:
    """JAX's own operations that take about one step per value. Another library's could be slow."""
    light: set[Primitive] = set()
    heavy: set[Primitive] = set()
    for name, module in list(sys.modules.items()):
        if name.startswith("jax._src."):
            found = [value for value in vars(module).values() if isinstance(value, Primitive)]
            (heavy if name.startswith(_UNCOUNTED_MODULES) else light).update(found)
    return {primitive for primitive in light - heavy if primitive.name not in _UNCOUNTED_NAMES}


def _count(jaxpr: Any, light: set[Primitive]) -> Counter[Arithmetic]:
    total: Counter[Arithmetic] = Counter()
    for equation in jaxpr.eqns:
        name = equation.primitive.name
        if name in _RULES:
            total[_arithmetic(equation)] += _RULES[name](equation)
        elif equation.primitive not in light:
            raise _UncountableError
        else:
            parts = [+_count(inner, light) for inner in jaxprs_in_params(equation.params)]
            total += _of_all(equation, parts)
    return total


def _of_all(equation: Any, parts: list[Counter[Arithmetic]]) -> Counter[Arithmetic]:
    """The work of an equation that runs other programs, from the work of each of those."""
    if not any(parts):
        return Counter()
    name, params = equation.primitive.name, equation.params
    if name == "cond" and all(part == parts[0] for part in parts):
        return parts[0]
    # How often a while loop or a solver repeats, or which branch is taken, depends on the values.
    if name == "while" or len(parts) > 1:
        raise _UncountableError
    times = 1
    if name == "scan":
        times = params["length"]
    elif name == "shard_map":
        manual = params.get("newly_manual_axes", params.get("manual_axes"))
        times = math.prod(params["mesh"].shape[axis] for axis in manual)
    elif name == "xla_pmap":
        times = params["axis_size"]
    return Counter({kind: operations * times for kind, operations in parts[0].items()})


def _arithmetic(equation: Any) -> Arithmetic:
    widest = max((x.aval.dtype for x in equation.invars[:2]), key=lambda dtype: dtype.itemsize)
    precision = equation.params.get("precision") or "DEFAULT"
    if type(precision) is tuple:  # one for each input
        precision = max(precision, key=lambda one: one.value)
    return Arithmetic(widest.name, getattr(precision, "name", str(precision)))


def _per_multiplication(equation: Any) -> int:
    """A complex multiplication and addition are four real ones each."""
    return 8 if equation.outvars[0].aval.dtype.kind == "c" else 2


def _product(equation: Any) -> int:
    (summed, _), _ = equation.params["dimension_numbers"]
    left, result = equation.invars[0].aval, equation.outvars[0].aval
    length = math.prod(left.shape[axis] for axis in summed)
    return int(_per_multiplication(equation) * result.size * length)


def _convolution(equation: Any) -> int:
    variables = [*equation.invars, *equation.outvars]
    orders = equation.params["dimension_numbers"]
    image, kernel, result = (
        [variable.aval.shape[axis] for axis in order]
        for variable, order in zip(variables, orders, strict=True)
    )
    # In a gradient, the three arrays swap roles. The largest of the three sizes then includes
    # the zeros that strides and padding insert, so the two smaller sizes give the real work.
    sizes = zip(image[2:], kernel[2:], result[2:], strict=True)
    positions = math.prod(math.prod(sorted(three)[:2]) for three in sizes)
    return int(_per_multiplication(equation) * result[0] * result[1] * kernel[1] * positions)


def _attention(equation: Any) -> int:
    """cuDNN's fused attention has two products, and skips the half that a causal mask hides."""
    params = equation.params
    query, key, value = (variable.aval for variable in equation.invars[:3])
    mask = params["mask_type"].name
    if mask not in ("NO_MASK", "CAUSAL") or params["sliding_window_length"]:
        raise _UncountableError
    keys = key.shape[1 if params["layout"] == 0 else 2]
    operations = 2 * math.prod(query.shape[:-1]) * keys * (query.shape[-1] + value.shape[-1])
    return int(operations // 2 if mask == "CAUSAL" else operations)


_RULES: dict[str, Callable[[Any], int]] = {
    "dot_general": _product,
    "conv_general_dilated": _convolution,
    "dot_product_attention_fwd_wrapper": _attention,
    "dot_product_attention_bwd_wrapper": lambda equation: 2 * _attention(equation),
}
