"""Drive a damped nonlinear oscillator, and measure how far it swings."""

import argparse
import json
import sys
from pathlib import Path

import jax
import jax.numpy as jnp

DT, STEPS = 0.02, 10_000


def amplitude(frequency):
    """Solve x'' + 0.3 x' + x + 0.1 x^3 = 0.5 cos(frequency t), starting from rest."""

    def step(state, i):
        x, v, largest = state
        force = 0.5 * jnp.cos(frequency * i * DT) - 0.3 * v - x - 0.1 * x**3
        v = v + DT * force
        x = x + DT * v
        settled = i > STEPS // 2  # ignore the first half, while the motion settles
        return (x, v, jnp.where(settled, jnp.maximum(largest, x), 0.0)), None

    (_, _, largest), _ = jax.lax.scan(step, (0.0, 0.0, 0.0), jnp.arange(STEPS))
    return largest


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--index", type=int, required=True, help="counts from 0")
    index = parser.parse_args().index

    path = Path(f"runs/{index}/result.json")
    if path.exists() and not path.read_text().startswith('{"frequency"'):
        sys.exit(f"{path} is from another program. Start this sweep in a new folder.")

    frequency = float(Path("frequencies.txt").read_text().split()[index])
    result = {"frequency": frequency, "amplitude": float(amplitude(frequency))}

    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".unfinished")
    unfinished.write_text(json.dumps(result))
    unfinished.replace(path)  # A task that is killed must not leave half a result.
