"""What a script holds that ``check`` does not read, so that silence is not taken for approval."""

import re
from collections.abc import Iterator

from runjax.jobs.check.script import Script

_SCHEDULERS = {
    "PBS": "PBS",
    "BSUB": "LSF",
    "$": "Grid Engine",
    "COBALT": "Cobalt",
    "FLUX": "Flux",
    "flux:": "Flux",
    "OAR": "OAR",
    "PJM": "Fujitsu's scheduler",
}
_DIRECTIVE = re.compile(rf"# ?({'|'.join(map(re.escape, _SCHEDULERS))})\s+--?\w")
# These only set up an environment, and hold none of the user's commands.
_SET_UP = re.compile(
    r"(.*/)?(activate|(conda|mamba)\.sh|\.?bashrc|\.?(bash_)?profile|init/\w+)|/etc/.*"
)


def require_slurm_script(script: Script) -> None:
    """Raises ``ValueError`` if the job's request is written only for another scheduler."""
    if not script.options and (foreign := _foreign_directive(script)):
        line, scheduler = foreign
        raise ValueError(f"is written for {scheduler} (line {line}), and only Slurm's are checked")


def unread(script: Script) -> Iterator[str]:
    """Each is a phrase that names one part."""
    yield from script.skipped
    if foreign := _foreign_directive(script):
        yield f"the directives for {foreign[1]}, from line {foreign[0]}"
    if script.options and not script.request.options:
        yield "the request of a heterogeneous job, beyond the spelling of its options"
    for call in script.calls:
        runs_a_file = call.name in ("source", ".", "bash", "sh", "zsh")
        words = call.words[1:] if runs_a_file else call.words[:1]
        file = next((word for word in words if not word.startswith("-")), "")
        if file and (runs_a_file or file.endswith(".sh")) and not _SET_UP.fullmatch(file):
            yield f"{file[:200]}, which line {call.line} runs"


def _foreign_directive(script: Script) -> tuple[int, str] | None:
    for number, line in enumerate(script.lines, 1):
        if (found := _DIRECTIVE.match(line)) and number not in script.shell.text_lines:
            return number, _SCHEDULERS[found[1]]
    return None
