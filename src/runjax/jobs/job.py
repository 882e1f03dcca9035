"""A job, as its user describes it."""

import re
from dataclasses import dataclass

from runjax.clusters import Profile
from runjax.clusters.profile import EnvironmentKind

INDEX = re.compile(r"\{index\}|\$\{SLURM_ARRAY_TASK_ID\}|\$SLURM_ARRAY_TASK_ID\b")
"""What stands for a task's index in the arguments of an array."""


class JobError(ValueError):
    """A job that cannot be written. The message gives the value or the limit."""


@dataclass(frozen=True)
class Job:
    """What is None is chosen to suit the cluster."""

    script: str
    """A Python file or, with ``is_package``, what ``python -m`` runs."""
    arguments: tuple[str, ...] = ()
    nodes: int = 1
    gpus_per_node: int = 0
    gpu_model: str | None = None
    time: str | None = None
    cpus_per_task: int | None = None
    mem: str | None = None
    account: str | None = None
    partition: str | None = None
    """One name, or several with commas between."""
    reservation: str | None = None
    env: str | None = None
    requirements: str | None = None
    is_package: bool = False
    qos: str | None = None
    constraint: str | None = None
    array: str | None = None
    sbatch: tuple[str, ...] = ()
    """Further options for sbatch."""
    modules: tuple[str, ...] = ()
    """Loaded after the profile's."""
    uv: bool = False
    conda: str | None = None
    container: str | None = None
    no_env: bool = False

    @property
    def tasks_per_node(self) -> int:
        """On one node, one process drives every GPU, whether or not it calls initialize()."""
        return max(self.gpus_per_node, 1) if self.nodes > 1 else 1

    @property
    def uses_cache(self) -> bool:
        """On CPUs only the first process would find its programs there, and the job can hang."""
        return self.nodes == 1 or self.gpus_per_node > 0

    def jax_from(self, profile: Profile) -> EnvironmentKind:
        if self.env or self.requirements:
            return "venv"
        if self.uv:
            return "uv"
        if self.conda:
            return "conda"
        if self.container:
            return "container"
        if self.no_env or any("jax" in module.lower() for module in self.modules):
            return "module"
        return profile.software.jax_from
