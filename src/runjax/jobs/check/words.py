"""A shell's words without their quotes, and with the variables whose values the script shows."""

import re
from collections.abc import Mapping

from runjax.jobs.check.shell import WORD

# Two characters that no script holds mark what a word's text alone could not show.
PLAIN_DOLLAR = "\ue000"
"""A ``$`` that quotes or a backslash have kept the shell from expanding."""
EARLY_RANK = "\ue001"
"""A task's number, as the script's own shell has it before there are any tasks."""

LONGEST = 4000
"""Characters of a word. Variables that are built from each other can double at each step."""
_VARIABLE = r"\$(?:([A-Za-z_]\w*|[@*0-9])|\{(\w+|@)(?:\[[@*]\])?\})"
_PIECE = re.compile(rf"""'([^']*+)'|"((?:[^"\\]|\\.)*+)"|\\(.)|{_VARIABLE}""", re.S)
_IN_DOUBLE_QUOTES = re.compile(rf"""\\([$"\\`\n])|{_VARIABLE}""")
_LIST = re.compile(rf'{_VARIABLE}|"\$(@)"|"\$\{{(@|\w+(?=\[@))(?:\[@\])?\}}"')
_WORD = re.compile(WORD, re.X | re.S)


def expand(word: str, variables: Mapping[str, str]) -> list[str]:
    """The words that this one becomes. A variable that is not known stays as it is written.

    >>> expand("$RUN", {"RUN": "python a.py"}), expand('"$A/$B"', {"A": "x y"})
    (['python', 'a.py'], ['x y/$B'])
    """
    whole = _LIST.fullmatch(word)
    name = "".join(whole.groups("")) if whole else ""
    if name in variables:
        return [unquote(part, {}) for part in _WORD.findall(variables[name])]
    return [unquote(word, variables)]


def unquote(word: str, variables: Mapping[str, str]) -> str:
    def escaped(text: str) -> str:
        return "" if text == "\n" else text.replace("$", PLAIN_DOLLAR)

    def in_double_quotes(found: re.Match[str]) -> str:
        return escaped(found[1]) if found[1] else variables.get(found[2] or found[3], found[0])

    def piece(found: re.Match[str]) -> str:
        single, double, character, name, braced = found.groups()
        if double is not None:
            return _IN_DOUBLE_QUOTES.sub(in_double_quotes, double)
        if name or braced:
            return variables.get(name or braced, found[0])
        return escaped(single or character or "")

    return _PIECE.sub(piece, word[:LONGEST])[:LONGEST]
