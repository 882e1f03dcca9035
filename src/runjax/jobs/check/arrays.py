"""Rules on job arrays."""

import re
from collections.abc import Iterator

from runjax.clusters import Profile
from runjax.findings import Finding
from runjax.jobs.check.script import Script
from runjax.jobs.check.words import PLAIN_DOLLAR

_AS_TEXT = re.compile(
    rf"{PLAIN_DOLLAR}[{{(]*SLURM_ARRAY_TASK_ID|(?:^|=)(?:\{{?SLURM_ARRAY_TASK_ID\}}?|%a)$"
)
_BLANK = re.compile(rf"(?<![${PLAIN_DOLLAR}])\{{index\}}")
_INDEX = re.compile(r"\$(SLURM_ARRAY_TASK_ID\b|\{SLURM_ARRAY_TASK_ID\})")
_WHOLE_ARRAY = re.compile(r"(?i:jobid=)?\$\{?SLURM_(ARRAY_)?JOB_?ID\}?")


def index(script: Script, profile: Profile) -> Iterator[Finding]:
    for call, _, _ in script.launches:
        if any(_AS_TEXT.search(word) for word in call.words):
            why = "The program gets this variable's name as text, not the task's number."
            yield script.finding("array-index-lost", "warning", call.line, why)
        elif _BLANK.search(" ".join(call.words)) and not {"xargs", "parallel"} & set(call.wrappers):
            why = "The program gets {index} as text. Only `runjax job --array` replaces it."
            yield script.finding("array-index-lost", "warning", call.line, why)
        elif _INDEX.search(call.text) and not call.guarded and _is_no_array(script):
            why = "The job is no array, so $SLURM_ARRAY_TASK_ID is empty."
            fix = "Add #SBATCH --array, unless you give it on sbatch's command line."
            yield script.finding("array-index-lost", "warning", call.line, why, fix)


def _is_no_array(script: Script) -> bool:
    has_default = script.mentions(r"SLURM_ARRAY_TASK_ID:?=|sbatch .*(--array|-a )")
    return not has_default and all(option.name != "array" for option in script.options)


def shared_log(script: Script, profile: Profile) -> Iterator[Finding]:
    options = script.request.options
    if script.request.array_tasks < 2:
        return
    appends = "open-mode" in options and options["open-mode"].value.lower().startswith("a")
    for option in (options.get("output"), options.get("error")):
        if not option or appends or option.is_unfilled or option.value in ("/dev/null", "none"):
            continue
        if not re.search(r"%\d*[ajJb]", option.value):
            why = f"All {script.request.array_tasks} tasks overwrite {option.value}."
            yield script.finding("array-log-shared", "warning", option.line, why)
    for call, _, _ in () if script.mentions(r"\b(cd|pushd)\s") else script.launches:
        is_own = re.search(r"[$`]|^/dev/|^>\(", call.output)
        if call.output and not is_own and not call.guarded:
            why = f"All {script.request.array_tasks} tasks overwrite {call.output}."
            fix = "Put $SLURM_ARRAY_TASK_ID in the file's name."
            yield script.finding("array-log-shared", "warning", call.line, why, fix)


def requeue(script: Script, profile: Profile) -> Iterator[Finding]:
    if "array" not in script.request.options:
        return
    calls = [c for c in script.calls if re.match(r"scancel |scontrol (-\S+ )*requeue", c.text)]
    if any("SLURM_ARRAY_TASK_ID" in call.text for call in calls):
        return  # the script tells a task from a job that is no array
    for call in calls:
        for found in filter(None, map(_WHOLE_ARRAY.fullmatch, call.words)):
            if not (found[1] and call.name == "scancel"):  # cancelling them all may be meant
                why = "This number can refer to every task of the array, not only this one."
                yield script.finding("array-requeue-all", "error", call.line, why)
