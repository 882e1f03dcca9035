"""Rules on how the file was typed and saved: line ends, the first line, and pasted characters."""

import difflib
import re
import unicodedata
from collections.abc import Iterator

from runjax.clusters import Profile
from runjax.findings import Finding, Severity
from runjax.jobs.check.script import Script
from runjax.jobs.check.shell import QUOTED

_SPACES = "\u00a0\u00ad\u1680\u2000-\u200f\u2028-\u202f\u205f\u2060\u3000\ufeff"
_DASHES = "\u2010-\u2015\u2212\ufe63\uff0d"
_QUOTES = "\u2018-\u201f\u2032\u2033\u00ab\u00bb\u00b4\uff02\uff07"
_PASTED = re.compile(f"[{_SPACES}{_DASHES}{_QUOTES}\uff1d\uff1a\uff0c]")
_BREAKS_A_COMMAND = re.compile(f"[{_SPACES}]|^(?:-[\\w-]*)?[{_DASHES}]")
# Persian, the scripts of India, emoji, Chinese and Japanese have these inside their own text.
_ORDINARY_TEXT = re.compile("(?<=[^\x00-\x7f])[\u200c\u200d\u3000](?=[^\x00-\x7f])")
_FOLDERS = ("/bin", "/usr/bin", "/usr/local/bin")
_INTERPRETERS = ("bash", "sh", "dash", "ash", "rbash", "zsh", "ksh", "csh", "tcsh", "fish", "env")


def pasted_character(text: str) -> str:
    """The name of the first character that only looks like a space, a quote or a hyphen."""
    found = _PASTED.search(_ORDINARY_TEXT.sub("", text))
    return f"{unicodedata.name(found[0]).lower()} (U+{ord(found[0]):04X})" if found else ""


def encoding(data: bytes, script: Script) -> Iterator[Finding]:
    ending = data.find(b"\r\n") if b"\n" in data else data.find(b"\r")
    if ending >= 0:
        why, fix = "The file has Windows line ends, which sbatch refuses.", ""
        if b"\n" not in data:
            why, fix = "The file has old Mac line ends.", r"Run `sed -i 's/\r/\n/g' job.sh`."
        line = min(data.count(b"\n", 0, ending) + 1, len(script.lines))
        yield script.finding("script-crlf", "error", line, why, fix)
    if not script.lines[0].startswith("#!"):
        why = "sbatch refuses a script that does not start with #!"
        yield script.finding("script-shebang", "error", 1, why)
    elif not data.startswith(b"#!"):
        why = "The file starts with an invisible byte order mark, so sbatch refuses it."
        yield script.finding("script-shebang", "error", 1, why)


def interpreter(script: Script, profile: Profile) -> Iterator[Finding]:
    """sbatch accepts any first line that starts with #!, and the job then fails."""
    first = script.lines[0]
    if not first.startswith("#!"):
        return
    path, _, argument = first[2:].strip(" \t").replace("\t", " ").partition(" ")
    folder, _, name = path.rpartition("/")
    argument = argument.strip(" ")
    if name == "env" and not argument.startswith("-"):
        name = argument  # Linux passes the rest of the line as one word
    severity: Severity = "error"
    if character := pasted_character(first):
        why = f"The first line holds a {character}."
    elif not path.startswith("/") or not name:
        why = "The first line does not give the full path of a shell."
    elif " " in name or argument.startswith("#") or (argument[:1] == "-" and " #" in argument):
        why = "The first line can hold only a program and one argument, and no comment."
    elif _is_misspelt(name, _INTERPRETERS):
        why = f"There is no shell called {name}."
    elif not folder or (_is_misspelt(folder, _FOLDERS) and not folder.endswith("/local/bin")):
        why, severity = f"There is probably no {path}.", "warning"
    else:
        return
    yield script.finding("script-shebang", severity, 1, why)


def pasted_commands(script: Script, profile: Profile) -> Iterator[Finding]:
    for command in script.shell.commands:
        is_message = command.words[0] in ("echo", "printf")
        for word in () if is_message else command.words:
            bare = _ORDINARY_TEXT.sub("", re.sub(QUOTED, "_", word, flags=re.S))
            breaks = _BREAKS_A_COMMAND.search(bare)
            found = breaks or re.search(f"[{_QUOTES}]", bare)
            if found:
                why = f"The shell reads the {pasted_character(found[0])} as part of a word."
                severity: Severity = "error" if breaks else "warning"
                yield script.finding("script-characters", severity, command.line, why)
                break


def _is_misspelt(word: str, right: tuple[str, ...]) -> bool:
    return word not in right and bool(difflib.get_close_matches(word.lower(), right, cutoff=0.72))
