"""The limits of the partitions, as the running cluster states them."""

import math
from typing import NamedTuple

from runjax.slurm import values
from runjax.slurm.client import ask


class Nodes(NamedTuple):
    """The nodes of one size in one partition."""

    partition: str
    is_default: bool
    limit_seconds: float
    memory: int
    """The bytes of one node."""
    is_exclusive: bool
    """Whether every job gets whole nodes."""


def node_groups() -> list[Nodes]:
    text = ask("sinfo", "--noheader", "--all", "--exact", "--format=%P|%l|%m|%h", seconds=30)
    groups = []
    for line in text.splitlines():
        try:
            name, limit, megabytes, sharing = line.strip().split("|")
            seconds = math.inf if limit == "infinite" else values.seconds(limit)
            memory = int(megabytes) * 2**20
        except ValueError:  # such as a partition that has no nodes
            continue
        groups.append(Nodes(name.rstrip("*"), "*" in name, seconds, memory, sharing == "EXCLUSIVE"))
    return groups
