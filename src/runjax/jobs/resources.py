"""The ``#SBATCH`` lines of a job: where it runs, and what it asks for."""

import math
import re
import shlex
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

from runjax.clusters import Partition, Profile
from runjax.clusters.profile import is_placeholder
from runjax.jobs.job import Job, JobError
from runjax.slurm.limits import closest, partition_refusals, refusals
from runjax.slurm.options import SBATCH, Misread, Option, Word
from runjax.slurm.request import GPU_OPTIONS, Request

Options = dict[str, str | None]
"""Options of sbatch by their long names. One that takes no value has None."""

_CORES_PER_GPU = 4  # where the size of a node is unknown
_MB_PER_CORE = 4096
_SLICES_PER_GPU = 8
# The rest of the script depends on these, so --sbatch may not change them behind its back.
_OWN_OPTIONS = ("account", "array", "constraint", "mem", "nodes", "partition", "qos", "time")
_INSTEAD = {
    **{name: f"use --{name}" for name in (*_OWN_OPTIONS, "reservation", "cpus-per-task")},
    **{name: "use --gpus-per-node" for name in GPU_OPTIONS if name != "gres"},
    "cpus-per-gpu": "use --cpus-per-task",
    **dict.fromkeys(
        ("ntasks", "ntasks-per-node", "ntasks-per-gpu"),
        "the number of tasks follows from --nodes and --gpus-per-node",
    ),
    **dict.fromkeys(
        ("wrap", "test-only", "help", "usage", "version"), "the script would never run"
    ),
}


class Resources(NamedTuple):
    partition: Partition | None
    """The kind of node that the job is sized for, if the profile describes it."""
    options: Options


def resources(job: Job, profile: Profile) -> Resources:
    """Raises ``JobError`` if sbatch, or the cluster as its profile describes it, would refuse."""
    slurm = profile.slurm
    partitions = partitions_for(job, profile)
    partition = partitions[0] if partitions else None
    # A job for a list of partitions has to fit the smallest.
    shares = [_fair_share(job, profile, each) for each in (partition, *partitions[1:])]
    cores, memory = min(share[0] for share in shares), min(share[1] for share in shares)
    further = dict(map(_split, slurm.sbatch_options)) | _further_options(job)

    asked = {
        "job-name": _job_name(job),
        "account": _account(job, profile),
        "reservation": job.reservation or slurm.reservation,
        "partition": job.partition,
        "qos": job.qos or _default("qos", slurm.qos_for(partition), slurm.needs_qos, profile),
        "constraint": job.constraint
        or _default("constraint", slurm.constraint_for(partition), slurm.needs_constraint, profile),
        "array": job.array,
        "time": _default_time(profile, partitions) if job.time is None else job.time,
        "nodes": str(job.nodes),
        "ntasks-per-node": str(job.tasks_per_node),
        "cpus-per-task": str(cores if job.cpus_per_task is None else job.cpus_per_task),
        "mem": job.mem,
    }
    if partition and slurm.name_partition and not job.partition:
        asked["partition"] = partition.name
    has_memory = slurm.whole_nodes or "mem-per-cpu" in further or "mem-per-gpu" in further
    if job.mem is None and not has_memory and memory > 1:  # 1 MB: Slurm does not know the size
        asked["mem"] = f"{memory // 1024}G" if memory >= 1024 else f"{memory}M"
    options: Options = {name: value for name, value in asked.items() if value is not None}

    if job.gpus_per_node:
        request = slurm.gpu_request(job.gpus_per_node, _gpu_model(job, profile, partitions))
        options.update([_split(request)] if request else [])
    if "gres" in options and "gres" in further:  # a second --gres would replace the first
        further["gres"] = f"{options['gres']},{further['gres']}"
    found = Resources(partition, options | further)
    _require_accepted(job, profile, found)
    return found


def clock(minutes: int) -> str:
    """
    >>> clock(90)
    '1:30:00'
    """
    return f"{minutes // 60}:{minutes % 60:02}:00"


def _require_accepted(job: Job, profile: Profile, found: Resources) -> None:
    request = _request(found.options)
    if request.invalid:
        option, wanted = request.invalid[0]
        raise JobError(f"--{option.name} must be {wanted}, not {option.value!r}")
    refused = refusals(request, profile)
    if not refused and found.partition and job.gpus_per_node and not request.gpu_option:
        # Slurm is not told of these GPUs, but the nodes still have to have them.
        with_gpus = _request(found.options | {"gpus-per-node": str(job.gpus_per_node)})
        refused = partition_refusals(with_gpus, found.partition, profile)
    if refused:
        raise JobError("\n".join(f"{refusal.why} {refusal.fix}" for refusal in refused))


def partitions_for(job: Job, profile: Profile) -> list[Partition]:
    """Those that the job names, or else the one that suits it best."""
    slurm = profile.slurm
    if job.partition and slurm.name_partition:
        return [p for p in slurm.partitions if p.name in job.partition.split(",")]
    if not slurm.partitions or slurm.is_unlisted(job.gpu_model):
        return []
    # A job without GPUs takes a GPU node only where there is no other kind.
    alike = [p for p in slurm.partitions if bool(p.gpus) == bool(job.gpus_per_node)]
    chosen = [p for p in alike if job.constraint and p.constraint == job.constraint]
    model = f"{job.gpu_model}:" if job.gpu_model else ""
    asked: Options = {
        "nodes": str(job.nodes),
        "ntasks-per-node": str(job.tasks_per_node),
        "time": job.time or _default_time(profile, []),
        "cpus-per-task": str(job.cpus_per_task or 1),
        "mem": job.mem or "0",
        "gpus-per-node": f"{model}{job.gpus_per_node}",
    }
    return [closest(_request(asked), chosen or alike or slurm.partitions, profile)]


def default_gpus(job: Job, profile: Profile) -> int:
    """The GPUs per node of a job that names no number: it uses those that it is given anyway."""
    slurm = profile.slurm
    fewest = 1 if job.gpu_model else 0
    partitions = partitions_for(replace(job, gpus_per_node=fewest), profile)
    if not partitions or not all(partition.gpus for partition in partitions):
        return fewest
    is_named = bool(job.partition and slurm.name_partition)
    further = dict(map(_split, slurm.sbatch_options)) | _further_options(job)
    is_exclusive = further.get("exclusive", "user") not in ("user", "mcs")
    is_whole = is_exclusive or any(map(slurm.gives_all_gpus, partitions))
    if not (fewest or is_named or is_whole or all(each.needs_gpu for each in partitions)):
        return 0
    if any(each.is_sliced or job.gpu_model in each.gpu_slices for each in partitions):
        return 1
    needs_all = any(each.all_gpus for each in partitions) or (
        slurm.one_gpu_or_all and job.nodes > 1
    )
    return min(each.gpus for each in partitions) if is_whole or needs_all else 1


def _default_time(profile: Profile, partitions: list[Partition]) -> str:
    """An hour, or the nearest that is allowed."""
    wanted = max(60, profile.slurm.min_minutes or 0)
    return clock(min([wanted, *(partition.limit_minutes for partition in partitions)]))


def _job_name(job: Job) -> str | None:
    name = job.script if job.is_package else PurePath(job.script).stem
    return re.sub(r"[^\w.-]+", "-", name, flags=re.ASCII).strip("-")[:40] or None


def _account(job: Job, profile: Profile) -> str | None:
    """A placeholder stays only where the reader has to replace it."""
    account = job.account or profile.slurm.account
    if profile.slurm.needs_account:
        return account or "YOUR_ACCOUNT"
    return None if account and is_placeholder(account) and not job.account else account


def _default(option: str, value: str | None, needed: bool, profile: Profile) -> str | None:
    """The profile's value for an option, unless each reader has to give their own."""
    if value and not is_placeholder(value):
        return value
    if needed:
        raise JobError(f"every job on {profile.name} needs --{option}")
    return None


def _gpu_model(job: Job, profile: Profile, partitions: list[Partition]) -> str | None:
    models = {partition.gpu_model for partition in partitions}
    if not job.gpu_model:
        return models.pop() if len(models) == 1 else None
    is_named = profile.slurm.name_gpu_model and profile.slurm.gpu_option != "none"
    for partition in () if is_named else partitions:
        if job.gpu_model not in (partition.gpu_model, *partition.gpu_aliases):
            has = partition.gpu_model
            raise JobError(f"{profile.name} has the GPU model {has}, not {job.gpu_model}")
    return job.gpu_model


def _fair_share(job: Job, profile: Profile, partition: Partition | None) -> tuple[int, int]:
    """Cores for a task and megabytes for a node: the part of the node that goes with its GPUs."""
    gpus, tasks = job.gpus_per_node, job.tasks_per_node
    cores = _CORES_PER_GPU * max(gpus, 1)
    if partition and gpus and partition.gpus:
        slices = _SLICES_PER_GPU if job.gpu_model in partition.gpu_slices else 1
        cores = partition.cores * min(gpus, partition.gpus) // (partition.gpus * slices)
    elif partition:
        cores = partition.cores if profile.slurm.whole_nodes else min(cores, partition.cores)
    each = max(job.cpus_per_task or cores // tasks, 1)
    memory = each * tasks * _MB_PER_CORE
    if partition:
        part = min(each * tasks / partition.cores, 1)
        memory = min(memory, partition.memory_mb, max(math.floor(partition.memory_mb * part), 1024))
    return each, memory


def _further_options(job: Job) -> Options:
    """What --sbatch gives, read as sbatch would read it."""
    options: Options = {}
    for text in job.sbatch:
        try:
            words = shlex.split(text)
        except ValueError:
            raise JobError(f"--sbatch={text} has a quote that is not closed") from None
        if not words:
            raise JobError("--sbatch is empty")
        for item in SBATCH.read([Word(word, 0) for word in words]):
            if isinstance(item, Option):
                if item.name in _INSTEAD:
                    raise JobError(f"--sbatch cannot set --{item.name}: {_INSTEAD[item.name]}")
                if item.name == "gres" and Request([item]).gpu_option:
                    raise JobError("--sbatch cannot ask for GPUs: use --gpus-per-node")
                if SBATCH.takes[item.name] == "=" and not item.value:
                    raise JobError(f"--sbatch={text}: --{item.name} needs a value")
                options[item.name] = item.value or None
            elif isinstance(item, Word):
                raise JobError(
                    f"--sbatch takes an option such as --sbatch=--exclusive, not {item.text!r}. "
                    "A value with spaces needs quotes of its own"
                )
            elif _may_be_from_plugin(item, words):
                options.update([_split(words[0])])
            else:
                raise JobError(f"--sbatch={text}: {item.why} {item.fix}")
    return options


def _may_be_from_plugin(misread: Misread, words: list[str]) -> bool:
    is_one_option = len(words) == 1 and re.match(r"--[\w-]+(=|$)", words[0])
    return not misread.certain and bool(is_one_option)


def _split(option: str) -> tuple[str, str | None]:
    name, equals, value = option.removeprefix("--").partition("=")
    return name, value if equals else None


def _request(options: Options) -> Request:
    return Request(Option(name, value or "", 0) for name, value in options.items())
