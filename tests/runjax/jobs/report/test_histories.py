"""Whatever happened to a job, its advice keeps the same promises.

The histories are random, but seeded. A model of Slurm's allocation, which shares no code with
report, says what each piece of advice would give the job.
"""

import random
import shlex
from collections import Counter
from dataclasses import dataclass, replace

from runjax.slurm.values import megabytes, seconds

MB = 2**20
NODE_CORES, NODE_MB, DEFAULT_MB = 64, 512_000, 500
LONGEST = 24 * 3600
MEMORY = ("mem", "mem-per-cpu", "mem-per-gpu")
ENDINGS = ("FAILED", "TIMEOUT", "OUT_OF_MEMORY", "CANCELLED", "NODE_FAIL", "RUNNING", "PENDING")


@dataclass(frozen=True)
class Job:
    options: dict
    nodes: int
    cores: int
    gpus: int
    threads: int
    """2 where Slurm counts a second thread of each core, which gets no memory."""
    whole_nodes: str
    """Empty, or how it comes about."""

    @property
    def limit(self):
        return seconds(self.options.get("time", "1:00:00"))

    @property
    def node_mb(self):
        units = dict(zip(MEMORY, (1, self.cores, self.gpus), strict=True))
        given = [units[n] * megabytes(self.options[n]) for n in MEMORY if n in self.options]
        assert len(given) <= 1, "sbatch refuses a mixture of memory options"
        return NODE_MB if self.whole_nodes else sum(given) or self.cores * DEFAULT_MB

    def following(self, advice):
        return replace(self, options=self.options | advice)


@dataclass(frozen=True)
class Attempt:
    task: int
    state: str
    seconds: int
    script_mb: int
    nodes_mb: list
    """The peak of srun's task on each node. The script runs on the first."""

    @property
    def fullest_mb(self):
        return max(self.script_mb + self.nodes_mb[0], *self.nodes_mb)


def random_job(rng):
    whole_nodes = rng.choice(["", "", "", "", "exclusive", "all cores"])
    cores = NODE_CORES if whole_nodes == "all cores" else rng.choice([1, 4, 8, 12, 32])
    nodes, gpus = rng.choice([1, 1, 1, 2]), rng.choice([0, 0, 1, 4])
    options = {"nodes": nodes, "cpus-per-task": cores}
    if rng.random() < 0.9:
        options["time"] = str(rng.choice([5, 15, 60, 120, 600, 1200, 1440]))
    if gpus:
        options["gpus-per-node"] = gpus
    if not whole_nodes and (name := rng.choice([None, *MEMORY[: 3 if gpus else 2]])):
        options[name] = rng.choice(["700M", "2G", "4G", "15G"] + ["96G"] * (name != "mem-per-cpu"))
    if whole_nodes == "exclusive":
        options["exclusive"] = None
    if rng.random() < 0.1:
        options["signal"] = "USR1@180"
    threads = rng.choice([1, 1, 2])
    if threads == 2:
        options["hint"] = "nomultithread"
    return Job(options, nodes, cores, gpus, threads, whole_nodes)


def random_attempts(rng, job):
    trouble, most = rng.choice([0, 0, 0.3, 0.8]), rng.choice([0.1, 0.5, 1])

    def attempt(task, state):
        time = job.limit + 20 if state == "TIMEOUT" else rng.uniform(1, job.limit * most)
        if state == "OUT_OF_MEMORY":
            return Attempt(task, state, int(time), 0, [job.node_mb] * job.nodes)
        peaks = [int(rng.uniform(0.02, most) * job.node_mb) for _ in range(job.nodes)]
        script = int(rng.choice([0.01, 0.5]) * peaks[0])
        peaks[0] -= script
        return Attempt(task, state, 0 if state == "PENDING" else int(time), script, peaks)

    attempts = []
    for task in range(rng.choice([1, 1, 3, 8])):
        while rng.random() < trouble / 3:
            attempts.append(attempt(task, "REQUEUED"))
        state = rng.choice(ENDINGS) if rng.random() < trouble else "COMPLETED"
        attempts.append(attempt(task, state))
    return attempts


def record(slurm, job, attempts):
    slurm.forget()
    slurm.partitions = f"main*|1-00:00:00|{NODE_MB}|NO\n"
    slurm.script(" ".join(f"--{k}={v}" if v else f"--{k}" for k, v in job.options.items()))
    rest = f"mem={job.node_mb * job.nodes}M,node={job.nodes},gres/gpu={job.gpus * job.nodes}"
    cpus = (NODE_CORES if job.whole_nodes else job.cores) * job.threads * job.nodes
    for each in attempts:
        state = each.state if each.state in ("COMPLETED", "OUT_OF_MEMORY") else "CANCELLED"
        usage = f"mem={sum(each.nodes_mb)}M,cpu=00:00:30"
        sizes = {"peak": max(each.nodes_mb) * MB, "NNodes": job.nodes, "NTasks": job.nodes}
        steps = [
            slurm.step("batch", end=each.seconds, peak=each.script_mb * MB),
            slurm.step("0", state, end=each.seconds, usage=usage, **sizes),
        ]
        slurm.add(
            f"7_{each.task}" if attempts[-1].task else "7",
            each.state,
            seconds=each.seconds,
            limit=job.limit,
            given=f"cpu={cpus},{rest}",
            asked=f"cpu={job.cores * job.nodes},{rest}",
            steps=[] if each.state in ("RUNNING", "PENDING") else steps,
        )


def options_of(words):
    return dict(word[2:].split("=") for word in words if word.startswith("--"))


def check(job, attempts, advice):
    """Returns what the advice changed."""
    states = {each.state for each in attempts}
    ran_out = {"time"} if "TIMEOUT" in states else set()
    ran_out |= set(MEMORY) if "OUT_OF_MEMORY" in states else set()
    assert set(advice) <= {"time", *MEMORY}, "cores are never changed"
    assert set(advice) <= set(job.options) | ran_out, "no option is added"
    assert not (job.whole_nodes and set(advice) & set(MEMORY)), "whole nodes get no memory option"

    new = job.following(advice)
    assert new.limit <= LONGEST and new.node_mb <= NODE_MB, "the cluster accepts it"
    for each in attempts:
        assert min(each.seconds, job.limit) <= new.limit, "every attempt has the time that it used"
        assert each.fullest_mb <= new.node_mb, "and the memory"

    changes = []
    for name, old, now in (("time", job.limit, new.limit), ("mem", job.node_mb, new.node_mb)):
        if now > old:
            assert name in ran_out, "only what ran out is raised"
            changes.append(f"more {name}")
        elif now < old:
            assert states == {"COMPLETED"} and "signal" not in job.options
            changes.append(f"less {name}")
    assert len(changes) == len(advice), "every option changes something"
    if "time" in ran_out and job.limit < LONGEST:
        assert "more time" in changes
    if "mem" in ran_out and 3 * job.node_mb < NODE_MB:
        assert "more mem" in changes
    return changes


def test_every_recorded_task_would_have_fitted_in_the_advice(slurm):
    seen = Counter()
    for seed in range(600):
        rng = random.Random(seed)
        job = random_job(rng)
        attempts = random_attempts(rng, job)
        record(slurm, job, attempts)
        found = slurm.report()
        try:
            seen.update(check(job, attempts, options_of(found.options)) or ["none"])
            assert found.options or found.next_time_notes, "it says why there is no advice"
            if found.resubmit:
                rerun = options_of(shlex.split(found.resubmit))
                del rerun["array"]
                check(job, attempts, rerun)
        except AssertionError as error:
            error.add_note(f"Seed {seed}: {job}\n{attempts}\n{found.options}")
            raise
    # Advice that never says anything would keep every promise too.
    assert all(seen[kind] >= 30 for kind in ("more time", "more mem", "less time", "less mem"))
