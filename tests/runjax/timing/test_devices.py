"""What is expected of GPUs and TPUs, judged from their descriptions."""

import numpy as np
import pytest

from runjax.timing import devices

GIB = 2**30
H100 = "NVIDIA H100 80GB HBM3"


@pytest.mark.parametrize(
    ("described", "product", "precision", "bandwidth"),
    [
        (("cpu", None, 2), 1024, 512, 2**24),
        (("cpu", None, 64), 4096, 2048, 2**26),
        (("gpu", 1 * GIB, 4), 1024, 2048, 2**25),
        (("gpu", 11 * GIB, 2), 4096, 4096, 2**27),
        (("gpu", None, 2), 4096, 4096, 2**27),
        (("gpu", 60 * GIB, 8), 4096, 8192, 2**29),
        (("tpu", 15 * GIB, 24), 4096, 8192, 2**29),
    ],
)
def test_sizes_suit_the_device(described, product, precision, bandwidth):
    sizes = devices.sizes_for(*described)
    assert (sizes.products[-1], sizes.precision, sizes.bandwidth) == (product, precision, bandwidth)
    assert sizes.float64 == (described[0] != "tpu")
    largest = max(16 * sizes.bandwidth, 64 * sizes.precision**2, 32 * sizes.fusion[-1])
    assert max(largest, 3 * 2000 * sizes.training**2) <= (described[1] or 2 * GIB)


@pytest.mark.parametrize(
    ("kind", "peak", "rate", "share"),
    [
        (H100, "bfloat16", 494.5e12, 0.5),
        ("NVIDIA GH200 120GB", "memory", 2e12, 0.5),
        ("AMD Instinct MI250X", "bfloat16", 383e12 / 2, 1),
        ("AMD Instinct MI250X", "TF32", 1e12, None),
        (f"{H100} MIG 1g.10gb", "bfloat16", 1e12, None),
        ("TPU v5 lite", "float32", 1e12, None),
    ],
)
def test_a_share_of_the_peak_needs_a_whole_known_device(kind, peak, rate, share):
    assert devices.peak_share(kind, peak, rate) == share


def test_only_a_rate_well_above_the_peak_is_impossible():
    assert [devices.impossible(share) for share in (None, 1.02, 1.5)] == [False, False, True]


@pytest.mark.parametrize("shorten", [np.round, np.floor])
@pytest.mark.parametrize(
    ("bits", "name"), [(23, "float32"), (15, None), (10, "TF32"), (7, "bfloat16"), (3, None)]
)
def test_a_format_is_known_by_the_error_of_its_rounding(shorten, bits, name):
    values = np.random.default_rng(0).random(256) + 1
    error = np.max(np.abs(shorten(values * 2**bits) / 2**bits - values) / values)
    assert devices.number_format(error) == name


@pytest.mark.parametrize(
    ("listing", "others"),
    [
        ("", 0),
        ("GPU-a, 7, python\nGPU-b, 8, python\nGPU-b, 9, python\n", 0),
        ("GPU-a, 7, python\nGPU-a, 8, [Not Found]\nGPU-b, 7, python\nGPU-b, 8, x\n", 1),
        ("GPU-a, 7, python\nGPU-a, 8, nvidia-cuda-mps-server\n", 0),
        # In a container, the driver lists the ids that processes have outside it.
        ("GPU-a, 4001, [Not Found]\n", 0),
        ("GPU-a, 4001, [Not Found]\nGPU-a, 4002, [Not Found]\n", 1),
    ],
)
def test_only_other_processes_on_our_own_gpus_count(listing, others):
    assert devices.other_processes(listing, pid=7) == others
