"""What a script really starts, behind srun, timeout, uv run, containers and its own functions."""

import itertools
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from runjax.jobs.check.shell import Command, read_shell
from runjax.jobs.check.words import EARLY_RANK, LONGEST, PLAIN_DOLLAR, expand, unquote
from runjax.slurm.options import SRUN, Option, Word

PYTHON = re.compile(r"i?python[\d.]*|.+\.py")
RANKS = ("SLURM_PROCID", "SLURM_LOCALID", "SLURM_NODEID")

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?)=(.*)", re.S)
_DECLARES = ("export", "local", "declare", "readonly", "typeset")
_SHELLS = ("bash", "sh", "zsh")
# Programs that start the command which follows their own options.
_WRAPPER = re.compile(
    r"(?:timeout|env|time|nice|ionice|nohup|setsid|stdbuf|unbuffer|exec|command|taskset|numactl"
    r"|strace|nsys|ncu|xvfb-run|shifter|mpirun|mpiexec|xargs|parallel) "
    r"|(?:uv|poetry|pixi|pipenv|pdm|hatch|conda|mamba|micromamba) (?:-\S+ )*run "
    r"|(?:apptainer|singularity)(?:_wrapper)? (?:-\S+ )*(?:exec|run) "
)
# A wrapper's options are not known, so they are taken to end at the first of these.
_PROGRAM = re.compile(
    rf"{PYTHON.pattern}|pip[\d.]*|srun|bash|sh|zsh|wget|curl|git|hf|huggingface-cli|echo"
)
# Limits far beyond a real job script, so that any file is read quickly.
_DEEPEST, _MOST_COMMANDS, _MOST_WORDS, _MOST_VARIABLES = 5, 3000, 200, 300


@dataclass(frozen=True)
class Call:
    """One program, and the circumstances in which it starts."""

    line: int = 0
    words: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    step: list[Option] | None = None
    """The options of its srun, if it has one."""
    wrappers: dict[str, list[str]] = field(default_factory=dict)
    """Each program in front of it, with that one's own arguments."""
    output: str = ""
    guarded: bool = False
    looped: bool = False
    background: bool = False
    piped: bool = False
    followed_by: str = ""
    tested: bool = False
    trapped: bool = False
    """It runs only when a signal comes, or the script ends."""

    @property
    def name(self) -> str:
        return _name(self.words[0]) if self.words else ""

    @property
    def text(self) -> str:
        return " ".join([self.name, *self.words[1:]])[:500]


class Walk(NamedTuple):
    calls: list[Call]
    """In the order in which they would start."""
    skipped: list[str]
    """The parts that were too large to follow."""


def find_calls(commands: list[Command]) -> Walk:
    """Raises ``ValueError`` if there are too many."""
    walker = _Walker()
    walker.walk(commands, Call(), dict.fromkeys(RANKS, EARLY_RANK), depth=0)
    return Walk(walker.calls, walker.skipped)


class _Walker:
    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.functions: dict[str, list[Command]] = defaultdict(list)
        self.skipped: list[str] = []
        self.seen = 0

    def walk(
        self, commands: Iterable[Command], outer: Call, variables: dict[str, str], depth: int
    ) -> None:
        if depth > _DEEPEST:
            self.skipped.append(f"functions and shells that are nested over {_DEEPEST} deep")
            return
        for command in commands:
            self.seen += 1
            if self.seen > _MOST_COMMANDS:
                raise ValueError(f"runs more than the limit of {_MOST_COMMANDS:,} commands")
            if command.function:
                self.functions[command.function].append(replace(command, function=""))
                continue
            call = replace(
                outer,
                line=outer.line or command.line,
                output=unquote(command.output, variables) or outer.output,
                guarded=outer.guarded or command.guarded,
                looped=outer.looped or command.looped,
                background=outer.background or command.background,
                piped=outer.piped or command.piped,
                followed_by=command.followed_by or outer.followed_by,
                tested=outer.tested or command.tested,
            )
            self._command(command.words, call, variables, depth)
            if len(variables) > _MOST_VARIABLES:
                self.skipped.append(f"the values of variables after the first {_MOST_VARIABLES}")

    def _command(self, raw: list[str], call: Call, variables: dict[str, str], depth: int) -> None:
        declares = raw[0] in _DECLARES
        start = next((i for i, word in enumerate(raw) if not _ASSIGNMENT.match(word)), len(raw))
        if declares or start == len(raw):
            _assign(raw, variables, certain=not call.guarded)
            return
        own = dict(variables)
        _assign(raw[:start], own, certain=True)
        words = [word for written in raw[start:] for word in expand(written, variables)]
        if len(words) > _MOST_WORDS or any(len(word) >= LONGEST for word in (*raw, *words)):
            self.skipped.append(f"the end of the very long command on line {call.line}")
        call = self._unwrap(replace(call, words=words[:_MOST_WORDS], variables=own))
        arguments = call.words[1:]

        if call.name in self.functions:
            inner = variables if call.variables == variables else call.variables
            inner.update({"@": shlex.join(arguments), **_numbered(arguments)})
            self.walk(list(self.functions[call.name]), replace(call, line=0), inner, depth + 1)
        elif call.name in _SHELLS and (code := _after_option_c(arguments)):
            self._walk_text(code, call, call.variables, depth)
        elif call.name == "eval" and not "".join(arguments).startswith(("$(", "`")):
            self._walk_text(" ".join(arguments), call, variables, depth)
        elif call.words or call.wrappers:
            self.calls.append(call)
            if call.name == "trap" and arguments:
                later = replace(call, trapped=True, guarded=True)
                self._walk_text(arguments[0], later, dict(variables), depth)
            elif call.name == "unset":
                for name in arguments:
                    variables.pop(name, None)

    def _walk_text(self, code: str, call: Call, variables: dict[str, str], depth: int) -> None:
        shell = read_shell(code.replace(PLAIN_DOLLAR, "$"))
        if shell.skipped:
            self.skipped.append(f"some of the quoted commands on line {call.line}")
        self.walk(shell.commands, call, variables, depth + 1)

    def _unwrap(self, call: Call) -> Call:
        """The program at the end of a chain such as ``srun timeout 1h uv run python``."""
        while call.words:
            name, arguments = call.name, call.words[1:]
            if name == "srun":
                options, rest = SRUN.split([Word(word, call.line) for word in arguments])
                step = [option for option in options if isinstance(option, Option)]
                variables = {k: v for k, v in call.variables.items() if k not in RANKS}
                call = replace(call, words=[word.text for word in rest], variables=variables)
                call = replace(call, step=step, wrappers=call.wrappers | {name: []})
            elif wrapper := _WRAPPER.match(f"{call.text} "):
                later = range(len(wrapper[0].split()) - 1, len(arguments))
                starts = (index for index in later if self._is_program(arguments, index))
                start = next(starts, len(arguments))
                own, words = arguments[:start], arguments[start:]
                if name == "uv" and "-m" in own:
                    words = ["python", *arguments[own.index("-m") :]]
                variables = _with_settings(call.variables, own)
                call = replace(call, words=words, variables=variables)
                call = replace(call, wrappers=call.wrappers | {name: own})
            elif name.startswith("$") and any(word.endswith(".py") for word in arguments[:2]):
                return replace(call, words=["python", *arguments])  # as in: $PYTHON train.py
            else:
                break
        return call

    def _is_program(self, words: list[str], index: int) -> bool:
        name = _name(words[index])
        if index and words[index - 1] in ("-n", "--name", "--with", "--python"):
            return False  # an environment, a package or a version can be named like a program
        text = " ".join([name, *words[index + 1 : index + 5], ""])
        return bool(_PROGRAM.fullmatch(name) or _WRAPPER.match(text)) or name in self.functions


def _assign(raw: list[str], variables: dict[str, str], *, certain: bool) -> None:
    """After an assignment that may not happen, the variable is set but its value is not known."""
    for word in raw:
        found = _ASSIGNMENT.fullmatch(word) or _ASSIGNMENT.fullmatch(unquote(word, {}))
        if not found or len(variables) > _MOST_VARIABLES:
            continue
        name, appends, value = found.groups()
        if value.startswith("("):  # an array
            value = " ".join(value[1:-1].split())
        before = f"{variables.get(name, '')} " if appends else ""
        is_known = certain and "$(" not in value and "`" not in value
        variables[name] = before + unquote(value, variables) if is_known else f"${name}"


def _with_settings(variables: dict[str, str], arguments: list[str]) -> dict[str, str]:
    """What ``env NAME=value`` and ``env -u NAME`` change. Other wrappers write this alike."""
    changed = dict(variables)
    for before, word in zip(["", *arguments], arguments, strict=False):
        if found := _ASSIGNMENT.fullmatch(word):
            changed[found[1]] = found[3]
        elif before in ("-u", "--unset") or word.startswith("--unset="):
            changed.pop(word.removeprefix("--unset="), None)
    return changed


def _after_option_c(arguments: list[str]) -> str:
    pairs = itertools.pairwise(arguments)
    return next((code for option, code in pairs if re.fullmatch(r"-[a-z]*c[a-z]*", option)), "")


def _numbered(arguments: list[str]) -> dict[str, str]:
    return {str(number): word for number, word in enumerate(arguments[:9], 1)}


def _name(path: str) -> str:
    return path.rpartition("/")[2]
