"""A job script, taken apart as sbatch would: directives first, then commands."""

import functools
import re
import string
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from runjax.faults.catalogue import finding
from runjax.findings import Finding, Severity
from runjax.jobs.check.calls import PYTHON, Call, find_calls
from runjax.jobs.check.program import Program, read_program
from runjax.jobs.check.shell import Shell, read_shell
from runjax.slurm.options import SBATCH, Misread, Option, Word
from runjax.slurm.request import Request

MAX_WORDS = 1000
_LONGEST_LINE = 4000  # searching the rest of a longer one could take minutes
# Slurm's own rules: quotes and backslashes protect, and a # anywhere else starts a comment.
_QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_WORD = re.compile(rf"""\s*((?:{_QUOTED}|\\.?|[^\s#"'\\])*+)""", re.ASCII)
_BLANK = re.compile(r"<[^<>]*>|\{\{.*?\}\}")
_OTHER_LANGUAGE = re.compile(r"#!.*\b(python|perl|Rscript|julia|ruby|t?csh|fish|uv(?= run))")
_TOOLS = re.compile(r"pip|venv|virtualenv|ensurepip|torch\b.*|deepspeed\b.*|accelerate\b.*")


class Launch(NamedTuple):
    """A call that starts a Python file or package."""

    call: Call
    target: str
    program: Program


@dataclass
class Script:
    folder: Path
    lines: list[str]
    header_end: int
    """The line of the first command."""
    options: list[Option]
    misread: list[Misread | Word]
    request: Request
    """Empty for a job of several unlike parts."""
    shell: Shell
    calls: list[Call]
    skipped: list[str]
    """The parts that could not be taken apart."""
    _mentioned: dict[str, int] = field(default_factory=dict)

    def finding(
        self, kind: str, severity: Severity, line: int, summary: str, fix: str = ""
    ) -> Finding:
        """The fix is the catalogue's, unless a rule has a correction for this very line."""
        evidence = self.lines[line - 1].strip(string.whitespace)[:200]
        return finding(kind, evidence, severity=severity, summary=summary[:400], fix=fix, line=line)

    def mentions(self, pattern: str) -> int:
        """The first line on which it occurs outside comments, or 0."""
        if pattern not in self._mentioned:
            code = (pair for pair in enumerate(self.lines, 1) if pair[1].lstrip()[:1] != "#")
            found = (number for number, line in code if re.search(pattern, line))
            self._mentioned[pattern] = next(found, 0)
        return self._mentioned[pattern]

    @functools.cached_property
    def launches(self) -> list[Launch]:
        moved = self.mentions(r"\b(cd|pushd)\s+(?!\"?\$\{?SLURM_SUBMIT_DIR\}?\"?\s*($|[|;&#]))")
        moved = moved or "chdir" in self.request.options
        read_once = functools.cache(read_program)
        launches = []
        for call in self.calls:
            if call.trapped or not (target := _target(call)):
                continue
            files = [target]
            if not target.endswith(".py"):
                path = target.replace(".", "/")
                ends = (".py", "/__main__.py")
                files = [f"{root}{path}{end}" for root in ("", "src/") for end in ends]
            readable = [name for name in files if name.startswith("/") or not moved]
            programs = (read_once(self.folder / name) for name in readable)
            known = (program for program in programs if program != Program())
            launches.append(Launch(call, target, next(known, Program())))
        return launches


def read_script(text: str, folder: Path) -> Script:
    """Raises ``ValueError`` for a script that is beyond a limit."""
    whole = text.split("\n")
    lines = [line[:_LONGEST_LINE] for line in whole]
    skipped = [f"the end of line {n}" for n, line in enumerate(whole, 1) if line != lines[n - 1]]
    starts = enumerate((line.lstrip(string.whitespace)[:1] for line in lines), 1)
    header_end = next((n for n, start in starts if start not in ("", "#")), len(lines) + 1)
    items = list(_directive_words(lines[: header_end - 1]))
    if len(items) > MAX_WORDS:
        raise ValueError(f"has more than the limit of {MAX_WORDS:,} words in its #SBATCH lines")
    words = [item for item in items if isinstance(item, Word)]
    parts = [word for word in words if word.text.lower() not in ("hetjob", "packjob")]
    read = [*SBATCH.read(parts), *(item for item in items if isinstance(item, Misread))]
    options = [item for item in read if isinstance(item, Option)]
    request = Request(options if parts == words else [])
    misread = [item for item in read if not isinstance(item, Option)]
    if words and words[-1].text == "--" and words[-1] in misread:
        misread.remove(words[-1])  # it only marks the end of the options
    if language := _OTHER_LANGUAGE.match(lines[0]):
        skipped.append(f"the commands, which are for {language[1]}")
    shell = read_shell("" if language else text)
    walk = find_calls(shell.commands)
    skipped += [*shell.skipped, *walk.skipped]
    return Script(folder, lines, header_end, options, misread, request, shell, walk.calls, skipped)


def _directive_words(header: list[str]) -> Iterator[Word | Misread]:
    for number, line in enumerate(header, 1):
        if not line.startswith(("#SBATCH", "#SLURM")):
            continue
        rest = line.removeprefix("#SBATCH").removeprefix("#SLURM")
        # A blank to fill in, such as <your project>, stays one word.
        rest = _BLANK.sub(lambda blank: blank[0].replace(" ", "_"), rest)
        while found := _WORD.match(rest):
            rest, word = rest[found.end() :], _unquote(found[1])
            if rest.startswith(("'", '"')):
                why = f"sbatch refuses the line, because a {rest[0]} opens a quote that never ends."
                yield Misread(why, "Remove it, or put the whole value in double quotes.", number)
                break
            if not word:  # sbatch stops at an empty word, as it does at a comment
                break
            if "\\ " in re.sub(_QUOTED, "", found[1]):
                why = "Older releases of sbatch end a word at a space, even after a backslash."
                yield Misread(why, "Put the whole value in double quotes.", number, certain=False)
            yield Word(word, number)


def _unquote(word: str) -> str:
    def plain(found: re.Match[str]) -> str:
        inside = found[0] if found[0].startswith("\\") else found[0][1:-1]
        return re.sub(r"\\(.?)", r"\1", inside)

    return re.sub(rf"{_QUOTED}|\\.?", plain, word)


def _target(call: Call) -> str:
    """The file or package that Python is to run, unless it is a tool with its own launcher."""
    if not PYTHON.fullmatch(call.name):
        return ""
    for before, word in zip(["", *call.words], call.words, strict=False):
        if word == "-c":
            return ""
        if before == "-m":
            return "" if _TOOLS.fullmatch(word) else word
        if word.endswith(".py"):
            return word
    return ""
