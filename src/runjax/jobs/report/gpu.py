"""What Slurm's figure for GPU utilisation does and does not show."""

import re
from collections.abc import Iterator

from runjax.clusters.profile import is_amd
from runjax.faults.catalogue import finding
from runjax.findings import Finding
from runjax.jobs.report.submission import Submission
from runjax.jobs.report.usage import Usage
from runjax.slurm.history import JobRecord

_LOW_PERCENT = 30
_LEAST_SECONDS = 120  # a shorter run has too few samples
_SLICE = re.compile(r"\dg\.\d|mig", re.IGNORECASE)  # such as a100_1g.10gb


def idle_gpu(record: JobRecord, usage: Usage, submission: Submission) -> Iterator[Finding]:
    if _is_low(usage) and not doubt(record, usage, submission):
        evidence = f"The GPU utilisation was {usage.peak_gpu_percent:.0f}% at its highest"
        average = f", averaged over {usage.gpus} GPUs" if usage.gpus > 1 else ""
        yield finding("gpu-idle", f"{evidence}{average}.")


def doubt(record: JobRecord, usage: Usage, submission: Submission) -> str:
    """Why a low figure does not show that the GPU was idle. Empty if it does, or is not low."""
    if not _is_low(usage):
        return ""
    typed = [name for name in (*record.resources, *record.requested) if "gres/gpu:" in name]
    models = " ".join([*typed, submission.request.gpu_model or ""]).strip()
    if not record.is_recorded:
        return "The GPU figure is not final. It is low while a job loads, compiles or saves."
    if _SLICE.search(models):
        return "Slurm cannot measure the utilisation of a slice of a GPU (MIG)."
    if is_amd(models) or "rocm" in (submission.text or "").lower():
        return "On AMD GPUs, Slurm's figure is not the time in use, so a busy GPU can look idle."
    # Memory in use shows that Slurm can see the GPU, and the model shows that it is no slice.
    if not usage.peak_gpu_percent and not (usage.peak_gpu_memory and models):
        return (
            "A GPU utilisation of 0% means that the GPU was idle, or that Slurm cannot measure "
            "it. Print jax.devices() in the job to see whether JAX uses it."
        )
    return ""


def _is_low(usage: Usage) -> bool:
    percent = usage.peak_gpu_percent
    return percent is not None and percent < _LOW_PERCENT and usage.seconds >= _LEAST_SECONDS
