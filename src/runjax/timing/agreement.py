"""Telling whether the entries of a comparison compute the same thing."""

import zlib
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from runjax.timing import arrays
from runjax.timing.results import TimingWarning
from runjax.timing.warnings import warning

_BLOCKS = 4096  # into which a leaf is divided
_TOLERANCE = 0.02  # of the largest value: a TPU multiplies in bfloat16


class Sketch(NamedTuple):
    """Enough of a result's leaf to compare it with another, without keeping it alive."""

    path: str
    shape: tuple[int, ...]
    dtype: str | None  # only for floating point, where it sets the precision of the work
    summary: np.ndarray  # the first, least, greatest and mean value of each block
    checksum: int | None  # only for booleans and integers, which must be equal


def sketch(outputs: list[tuple[str, Any]]) -> list[Sketch]:
    """Sketch every leaf of a result that holds numbers, from all of its values."""
    return [_sketch(path, leaf) for path, leaf in outputs if _is_numeric(leaf)]


def disagreement(
    ours: list[Sketch], baseline: list[Sketch], inputs: tuple[list[Any], list[Any]]
) -> list[TimingWarning]:
    """Different values are a mismatch only if the leaves of the two ``inputs`` are the same."""
    pairs = list(zip(baseline, ours, strict=False))
    for theirs, own in pairs:
        if own.dtype and theirs.dtype and own.dtype != theirs.dtype:
            return [warning("dtype", where=_where(own), dtype=own.dtype, baseline=theirs.dtype)]
    differing = [_where(own) for theirs, own in pairs if not _agree(theirs, own)]
    if pairs and len(baseline) != len(ours):
        differing = [""]
    if differing and _are_same(*inputs):
        return [warning("mismatch", where=differing[0])]
    return []


def _where(leaf: Sketch) -> str:
    return f" at {leaf.path}" if leaf.path else ""


def _is_numeric(leaf: Any) -> bool:
    if isinstance(leaf, jax.Array):
        return not leaf.is_deleted()
    if not isinstance(leaf, np.ndarray | np.generic | int | float | complex | list | tuple):
        return False
    if isinstance(leaf, list | tuple) and not set(map(type, leaf)) <= {bool, int, float}:
        return False
    dtype = np.asarray(leaf).dtype
    return bool(jnp.issubdtype(dtype, jnp.number) or dtype.kind == "b")


def _values(leaf: Any) -> np.ndarray:
    """The values that this process holds, in one row."""
    if isinstance(leaf, jax.Array):
        if arrays.is_key(leaf):
            leaf = jax.random.key_data(leaf)
        if not leaf.is_fully_addressable:
            return np.zeros(0)  # Other entries may give this process another part.
    return np.asarray(leaf).ravel()


def _sketch(path: str, leaf: Any) -> Sketch:
    values = _values(leaf)
    is_floating = jnp.issubdtype(values.dtype, jnp.inexact)
    dtype = str(values.dtype) if is_floating and hasattr(leaf, "dtype") and values.size else None
    checksum = None if is_floating else zlib.crc32(values.astype(np.int64).data)
    return Sketch(path, np.shape(leaf), dtype, _summary(values), checksum)


def _summary(values: np.ndarray) -> np.ndarray:
    if not values.size:
        return np.zeros((2, 0))
    if values.dtype.kind == "c":
        return np.concatenate([_summary(values.real), _summary(values.imag)])
    values = values.astype(np.float64 if values.itemsize > 4 else np.float32, copy=False)
    starts = np.arange(0, values.size, -(-values.size // _BLOCKS))
    with np.errstate(all="ignore"):
        means = np.add.reduceat(values, starts) / np.diff(starts, append=values.size)
    extremes = [extreme.reduceat(values, starts) for extreme in (np.minimum, np.maximum)]
    return np.stack([values[starts], *extremes, means])


def _agree(a: Sketch, b: Sketch) -> bool:
    if a.shape != b.shape:
        return False
    if not a.summary.size or not b.summary.size:
        return True
    if a.checksum is not None and b.checksum is not None:
        return a.checksum == b.checksum
    if a.summary.shape != b.summary.shape:  # only one is complex
        return False
    scale = np.abs(a.summary[np.isfinite(a.summary)]).max(initial=0)
    return np.allclose(a.summary, b.summary, rtol=0, atol=_TOLERANCE * scale, equal_nan=True)


def _are_same(ours: list[Any], theirs: list[Any]) -> bool:
    ours, theirs = list(filter(_is_numeric, ours)), list(filter(_is_numeric, theirs))
    return len(ours) == len(theirs) and all(map(_is_same, ours, theirs))


def _is_same(a: Any, b: Any) -> bool:
    if a is b or np.shape(a) != np.shape(b):
        return a is b
    x, y = _values(a), _values(b)
    if not x.size or not y.size:
        return np.size(a) == 0
    if not (jnp.issubdtype(x.dtype, jnp.inexact) or jnp.issubdtype(y.dtype, jnp.inexact)):
        return np.array_equal(x, y)
    # JAX rounds NumPy's float64 to float32.
    x, y = (v.astype(np.float32) if v.itemsize < 4 else v for v in (x, y))
    return np.allclose(x, y, rtol=1e-6, atol=0, equal_nan=True)
