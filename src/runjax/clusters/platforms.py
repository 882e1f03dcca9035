"""The shell line that holds JAX to one kind of device."""

from typing import Literal

Platform = Literal["cuda", "rocm", "cpu"]


def require_platform(platform: Platform) -> str:
    """After this line, JAX computes on that platform or stops with an error.

    ``JAX_PLATFORMS`` alone is not enough: JAX skips ``cuda`` in it, without a word, on a node
    that has no NVIDIA device. The CPU stays in the list because callbacks, such as
    ``jax.debug.print``, need it. A CPU job sets both variables too, as it may inherit either.

    >>> require_platform("cuda")
    'export JAX_PLATFORMS=cuda,cpu JAX_PLATFORM_NAME=cuda'
    """
    platforms = "cpu" if platform == "cpu" else f"{platform},cpu"
    return f"export JAX_PLATFORMS={platforms} JAX_PLATFORM_NAME={platform}"
