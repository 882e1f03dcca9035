"""Enough of a shell's grammar to find a script's commands. Nothing is expanded or run."""

import re
from dataclasses import dataclass, field


def _in_parentheses(depth: int) -> str:
    inner = f"|{_in_parentheses(depth - 1)}" if depth else ""
    return rf"\((?:[^()]{inner})*+\)"


_GROUP = _in_parentheses(4)
QUOTED = r"""'[^']*+'|"(?:[^"\\]|\\.)*+"|\\."""
# Only a plain space or a tab separates words. A no-break space is part of a word.
WORD = rf"""(?:{QUOTED}|`[^`]*+`|\$\{{[^}}\n]{{0,300}}+\}}|\$\[[^]\n]{{0,300}}+\]
    |[$=<>]{_GROUP}|[^ \t\n;|&()<>])++"""
_TOKEN = re.compile(
    rf"""(?P<skip>[ \t]+|\\\n|\#[^\n]*|(?=\(\(){_GROUP})
      | (?P<here><<-?[ \t]*['"\\]?(?P<mark>[A-Za-z_][\w.-]*)['"]?)
      | (?P<redirect>(?:\d?|&)(?:<<<|>>|[<>](?!\())[&|]?)
      | (?P<end>&&|\|\||\|&|[\n;|&()])
      | (?P<word>{WORD})""",
    re.X | re.S,
)
_FUNCTION = re.compile(r"function[ \t]+([\w:.-]+)(?:[ \t]*\(\))?|([\w:.-]{1,99})[ \t]*\([ \t]*\)")
_LONGEST_GROUP = 200  # commands before one | or &, so that deep nesting stays quick to read
_LOOPS = ("while", "until", "for", "select")
_OPENS = ("if", "case", "{", *_LOOPS)
_CLOSES = ("fi", "done", "esac", "}")
_JOINS = ("&&", "||", "|", "|&")


@dataclass
class Command:
    line: int
    words: list[str] = field(default_factory=list)
    """As they are written, with their quotes."""
    output: str = ""
    """The file that it overwrites with ``>``."""
    function: str = ""
    """The one whose body it is in."""
    guarded: bool = False
    """It may not run, or its failure is provided for."""
    looped: bool = False
    background: bool = False
    piped: bool = False
    """Its output goes to another command."""
    followed_by: str = ""
    """The ``&&``, ``||`` or ``|`` that joins it, or the group that it ends, to the next."""
    tested: bool = False
    """It is the condition of an ``if`` or a loop."""


@dataclass
class Shell:
    commands: list[Command] = field(default_factory=list)
    text_lines: set[int] = field(default_factory=set)
    """Those inside a quoted string or a here-document."""
    skipped: list[str] = field(default_factory=list)
    """The parts that were not understood."""


def read_shell(text: str) -> Shell:
    """
    >>> [c.words for c in read_shell("A=1 srun 'my app' >log && echo ok # done").commands]
    [['A=1', 'srun', "'my app'"], ['echo', 'ok']]
    """
    return _Reader(text + "\n").read()


@dataclass
class _Block:
    """The whole script, or a compound command that is still open, such as a loop."""

    opener: str
    function: str = ""
    guarded: bool = False
    looped: bool = False
    list_start: int = 0
    """The first of the commands that a ``&`` would now send to the background."""
    stage_start: int = 0
    """The first of those whose output a ``|`` would now take."""
    in_condition: bool = False


class _Reader:
    def __init__(self, text: str) -> None:
        self.text, self.position, self.line = text, 0, 1
        self.shell, self.command = Shell(), Command(1)
        self.blocks = [_Block("")]
        self.operator = ""  # the last one, until the next command starts
        self.redirect = ""  # one that still waits for its file
        self.function = ""  # one that still waits for its body
        self.marks: list[str] = []  # the ends of the here-documents that follow this line

    def read(self) -> Shell:
        while True:
            if not self.command.words and (header := _FUNCTION.match(self.text, self.position)):
                self.function, self.position = header[1] or header[2], header.end()
            token = _TOKEN.match(self.text, self.position)
            if not token:
                if self.position < len(self.text):
                    self.shell.skipped.append(
                        f"line {self.line} and all after it: check its syntax"
                    )
                return self.shell
            self.position, first = token.end(), self.line
            self.line += token[0].count("\n")
            if token["word"]:
                self.shell.text_lines.update(range(first + 1, self.line + 1))
                self._word(token[0], first)
            elif token["here"]:
                self.marks.append(token["mark"])
            elif token["redirect"]:
                self.redirect = token[0]
            elif token["end"]:
                self._end(token[0])

    def _word(self, word: str, line: int) -> None:
        command = self.command
        if self.redirect:
            if self.redirect in (">", "1>", "&>"):
                command.output = word
            self.redirect = ""
        elif command.words:
            command.words.append(word)
        elif word in _OPENS:
            self._open(word)
            if word in ("for", "select", "case"):  # what follows is no command of its own
                command.words.append(word)
        elif word in _CLOSES:
            self._close()
        elif word in ("then", "else", "elif", "do"):
            self.blocks[-1].in_condition = word == "elif"
        elif word != "!":
            command.words.append(word)
            command.line = line

    def _open(self, opener: str) -> None:
        outer, start = self.blocks[-1], len(self.shell.commands)
        guarded = outer.guarded or opener not in "{(" or self.operator in ("&&", "||")
        looped = outer.looped or opener in _LOOPS
        function = self.function or outer.function
        tests = outer.in_condition or opener in ("if", "while", "until")
        self.blocks.append(_Block(opener, function, guarded, looped, start, start, tests))
        self.function = self.operator = ""

    def _close(self) -> None:
        if len(self.blocks) > 1:
            self.blocks.pop()

    def _end(self, operator: str) -> None:
        block, command, commands = self.blocks[-1], self.command, self.shell.commands
        continues = self.operator in _JOINS and not command.words
        is_pattern = operator == ")" and block.opener == "case"
        if command.words and not is_pattern and command.words[0] not in _OPENS:
            command.function, command.looped = block.function, block.looped
            command.guarded = block.guarded or self.operator in ("&&", "||") or operator == "||"
            command.tested = block.in_condition
            commands.append(command)
        if operator in _JOINS and len(commands) > block.stage_start:
            commands[-1].followed_by = operator
        self.command, self.redirect = Command(self.line), ""

        if operator == "\n":
            self._skip_here_documents()
            if continues:
                return
        if operator == "(":
            self._open(operator)
            return
        self.operator = operator
        if operator == ")" and block.opener == "(":
            self._close()
            return
        if operator in ("|", "|&"):
            for piped in self._group(block.stage_start):
                piped.piped = True
        elif operator == "&":
            for started in self._group(block.list_start):
                started.background = True
        block.stage_start = len(commands)
        if operator in "\n;&":
            block.list_start = len(commands)

    def _group(self, start: int) -> list[Command]:
        commands = self.shell.commands
        if len(commands) - start > _LONGEST_GROUP:
            part = f"how a group of over {_LONGEST_GROUP} commands ends, on line {self.line}"
            self.shell.skipped.append(part)
        return commands[max(start, len(commands) - _LONGEST_GROUP) :]

    def _skip_here_documents(self) -> None:
        first = self.line
        while self.marks and self.position < len(self.text):
            end = self.text.index("\n", self.position) + 1
            self.shell.text_lines.add(self.line)
            if self.text[self.position : end].strip() == self.marks[0]:
                self.marks.pop(0)
            self.position, self.line = end, self.line + 1
        if self.marks:
            self.shell.skipped.append(f"line {first} and all after it: no {self.marks[0]} ends it")
