"""The work in real programs, against counts by hand, and its share of a device's peak."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax._src.cudnn import fused_attention_stablehlo as cudnn
from jax.extend.core import Primitive

import runjax
from runjax.timing import flops, program
from runjax.timing.flops import Arithmetic

BATCH, LENGTH, WIDTH, HEADS, LAYERS = 2, 16, 32, 4, 3
N = 64
PRODUCT = 2 * N**3
H100 = "NVIDIA H100 80GB HBM3"


def counted(fn, *shapes, dtype=jnp.float32):
    found = flops.count(jax.make_jaxpr(fn)(*(jax.ShapeDtypeStruct(s, dtype) for s in shapes)))
    return found if found is None else found.total()


def layer(x, weights):
    q, k, v = jnp.split((x @ weights["qkv"]).reshape(BATCH, LENGTH, 3 * HEADS, -1), 3, axis=2)
    x += jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape) @ weights["out"]
    return x + jax.nn.gelu(jax.nn.standardize(x) @ weights["up"]) @ weights["down"], None


@pytest.mark.parametrize("remat", [False, True])
def test_a_scanned_transformer_step(remat):
    def loss(weights, x, key):
        x *= jax.random.bernoulli(key, 0.9, x.shape)
        return jnp.square(
            jax.lax.scan(jax.checkpoint(layer) if remat else layer, x, weights)[0]
        ).sum()

    @jax.jit
    def step(weights, x, key):
        return jax.tree.map(jnp.subtract, weights, jax.grad(loss)(weights, x, key))

    shapes = {"qkv": (1, 3), "out": (1, 1), "up": (1, 4), "down": (4, 1)}
    weights = {k: jnp.zeros((LAYERS, a * WIDTH, b * WIDTH)) for k, (a, b) in shapes.items()}
    tokens = BATCH * LENGTH
    forward = LAYERS * tokens * (2 * 12 * WIDTH**2 + 4 * LENGTH * WIDTH)
    # The gradient does not need the result of a layer's last product, so that is not repeated.
    again = forward - LAYERS * tokens * 2 * 4 * WIDTH**2 if remat else 0
    x = jnp.ones((BATCH, LENGTH, WIDTH))
    timing = runjax.measure(step, weights, x, jax.random.key(0), budget=0.01)
    assert timing.flops == 3 * forward + again
    assert timing.peak_share is None and "FLOP/s" in repr(timing)


@pytest.mark.parametrize(
    ("stride", "padding", "groups", "side"),
    [(1, "SAME", 1, 16), (2, "SAME", 1, 8), (1, "VALID", 1, 14), (2, "VALID", 4, 7)],
)
def test_a_convolution_and_its_gradients(stride, padding, groups, side):
    def convolve(x, kernel):
        options = {"feature_group_count": groups, "dimension_numbers": ("NHWC", "HWIO", "NHWC")}
        y = jax.lax.conv_general_dilated(x, kernel, (stride, stride), padding, **options)
        return jnp.square(y).sum()

    shapes = (5, 16, 16, 8), (3, 3, 8 // groups, 12)
    by_hand = 2 * 5 * side**2 * 12 * 3 * 3 * 8 // groups
    assert counted(convolve, *shapes) == by_hand
    assert counted(jax.grad(convolve, (0, 1)), *shapes) == 3 * by_hand


@pytest.mark.parametrize("causal", [False, True])
def test_cudnn_attention_and_its_gradients(causal, monkeypatch):
    monkeypatch.setattr(cudnn, "check_cudnn_version", lambda: 91000)
    monkeypatch.setattr(cudnn, "check_is_flash_attention", lambda *_, **__: None)

    def attend(q, k, v, **options):
        y = jax.nn.dot_product_attention(q, k, v, implementation="cudnn", **options)
        return y.sum(dtype=float)

    count = partial(counted, dtype=jnp.bfloat16)
    shapes = (2, 128, 8, 64), (2, 128, 2, 64), (2, 128, 2, 64)
    by_hand = 4 * 2 * 8 * 128**2 * 64 // (2 if causal else 1)
    assert count(partial(attend, is_causal=causal), *shapes) == by_hand
    assert count(jax.grad(partial(attend, is_causal=causal), (0, 1, 2)), *shapes) == 3 * by_hand
    assert count(partial(attend, is_causal=True, local_window_size=(8, 0)), *shapes) is None


def test_shard_map_counts_every_device_once():
    mesh = jax.sharding.Mesh(np.reshape(jax.devices(), (2, 2)), ("a", "b"))

    def over(axis):
        return partial(
            jax.shard_map, axis_names={axis}, in_specs=(jax.P(axis), jax.P()), out_specs=jax.P(axis)
        )

    with jax.set_mesh(mesh):
        both = jax.P(("a", "b"))
        whole = jax.shard_map(jnp.matmul, in_specs=(both, jax.P()), out_specs=both)
        for fn in (whole, over("a")(jnp.matmul), over("a")(over("b")(jnp.matmul))):
            assert counted(fn, (N, N), (N, N)) == PRODUCT


def test_a_jitted_method_is_counted():
    class Model:
        @partial(jax.jit, static_argnums=0)
        def square(self, x):
            return x @ x

    assert runjax.measure(Model().square, jnp.ones((N, N)), budget=0.01).flops == PRODUCT


def power(x, steps):
    return jax.lax.fori_loop(0, steps, lambda _, y: y @ x, x)


foreign = Primitive("another_librarys_kernel")
foreign.def_abstract_eval(lambda x: x)


@pytest.mark.parametrize(
    ("fn", "expected"),
    [
        (partial(power, steps=9), 9 * PRODUCT),
        (lambda x: (x @ x @ x, x @ x)[1], PRODUCT),  # the rest is never used
        (lambda x: jax.vmap(jnp.dot)(x, x), 2 * N**2),
        (lambda x: (x * 1j) @ (x * 1j), 4 * PRODUCT),
        (lambda x: jax.lax.cond(x[0, 0] > 0, lambda: x @ x, lambda: x.T @ x), PRODUCT),
        (lambda x: jax.lax.while_loop(lambda y: y[0, 0] < 9, jnp.exp, x) @ x, PRODUCT),
        (lambda x: jax.lax.cond(x[0, 0] > 0, lambda: x @ x, lambda: x), None),
        (lambda x: power(x, x[0, 0].astype(int)), None),
        (lambda x: jnp.linalg.cholesky(x @ x), None),
        (lambda x: jnp.fft.fft(x @ x), None),
        (lambda x: jax.lax.ragged_dot(x @ x, x[None], jnp.array([N])), None),
        (lambda x: jax.pure_callback(abs, jax.typeof(x), x @ x), None),
        (lambda x: foreign.bind(x @ x), None),
    ],
)
def test_work_is_counted_only_if_all_of_it_is_known(fn, expected):
    assert counted(fn, (N, N)) == expected


@pytest.mark.parametrize(
    ("kind", "dtype", "precision", "expected"),
    [
        (H100, jnp.bfloat16, None, (989e12, "bfloat16")),
        (H100, jnp.float16, None, (989e12, "float16")),
        (H100, jnp.float32, None, (495e12, "TF32")),
        (H100, jnp.float32, "highest", (67e12, "float32")),
        (H100, jnp.float32, "BF16_BF16_F32_X3", None),
        (H100, jnp.int8, None, None),
        ("TPU v5e", jnp.float32, None, (197e12, "bfloat16")),
        ("TPU v5e", jnp.float32, "highest", None),
        ("cpu", jnp.bfloat16, None, None),
    ],
)
def test_the_peak_is_that_of_the_format_in_which_it_computes(kind, dtype, precision, expected):
    x = jax.ShapeDtypeStruct((N, N), dtype)
    with jax.default_matmul_precision(precision):
        peak = program.peak(kind, flops.count(jax.make_jaxpr(jnp.matmul)(x, x)))
    assert peak == (expected and pytest.approx(expected))


def test_a_mix_of_formats_has_the_peak_of_that_mix():
    products = {Arithmetic("bfloat16", "DEFAULT"): 989, Arithmetic("float32", "HIGHEST"): 67}
    assert program.peak(H100, products) == (pytest.approx(528e12), "bfloat16 and float32")
