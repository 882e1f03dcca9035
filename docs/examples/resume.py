"""Move particles in a double-well potential. Run it again, and it resumes."""

import argparse
import signal
import sys
import threading
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=1000)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--run", type=Path, default="run", help="a folder for this run")
parser.add_argument("--stop-file", type=Path, help="save and stop once it exists")
args = parser.parse_args()
checkpoint = args.run / f"seed-{args.seed}.npz"


@jax.jit
def advance(x, step):  # Put your own step here.
    key = jax.random.fold_in(jax.random.key(args.seed), step)
    return x + 0.01 * (x - x**3) + 0.1 * jax.random.normal(key, x.shape)


def save(step, x):
    args.run.mkdir(parents=True, exist_ok=True)
    unfinished = checkpoint.with_suffix(".unfinished.npz")
    np.savez(unfinished, step=step, x=x)
    unfinished.replace(checkpoint)  # The old checkpoint lasts until the new one is whole.


def watch():
    while not args.stop_file.exists():
        time.sleep(1)  # Looking at every step would overload a shared file system.
    warned.set()


warned = threading.Event()
if args.stop_file:
    threading.Thread(target=watch, daemon=True).start()
if hasattr(signal, "SIGUSR1"):  # Save on the signal too. Windows has none.
    signal.signal(signal.SIGUSR1, lambda *_: warned.set())

step, x = 0, jnp.ones(1000)
if checkpoint.exists():
    with np.load(checkpoint) as saved:
        if set(saved) != {"step", "x"}:
            sys.exit(f"{checkpoint} is from another program. Use a new --run.")
        step, x = int(saved["step"]), jnp.asarray(saved["x"])
print(f"Starting at step {step}.", flush=True)

while step < args.steps:
    x = advance(x, step)
    step += 1
    if warned.is_set():
        break
    if step % 10_000 == 0:
        save(step, x)

save(step, x)
print(f"Saved step {step}. The mean position is {x.mean():.6f}.", flush=True)
sys.exit(75 if step < args.steps else 0)  # 75 asks the job script to requeue.
