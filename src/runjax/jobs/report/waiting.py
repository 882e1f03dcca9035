"""Slurm's reasons for a pending job, in plain words."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Wait:
    reason: str
    """Slurm's own word."""
    meaning: str
    will_start: bool | None
    """Whether waiting is enough. None if that depends on something that we cannot see."""
    advice: str


_SMALLER = "A shorter or smaller request can start sooner."
_RESUBMIT = "Cancel it with `scancel JOB`, and submit it again "
# The first pattern that matches the start of the reason counts.
_REASONS: tuple[tuple[str, str, bool | None, str], ...] = (
    ("$|SchedDefer", "The scheduler has not looked at the job yet.", True, ""),
    ("Priority", "Jobs with a higher priority are ahead of it.", True, _SMALLER),
    ("Resources", "It is next in the queue, and waits for other jobs to end.", True, _SMALLER),
    (
        "BeginTime",
        "It is not allowed to start yet, because of --begin or because it was just requeued.",
        True,
        "To let it start now: scontrol update JobId=JOB StartTime=now",
    ),
    (
        "DependencyNeverSatisfied",
        "The job that it depends on did not end in the way that it requires.",
        False,
        _RESUBMIT + "after that job has succeeded.",
    ),
    ("Dependency", "It waits for another job, and starts if that one ends as required.", True, ""),
    ("JobHeldUser", "It is on hold.", False, "Release it with `scontrol release JOB`."),
    ("JobHeldAdmin", "An administrator has put it on hold.", False, "Ask your centre's support."),
    (
        "JobHoldMaxRequeue|.*requeued.(held|in.held|in.special)|REQUEUE_HOLD|SPECIAL_EXIT",
        "It was requeued, and is on hold.",
        False,
        "Read its log, and then release it with `scontrol release JOB`.",
    ),
    (
        "JobArrayTaskLimit",
        "The array is running as many tasks as the % in --array allows.",
        True,
        "",
    ),
    (
        "ReqNodeNotAvail.*[Rr]eserved",
        "It would not finish before its nodes are reserved, usually for maintenance.",
        True,
        "A shorter --time may let it run first. See `scontrol show reservation`.",
    ),
    (
        "ReqNodeNotAvail|Nodes.required|NodeDown",
        "Nodes that it needs are down, reserved, or kept for other partitions.",
        None,
        "`sinfo --list-reasons` shows which nodes are down, and why.",
    ),
    (
        "Reservation(Deleted|Invalid|.*was.deleted|.*is.invalid)|RESV_DEL_HOLD",
        "Its reservation no longer exists.",
        False,
        _RESUBMIT + "without --reservation.",
    ),
    (
        "Reservation",
        "Its reservation has not begun, or is full.",
        None,
        "`scontrol show reservation` shows when it begins and ends.",
    ),
    (
        "Partition(Down|Inactive)",
        "Its partition is not running jobs at present.",
        None,
        "Look for news from your centre, or choose another partition.",
    ),
    (
        "PartitionTimeLimit|.*MaxWall",
        "It asks for more time than one job may have.",
        False,
        "Lower its limit: scontrol update JobId=JOB TimeLimit=HOURS:00:00",
    ),
    (
        "Partition|BadConstraints|MaxMemPerLimit|.*Per(Job|Node)|QOSMin",
        "Its size is outside the limits per job of the partition, the QOS or the account.",
        False,
        _RESUBMIT + "within the limits of `sinfo` and `sacctmgr show qos`.",
    ),
    (
        "Invalid(Account|QOS)|(Account|QOS)NotAllowed|Job's.(account|QOS).not.permitted",
        "Its account or QOS is not valid in this partition.",
        False,
        _RESUBMIT + "with one that `sacctmgr show associations user=$USER` lists.",
    ),
    (
        r"(Assoc|QOS)Grp(?!.*Run).*(Minutes|Wall)|QOSUsageThreshold",
        "Your account has too little of its allocation left for this job.",
        False,
        "Ask for less time, use another account, or ask your centre for more.",
    ),
    (
        "Assoc|QOS|Max.*Per(Account|User)",
        "You or your group have reached the centre's limit on resources in use at one time.",
        None,
        "It starts when other jobs end, unless it is over the limit by itself. "
        "`sacctmgr show qos` lists the limits.",
    ),
    ("Licenses", "It waits for a software licence that other jobs hold.", True, ""),
    (
        "Prolog|Cleaning",
        "Slurm is preparing its nodes, or cleaning up after its last run.",
        True,
        "",
    ),
)


def wait_of(job: str, reason: str, state: str = "PENDING") -> Wait:
    """squeue prints a sentence in place of some codes. A state that is a hold outranks both."""
    deciding = state if state.endswith(("_HOLD", "_EXIT")) else reason
    for pattern, meaning, will_start, advice in _REASONS:
        if re.match(pattern, deciding):
            said = reason or deciding or "None"
            return Wait(said, meaning, will_start, advice.replace("JOB", job))
    advice = "Look it up at https://slurm.schedmd.com/job_reason_codes.html"
    return Wait(reason, "runjax does not know this reason.", None, advice)
