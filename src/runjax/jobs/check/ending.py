"""Rules on how a job ends: too early, or without its warning signal."""

import re
from collections.abc import Iterator

from runjax.clusters import Profile
from runjax.findings import Finding
from runjax.jobs.check.script import Script
from runjax.slurm.values import signal_name

_BRIEF = re.compile(
    r"(echo|printf|date|exit|disown|jobs|ps|cat|ls|cp|mv|rm|mkdir|touch|cd|pwd|hostname|tee"
    r"|set|unset|deactivate|module|conda deactivate)( .*)?|sleep [\d.]{1,2}s?|nvidia-smi",
    re.S,
)


def background(script: Script, profile: Profile) -> Iterator[Finding]:
    """Looks backwards from the script's end, until something there takes time."""
    if any(call.trapped and call.name == "wait" for call in script.calls):
        return
    launched = {id(launch.call) for launch in script.launches}
    for call in reversed(script.calls):
        is_work = id(call) in launched or call.wrappers or "/" in "".join(call.words[:1])
        if call.trapped:
            continue
        if call.background and is_work and "nvidia-smi" not in call.text:
            why = "Nothing waits for this command, so the job ends as soon as it has started."
            yield script.finding("job-ends-early", "error", call.line, why)
            return
        if not call.background and not _BRIEF.fullmatch(call.text):
            return


def warning_signal(script: Script, profile: Profile) -> Iterator[Finding]:
    option, signal = script.request.options.get("signal"), script.request.signal
    calls = [call for call in script.calls if not call.trapped]
    work = [launch.call for launch in script.launches] or [c for c in calls if c.step is not None]
    if not option or not signal or not work:
        return
    traps = [call for call in calls if call.name == "trap"]
    is_trapped = any(signal.name in map(signal_name, trap.words[2:]) for trap in traps)
    if not signal.to_shell:
        if script.mentions(r"\b(srun|mpirun|mpiexec|ibrun)\b"):
            return
        why = "Without B:, the signal goes only to what srun starts, and the script has no srun."
    elif any("exec" in call.wrappers for call in work):
        return  # the program has taken the shell's place
    elif not is_trapped:
        why = f"The signal goes only to the shell, which has no trap for {signal.name}, and exits."
    elif not any(call.background for call in work):
        why = "The shell runs its trap only after the program has ended, which is too late."
        fix = "End the program's line with &, and put `wait` after it."
        yield script.finding("job-signal-lost", "warning", work[-1].line, why, fix)
        return
    else:
        return
    yield script.finding("job-signal-lost", "warning", option.line, why)
