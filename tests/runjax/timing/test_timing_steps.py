"""Timing training steps: plain Optax, Flax NNX and Equinox, and the ``%measure`` magic."""

import itertools
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import runjax
from runjax.timing import rounds

measure = partial(runjax.measure, budget=0.01)
compare = partial(runjax.compare, budget=0.01)
ROWS, WIDTH = 16, 32
PRODUCT = 2 * ROWS * WIDTH**2  # operations in one layer's product


@pytest.fixture(autouse=True)
def no_settling(monkeypatch):
    monkeypatch.setattr(rounds, "settle", lambda: False)


@pytest.fixture
def x():
    return jnp.ones((ROWS, WIDTH))


def kinds(timing):
    return [w.kind for w in timing.warnings if w.kind not in ("noisy", "drift")]


def values(tree):
    return [np.array(leaf).tolist() for leaf in jax.tree.leaves(tree) if eqx.is_array(leaf)]


class Stepped(NamedTuple):
    state: object
    loss: float


@pytest.mark.parametrize(
    ("state", "step", "count"),
    [
        (0, lambda s: s + 1, int),
        (0, lambda s: (s + 1, "loss"), int),
        (0, lambda s: Stepped(s + 1, 0.5), int),
        ((0, 0), lambda s: (s[0] + 1, s[1]), sum),
        ((0, 0), lambda s: ((s[0] + 1, s[1]), 0.5), sum),
        ({"n": 0, "m": None}, lambda s: ({"n": s["n"] + 1, "m": 1}, 0.5), lambda s: s["n"]),
    ],
)
def test_each_call_gets_the_state_that_the_last_returned(state, step, count):
    seen = []

    def recorded(bound, other, state):
        seen.append(count(state))
        return step(state)

    timing = measure(partial(recorded, "bound"), "other", state, carry=1)
    assert seen == list(range(timing.calls + 1))


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_carried_state_is_donated_with_one_copy_and_the_callers_survives(x, wrapped, monkeypatch):
    step = jax.jit(lambda state, x: (state + x, x.sum()), donate_argnums=0)
    state, copied, copy = x + 1, [], type(x).copy
    monkeypatch.setattr(type(x), "copy", lambda array: copied.append(id(array)) or copy(array))
    timing = measure((lambda s, x: step(s, x)) if wrapped else step, state, x, carry=0)
    assert (kinds(timing), copied.count(id(state)), state[0, 0]) == ([], 1, 2)
    assert len(copied) <= 2


def test_a_recompile_at_the_second_step_is_found_and_its_leaf_named(x):
    step = jax.jit(lambda state, x: {"total": state["total"] + x.sum()})
    state = {"total": jnp.asarray(0.0)}
    assert kinds(measure(step, state, x)) == []
    timing = measure(step, state, x, carry=0)
    assert kinds(timing) == ["recompiled"]
    change = "argument 0['total'] was weakly typed float32[], and became float32[]"
    assert change in str(timing.warnings[0])


@pytest.mark.parametrize(
    ("step", "carry", "error", "message"),
    [
        (lambda s: s, 1, ValueError, "argument 1, but the call has 1 positional"),
        (lambda s: s, True, TypeError, "carry must be the position of an argument"),
        (lambda s: s, np.ones(3), TypeError, "such as carry=0, not an array"),
        (lambda s: s, [np.ones(3)], TypeError, "carry must be the position of an argument"),
        (lambda s: None, 0, ValueError, "NoneType, has no item 0"),
        (lambda s: (0.5, s), 0, ValueError, r"write carry=\{0: 1\}"),
        (lambda s: (0.5, 0.5), 0, ValueError, "of type float, as argument 0, of type dict"),
    ],
)
def test_a_carry_that_cannot_work_says_why(x, step, carry, error, message):
    with pytest.raises(error, match=message):
        measure(step, {"w": x}, carry=carry)


@pytest.mark.parametrize("donated", [(), (0, 1)])
def test_an_optax_step_carries_its_parameters_and_its_optimizers_state(x, donated):
    adam = optax.adam(0.1)

    @partial(jax.jit, donate_argnums=donated)
    def step(w, moments, x):
        loss, gradient = jax.value_and_grad(lambda w: jnp.square(x @ w).mean())(w)
        updates, moments = adam.update(gradient, moments)
        return optax.apply_updates(w, updates), moments, loss

    w = jnp.eye(WIDTH)
    state = w, adam.init(w)
    before = values(state)
    timing = measure(step, *state, x, carry=(0, 1))
    entries = {"a": partial(step, *state, x), "b": partial(step, *state, x)}
    assert kinds(timing) == kinds(compare(entries, carry=(0, 1))["b"]) == []
    assert values(state) == before


def test_a_loop_that_does_not_wait_is_reported_where_it_differs(x, monkeypatch):
    now = [0.0]

    class Pending:
        def block_until_ready(self):
            now[0] += 30e-6

    def dispatch(x):
        now[0] += 10e-6
        return Pending()

    monkeypatch.setattr("runjax.timing.subject.perf_counter", lambda: now[0])
    monkeypatch.setattr("runjax.timing.waiting.perf_counter", lambda: now[0])
    timing = measure(dispatch, x)
    assert (timing.median, timing.sustained) == pytest.approx((40e-6, 10e-6), rel=0.03)
    assert "In a loop   10.2 µs per call" in repr(timing)
    assert "In a loop" not in repr(measure(lambda x: dispatch(x) and x, x))
    assert measure(jax.jit(jnp.sin, donate_argnums=0), x).sustained is None


def nnx_step(model, optimizer, x):
    loss, gradient = nnx.value_and_grad(lambda model: jnp.square(model(x)).mean())(model)
    optimizer.update(model, gradient)
    return loss


NNX_STEPS = {"kept": nnx.jit(nnx_step), "donated": nnx.jit(nnx_step, donate_argnums=(0, 1))}


@pytest.fixture
def trainee():
    model = nnx.Linear(WIDTH, WIDTH, rngs=nnx.Rngs(0))
    return model, nnx.Optimizer(model, optax.adam(0.1), wrt=nnx.Param)


@pytest.mark.parametrize("step", NNX_STEPS.values(), ids=NNX_STEPS)
def test_an_nnx_model_is_left_as_it_was_however_the_step_reaches_it(x, trainee, step):
    class Trainer:
        def __init__(self):
            self.parts = trainee

        def train(self):
            step(*self.parts, x)

    before = values(trainee)
    timing = measure(step, *trainee, x)
    assert kinds(timing) == []
    assert 2 * PRODUCT <= timing.flops <= 3 * PRODUCT
    assert timing.memory >= 3 * WIDTH**2 * 4
    entries = {
        "partial": partial(step, *trainee, x),
        "closure": lambda: step(*trainee, x),
        "again": partial(step, *trainee, x),
        "method": Trainer().train,
    }
    assert [kinds(timing) for timing in compare(entries).values()] == [[]] * 4
    assert values(trainee) == before


def test_an_nnx_model_is_restored_after_an_interrupt(x, trainee):
    def interrupted(model, optimizer):
        NNX_STEPS["donated"](model, optimizer, x)
        if next(calls) == 3:
            raise KeyboardInterrupt

    before, calls = values(trainee), itertools.count()
    with pytest.raises(KeyboardInterrupt):
        measure(interrupted, *trainee)
    assert values(trainee) == before


@pytest.mark.parametrize("carry", [None, 0])
def test_an_nnx_state_can_be_donated_to_a_plain_jitted_step(trainee, carry):
    step = jax.jit(lambda state: jax.tree.map(jnp.negative, state), donate_argnums=0)
    state = nnx.state(trainee[0])
    before = values(state)
    assert kinds(measure(step, state, carry=carry)) == []
    assert values(state) == before


@pytest.mark.parametrize("step", NNX_STEPS.values(), ids=NNX_STEPS)
def test_a_model_that_is_no_argument_is_left_as_it_was(x, trainee, step):
    module = ModuleType("training")
    module.data = [{"label": index} for index in range(150_000)]
    module.parts = trainee
    seen = []

    def epoch():
        seen.append(int(module.parts[1].step[...]))
        return sum(step(*module.parts, batch) for batch in (x, x))

    before = values(trainee)
    assert kinds(measure(epoch)) == []
    assert values(trainee) == before and set(seen) == {0}


@pytest.mark.parametrize("step", NNX_STEPS.values(), ids=NNX_STEPS)
def test_a_carried_nnx_model_is_trained_only_until_the_timing_ends(x, trainee, step):
    def recorded(model, optimizer):
        seen.append(int(optimizer.step[...]))
        return step(model, optimizer, x)

    before, seen = values(trainee), []
    timing = measure(recorded, *trainee, carry=(0, 1))
    assert seen == list(range(timing.calls + 1))
    assert values(trainee) == before


def test_a_variable_that_is_a_ref_is_left_as_it_was():
    counter = nnx.Variable(jnp.zeros(()), ref=True)

    @jax.jit
    def count():
        counter[...] += 1

    measure(count)
    assert counter[...] == 0


def test_an_attribute_that_a_model_gains_is_removed(x, trainee):
    model, _ = trainee
    measure(lambda: setattr(model, "seen", nnx.Intermediate(model(x))))
    assert not hasattr(model, "seen")


def test_an_nnx_models_random_numbers_are_not_used_up(x):
    dropout = nnx.Dropout(0.5, rngs=nnx.Rngs(0))
    assert kinds(measure(nnx.jit(lambda layer, x: layer(x)), dropout, x)) == []
    assert dropout.rngs.count[...] == 0


@pytest.mark.parametrize("donate", ["none", "all"])
def test_an_equinox_step_has_a_rate_and_no_warning_about_its_activation(x, donate):
    @eqx.filter_jit(donate=donate)
    def step(model, x):
        loss, gradient = eqx.filter_value_and_grad(lambda m: jax.vmap(m)(x).mean())(model)
        return loss, eqx.apply_updates(model, gradient)

    model = eqx.nn.MLP(WIDTH, WIDTH, WIDTH, depth=1, key=jax.random.key(0))
    before = values((model, x))
    for timing in (measure(step, model, x), measure(step, model, x, carry={0: 1})):
        assert kinds(timing) == []
        assert 4 * PRODUCT <= timing.flops <= 6 * PRODUCT
        assert timing.memory >= 2 * WIDTH**2 * 4
    assert values((model, x)) == before


def test_a_jitted_method_of_an_equinox_module_has_a_rate(x):
    class Layer(eqx.Module):
        weights: jax.Array

        @eqx.filter_jit
        def apply(self, x):
            return x @ self.weights

    assert measure(Layer(jnp.eye(WIDTH)).apply, x).flops == PRODUCT


@pytest.fixture
def magic(x, tmp_path):
    config = Config(HistoryManager={"enabled": False})
    shell = InteractiveShell.instance(config=config, ipython_dir=str(tmp_path))
    shell.run_line_magic("load_ext", "runjax")
    shell.push({"jax": jax, "jnp": jnp, "x": x, "state": 0, "seen": []})
    shell.ex("total = jax.jit(jnp.sum, static_argnames='axis')")
    shell.ex("def step(state, by): seen.append(state); return 'loss', state + by")
    yield partial(shell.run_line_magic, "measure"), shell.user_ns
    InteractiveShell.clear_instance()


def test_the_magic_hands_a_plain_call_to_measure(x, magic):
    run, _ = magic
    assert run("--budget 0.01 total(x, axis=-1)  # a comment").memory == x.nbytes + ROWS * 4


@pytest.mark.parametrize("line", ["len(step(1, 1))", "step(1, 1).count(0)", "{'a': step(1, 1)}"])
def test_the_magic_repeats_all_the_work_of_a_longer_expression(magic, line):
    run, names = magic
    assert run(f"--budget=.01 {line}").calls + 1 == len(names["seen"])


@pytest.mark.parametrize("by", ["1", "int('1')"])
def test_the_magic_carries_what_the_line_assigns_and_assigns_nothing(magic, by):
    run, names = magic
    timing = run(f"--budget 0.01 loss, state = step(state, {by})")
    assert names["seen"] == list(range(timing.calls + 1))
    assert names["state"] == 0 and "loss" not in names


@pytest.mark.parametrize("batch", ["x", "x[:]"])
def test_the_magic_leaves_an_attribute_that_the_line_would_assign(magic, x, batch):
    run, names = magic
    trainer = SimpleNamespace(p=x + 1)
    donating = jax.jit(lambda p, x: (p + x, x.sum()), donate_argnums=0)
    names.update(tr=trainer, donating=donating)
    run(f"--budget 0.01 tr.p, loss = donating(tr.p, {batch})")
    assert trainer.p[0, 0] == 2


@pytest.mark.parametrize("line", ["", "import os", "total(x); total(x)", "--budget soon total(x)"])
def test_the_magic_says_what_it_takes(magic, line):
    with pytest.raises(UsageError, match="write one call"):
        magic[0](line)
