"""What to expect of a device: the sizes that suit it, its peak rates, and signs of trouble.

Every function here is pure, so that the logic for GPUs and TPUs is tested without one.
"""

import csv
from dataclasses import dataclass

_GIB = 2**30


def _peaks(float32: float, tf32: float, bfloat16: float, memory: float) -> dict[str, float]:
    """From TFLOP/s and GB/s. Zero stands for a format that the device lacks, or an unknown rate."""
    tera = {"float32": float32, "TF32": tf32, "bfloat16": bfloat16}
    return {name: rate * 1e12 for name, rate in tera.items()} | {"memory": memory * 1e9}


# Dense peaks of one JAX device, by its `device_kind`. docs/reference/timing.md gives the sources.
# A part of a GPU (MIG) or another variant has another name, and so has no peak.
_PEAKS = {
    "NVIDIA A100-SXM4-40GB": _peaks(19.5, 156, 312, 1555),
    "NVIDIA A100-SXM4-80GB": _peaks(19.5, 156, 312, 2039),
    "NVIDIA A100-PCIE-40GB": _peaks(19.5, 156, 312, 0),
    "NVIDIA A100 80GB PCIe": _peaks(19.5, 156, 312, 1940),
    "NVIDIA L40S": _peaks(91.6, 183, 362, 860),
    "NVIDIA H100 80GB HBM3": _peaks(67, 495, 989, 3350),
    "NVIDIA H100 PCIe": _peaks(51, 378, 756, 2000),
    "NVIDIA H100 NVL": _peaks(60, 418, 835, 3900),
    "NVIDIA H200": _peaks(67, 495, 989, 4800),
    "NVIDIA GH200 120GB": _peaks(67, 495, 989, 4000),
    "NVIDIA GH200 480GB": _peaks(67, 495, 989, 4000),
    "NVIDIA GH200 144G HBM3e": _peaks(67, 495, 989, 4800),
    "NVIDIA B200": _peaks(80, 1125, 2250, 8000),
    "NVIDIA GB200": _peaks(80, 1250, 2500, 8000),
    # Each of an MI250X's two dies is a device, with half of the card's peak.
    "AMD Instinct MI250X": _peaks(47.9, 0, 191.5, 1640),
    "AMD Instinct MI250X/MI250": _peaks(47.9, 0, 191.5, 1640),
    "AMD Instinct MI300X": _peaks(163.4, 653.7, 1307, 5300),
    "TPU v4": _peaks(0, 0, 275, 1230),
    **dict.fromkeys(["TPU v5", "TPU v5p"], _peaks(0, 0, 459, 2765)),
    **dict.fromkeys(["TPU v5 lite", "TPU v5e"], _peaks(0, 0, 197, 819)),
    **dict.fromkeys(["TPU v6 lite", "TPU v6e"], _peaks(0, 0, 918, 1638)),
}


def peak_share(kind: str, peak: str, rate: float) -> float | None:
    """A rate as a share of the peak for a number format, or for ``memory``, where that is known."""
    known = _PEAKS.get(kind, {}).get(peak)
    return rate / known if known else None


def impossible(share: float | None) -> bool:
    """Clocks can run a little above their rating, so a rate is doubted only from 110%."""
    return share is not None and share > 1.1


def number_format(error: float) -> str | None:
    """The format that inputs were rounded to, from the largest relative error in many of them.

    float32 has 23 bits after the point, TF32 has 10 and bfloat16 has 7. Hardware may round or
    truncate, so the largest error is about half of the last bit's value, or all of it.
    """
    if error <= 2**-21:
        return "float32"
    if 2**-13 < error <= 2**-10:
        return "TF32"
    if 2**-10 < error <= 2**-7:
        return "bfloat16"
    return None


def other_processes(listing: str, pid: int) -> int:
    """How many others use the GPUs of process ``pid``, from rows of ``gpu_uuid, pid, name``."""
    by_gpu: dict[str, set[str]] = {}
    for row in csv.reader(listing.splitlines(), skipinitialspace=True):
        if len(row) >= 3 and not row[2].endswith("nvidia-cuda-mps-server"):
            by_gpu.setdefault(row[0], set()).add(row[1])
    ours = [pids for pids in by_gpu.values() if str(pid) in pids]
    if ours:
        return len(set().union(*ours)) - 1
    # A container sees other process ids. Our GPU is one of those listed: take the least busy.
    return min((len(pids) - 1 for pids in by_gpu.values()), default=0)


@dataclass(frozen=True)
class Sizes:
    products: tuple[int, ...]  # rows of a square matrix, as are the next two
    precision: int
    inputs: int
    transfers: tuple[int, ...]  # float32 values, as are the next two
    fusion: tuple[int, ...]
    bandwidth: int
    loop: int  # steps
    training: int  # the width of the model that is trained
    float64: bool


def sizes_for(platform: str, memory: int | None, cores: int) -> Sizes:
    """Large enough to keep the device busy, and small enough for its ``memory`` in bytes.

    The products and the fusion are also timed in NumPy, so they stop at sizes where NumPy needs
    about a tenth of a second on a node's cores. An accelerator would wait for anything larger.
    """
    products: tuple[int, ...] = (16, 64, 256, 1024)
    if platform == "cpu" and cores < 16:
        precision, bandwidth = 512, 2**24
    elif platform == "cpu":
        precision, bandwidth = 2048, 2**26
        products += (4096,)
    elif memory is not None and memory < 3 * _GIB:
        precision, bandwidth = 2048, 2**25
    elif memory is None or memory < 12 * _GIB:
        precision, bandwidth = 4096, 2**27
        products += (4096,)
    else:
        # On an H100, anything smaller would take little longer than the dispatch overhead.
        precision, bandwidth = 8192, 2**29
        products += (4096,)
    return Sizes(
        products=products,
        precision=precision,
        inputs=3000,  # as in the GPU guide
        transfers=(10**3, 10**5, 10**7),
        fusion=(10**3, 10**4, 10**5, 10**6, 10**7),
        bandwidth=bandwidth,
        loop=500,
        training=128 if platform == "cpu" else _training_width(memory or 2 * _GIB),
        float64=platform != "tpu",
    )


def _training_width(memory: int) -> int:
    """The plain step needs about 2,000 × width² bytes, and may take a third of the memory.

    The rest is for the timer's copies of the state, and for gaps between the allocations.
    """
    return next((n for n in (2048, 1024, 512, 256) if 2000 * n**2 <= memory / 3), 128)
