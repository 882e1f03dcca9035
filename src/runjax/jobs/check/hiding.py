"""The rule on scripts that end with status 0 although their program has failed."""

import itertools
import re
from collections.abc import Iterator

from runjax.clusters import Profile
from runjax.findings import Finding
from runjax.jobs.check.calls import Call
from runjax.jobs.check.script import Script

_KIND = "job-failure-hidden"
_ENDS_THE_JOB = ("false", "kill", "scancel", "scontrol")
_TESTS = ("[", "[[", "test")


def pipe(script: Script, profile: Profile) -> Iterator[Finding]:
    if script.mentions("(?i)PIPESTATUS"):
        return
    for call, _, _ in script.launches:
        if call.piped and not _is_set(script, "pipefail", call):
            why = "If the program crashes, the command after | hides that from Slurm."
            yield script.finding(_KIND, "warning", call.line, why)
            return


def last_program(script: Script, profile: Profile) -> Iterator[Finding]:
    """Earlier programs are left alone, as a script may be meant to go on without them."""
    calls = [call for call in script.calls if not call.trapped]
    launched = {id(launch.call) for launch in script.launches}
    if not launched or script.mentions(r"^\s*trap\b.*\bERR\b"):
        return
    start = max(i for i, call in enumerate(calls) if id(call) in launched or call.step is not None)
    program, later = calls[start], calls[start + 1 :]
    if "exec" in program.wrappers or _passes_status_on(script, program, later):
        return
    deciding = program
    if program.background:
        waits = [i for i, call in enumerate(later) if call.name == "wait"]
        if not waits:
            return  # the job ends early, which another rule reports
        if not (named := [i for i in waits if later[i].words[1:]]):
            why = "`wait` without a process number succeeds even if the program has crashed."
            fix = 'Save `pid=$!` after each &, and write `wait "$pid"` for each, under `set -e`.'
            yield script.finding(_KIND, "warning", later[waits[0]].line, why, fix)
            return
        deciding, later = later[named[-1]], later[named[-1] + 1 :]
    if how := _how_hidden(script, deciding, later):
        why, fix = how
        yield script.finding(_KIND, "warning", deciding.line, f"If the program crashes, {why}", fix)


def _how_hidden(script: Script, call: Call, later: list[Call]) -> tuple[str, str] | None:
    """What turns this call's failure into a success, and the fix where `set -e` is none."""
    end, is_in_list, rest = call, False, iter(later)
    while end.followed_by in ("&&", "|", "|&") and (following := next(rest, None)):
        end, is_in_list = following, is_in_list or end.followed_by == "&&"
    if end.followed_by == "||":
        return "the command after || hides that from Slurm.", "End that branch with `exit 1`."
    if call.tested:
        return "the test around it hides that from Slurm.", "End the failing branch with `exit 1`."
    stops = _is_set(script, "errexit", call)
    # What follows in a block, such as the commands after `else`, may not run at all.
    after = next((other for other in rest if not (call.guarded and other.guarded)), None)
    if (stops and not is_in_list) or not after or _exits_with_last_status(script, after):
        return None
    why = f"the script goes on, and Slurm sees only the status of line {later[-1].line}."
    fix = (
        "Put `set -e` first, and the command after && on a line of its own: it ignores such lists."
    )
    return why, fix if is_in_list else ""


def _passes_status_on(script: Script, program: Call, later: list[Call]) -> bool:
    """Whether the script has a way of its own to fail after the program."""
    for before, call in itertools.pairwise([program, *later]):
        if call.name in _ENDS_THE_JOB and call.words[1:2] != ["-0"]:
            return True
        is_exit = call.name in ("exit", "return") and call.words[1:] != ["0"]
        if is_exit and (before.followed_by == "||" or not _exits_with_last_status(script, call)):
            return True
    return bool(later) and later[-1].name in _TESTS


def _exits_with_last_status(script: Script, call: Call) -> bool:
    """A variable that holds an earlier ``$?`` has the same words, so the line has to tell."""
    written = re.search(r"\b(exit|return)\s+\"?\$\?", script.lines[call.line - 1])
    return call.name in ("exit", "return") and (len(call.words) == 1 or bool(written))


def _is_set(script: Script, option: str, at: Call) -> bool:
    """Whether the shell has this option when it reaches a call."""
    letter = "|e" if option == "errexit" else ""
    setting = re.compile(rf"(?<!\S)[-+][A-Za-z]*(o {option}{letter})")
    texts = [script.lines[0]]
    for call in script.calls:
        if call is at:
            break
        if call.name == "set" and not call.trapped:
            texts.append(call.text)
    signs = [found[0][0] for text in texts for found in setting.finditer(text)]
    return signs[-1:] == ["-"]
