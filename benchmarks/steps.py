"""One small network's training step, written with Optax, Flax NNX and Equinox.

``timing.py`` times each with ``measure``, and with the loop that a user would write.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from flax import nnx

import runjax

BATCH, WIDTH, LAYERS, STEPS = 256, 256, 3, 200
adam = optax.adam(1e-4)


class Trainer(NamedTuple):
    measure: Callable  # times the step with runjax
    advance: Callable  # takes one step by hand, and returns its loss


def batch(rows=BATCH, width=WIDTH):
    x, y = jax.random.normal(jax.random.key(1), (2, rows, width))
    return x, y


def with_optax(donate, rows=BATCH, width=WIDTH):
    def loss_of(layers, x, y):
        for weights in layers[:-1]:
            x = jnp.tanh(x @ weights)
        return jnp.square(x @ layers[-1] - y).mean()

    @partial(jax.jit, donate_argnums=(0,) if donate else ())
    def step(state, x, y):
        layers, moments = state
        loss, gradient = jax.value_and_grad(loss_of)(layers, x, y)
        updates, moments = adam.update(gradient, moments)
        return (optax.apply_updates(layers, updates), moments), loss

    def advance(x, y):
        nonlocal state
        state, loss = step(state, x, y)
        return loss

    layers = list(jax.random.normal(jax.random.key(0), (LAYERS, width, width)) / width**0.5)
    state = layers, adam.init(layers)
    return Trainer(lambda: runjax.measure(step, state, *batch(rows, width), carry=0), advance)


def with_equinox(donate):
    def loss_of(model, x, y):
        return jnp.square(jax.vmap(model)(x) - y).mean()

    # Equinox can spare only the first argument from donation, so the batch goes there.
    @eqx.filter_jit(donate="all-except-first" if donate else "none")
    def step(data, state):
        model, moments = state
        loss, gradient = eqx.filter_value_and_grad(loss_of)(model, *data)
        updates, moments = adam.update(gradient, moments)
        return (eqx.apply_updates(model, updates), moments), loss

    def advance(x, y):
        nonlocal state
        state, loss = step((x, y), state)
        return loss

    model = eqx.nn.MLP(WIDTH, WIDTH, WIDTH, LAYERS - 1, jnp.tanh, key=jax.random.key(0))
    state = model, adam.init(eqx.filter(model, eqx.is_array))
    return Trainer(lambda: runjax.measure(step, batch(), state, carry=1), advance)


def with_nnx(donate):
    @nnx.jit(donate_argnums=(0, 1) if donate else ())
    def step(model, optimizer, x, y):
        loss, gradient = nnx.value_and_grad(lambda m: jnp.square(m(x) - y).mean())(model)
        optimizer.update(model, gradient)
        return loss

    rngs = nnx.Rngs(0)
    layers = [nnx.Linear(WIDTH, WIDTH, rngs=rngs)]
    for _ in range(LAYERS - 1):
        layers += [jnp.tanh, nnx.Linear(WIDTH, WIDTH, rngs=rngs)]
    model = nnx.Sequential(*layers)
    optimizer = nnx.Optimizer(model, adam, wrt=nnx.Param)
    advance, carry = partial(step, model, optimizer), (0, 1) if donate else None
    return Trainer(lambda: runjax.measure(step, model, optimizer, *batch(), carry=carry), advance)


def loop(trainer, *, wait_each_step):
    """The mean seconds per step, in a hand-written loop."""
    x, y = jax.block_until_ready(batch())
    start = time.perf_counter()
    for _ in range(STEPS):
        loss = trainer.advance(x, y)
        if wait_each_step:
            loss.block_until_ready()
    loss.block_until_ready()
    return (time.perf_counter() - start) / STEPS


LIBRARIES = {"Optax": with_optax, "NNX": with_nnx, "Equinox": with_equinox}
