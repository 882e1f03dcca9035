"""Rules on how a script's #SBATCH lines are written."""

import difflib
import re
from collections.abc import Iterator

from runjax.clusters import Profile
from runjax.faults.catalogue import faults
from runjax.findings import Finding, Severity
from runjax.jobs.check.saving import pasted_character
from runjax.jobs.check.script import Script
from runjax.slurm.options import FROM_PLUGINS, PLACEHOLDER, VARIABLE, Misread, Option
from runjax.slurm.request import Request
from runjax.slurm.values import MAIL_TYPES

_LEAST_MEMORY_MB = 128  # importing JAX and making one array already takes about 200 MB
_KINDS = {"account": "slurm-account", "partition": "slurm-partition", "gres": "slurm-gres"}
_FREE_TEXT = ("job-name", "comment", "export", "mail-user", "extra")
_NAMES = ("account", "partition", "qos", "reservation", "constraint", "nodelist", "exclude", "gres")
_LOOKS_LIKE_A_DIRECTIVE = re.compile(r"\s*#([A-Za-z]{5,7})\s+--?\w")


def ignored(script: Script, profile: Profile) -> Iterator[Finding]:
    """Lines that Slurm takes for comments, with no message."""
    for number, line in enumerate(script.lines, 1):
        found = _LOOKS_LIKE_A_DIRECTIVE.match(line)
        if not found or number in script.shell.text_lines:
            continue
        if number > script.header_end and line.startswith("#SBATCH"):
            first = script.header_end
            why = f"Slurm ignores this line: it stops at the first command, line {first}."
            yield script.finding(
                "slurm-directive", "error", number, why, "Move it above that command."
            )
        elif not line.startswith("#SBATCH") and _resembles(found[1].upper(), "SBATCH"):
            why, fix = "Slurm ignores this line.", "Start it with exactly #SBATCH, not indented."
            yield script.finding("slurm-directive", "warning", number, why, fix)


def misspelt(script: Script, profile: Profile) -> Iterator[Finding]:
    # After an option that is not known, a stray word may be its value.
    told = {item.line for item in script.misread if isinstance(item, Misread)}
    for item in script.misread:
        line = script.lines[item.line - 1]
        severity: Severity = "error"
        if isinstance(item, Misread):
            why, fix = item.why, item.fix
            severity = "error" if item.certain else "warning"
        elif item.line in told or VARIABLE.search(line):
            continue
        else:
            told.add(item.line)
            why = f"sbatch refuses the word {item.text!r}, which belongs to no option."
            fix = "Put no spaces around =, quote a value with spaces, and start a comment with #."
            # In a line from a manual, the reader is meant to replace or drop such marks.
            if PLACEHOLDER.search(line) or re.fullmatch(r"\.\.\.|\(\d+\)!?", item.text):
                severity = "warning"
        if character := pasted_character("#".join(line.split("#")[:2])):
            why, fix = f"sbatch refuses this line, which holds a {character}.", _retype()
            severity = "error"
        yield script.finding("slurm-directive", severity, item.line, why, fix)


def values(script: Script, profile: Profile) -> Iterator[Finding]:
    invalid = dict(Request(script.options).invalid)
    for option in script.options:
        if problem := _problem(option, invalid.get(option), profile):
            kind = _KINDS.get(option.name, "slurm-directive")
            severity, why, fix = problem
            yield script.finding(kind, severity, option.line, why, fix)


def memory(script: Script, profile: Profile) -> Iterator[Finding]:
    """A number without a unit counts megabytes, where people mean gigabytes."""
    request = script.request
    option = request.first("mem", "mem-per-cpu", "mem-per-gpu")
    total = request.share(request.node_counts(1)[0]).memory_mb
    if not option or not total:
        return
    is_bare = option.value.isdecimal()
    fix = f"Add a unit: {option.value}G for gigabytes." if is_bare else "Ask for more."
    if total < _LEAST_MEMORY_MB and script.launches:
        why = f"The job asks for {total} MB, which is too little to start JAX."
        severity: Severity = "error" if _starts_jax(script) else "warning"
        yield script.finding("job-memory-too-small", severity, option.line, why, fix)
    elif is_bare and int(option.value) < 500:
        why = f"Without a unit, --{option.name}={option.value} means {option.value} MB."
        yield script.finding("job-memory-too-small", "warning", option.line, why, fix)


def _starts_jax(script: Script) -> bool:
    return any(each.program.uses_jax for each in script.launches) or bool(script.mentions("JAX_"))


def _problem(
    option: Option, expected: str | None, profile: Profile
) -> tuple[Severity, str, str] | None:
    """``expected`` is what sbatch wants, if it refuses the value."""
    name, value = f"--{option.name}", option.value
    if option.name == "wrap":
        return None
    if VARIABLE.search(value):
        why = f"No shell reads an #SBATCH line, so {name} gets this text unchanged."
        fix = f"Write the value itself, or give {name} on sbatch's command line."
        # An odd name for a job or its log does no harm, but one for a folder does.
        is_log = option.name in ("output", "error") and "/" not in value
        return "warning" if is_log or option.name in _FREE_TEXT else "error", why, fix
    if PLACEHOLDER.search(value) and option.name not in _FREE_TEXT:
        why = f"The value of {name} looks like a placeholder that was not filled in."
        return "warning", why, "Replace it with your own value."
    if (character := pasted_character(value)) and option.name != "comment":
        why = f"A {character} is part of the value of {name}."
        return "error" if expected or option.name in _NAMES else "warning", why, _retype()
    if expected:
        return "error", f"sbatch refuses {value!r} for {name}.", f"Give {expected}."
    if option.name == "gres":
        for resource in (entry.partition(":")[0] for entry in value.split(",")):
            if resource != "gpu" and sorted(resource.lower().rstrip("s")) == list("gpu"):
                return "error", f"Slurm has no resource called {resource}.", "Write gpu."
    if option.name == "mail-type":
        for event in value.split(","):
            if event and event.upper() not in MAIL_TYPES:
                return "warning", f"Slurm ignores {event} in {name}.", "Write END, FAIL or ALL."
    is_described = profile.slurm.partitions and profile.software.container_runtime != "edf"
    if option.name in FROM_PLUGINS and is_described:
        why = f"{name} comes from a plugin, which {profile.name} may not have."
        return "warning", why, "Remove it, unless `sbatch --help` lists it."
    return None


def _retype() -> str:
    return faults()["script-characters"].fix


def _resembles(word: str, other: str) -> bool:
    return difflib.SequenceMatcher(None, word, other).ratio() > 0.8
