"""``%measure``: time a line of Python in IPython or Jupyter."""

import ast
import re
from functools import partial
from typing import Any

from IPython.core.error import UsageError
from IPython.core.getipython import get_ipython
from IPython.core.magic import needs_local_scope, no_var_expand

from runjax.timing.results import Timing
from runjax.timing.timer import measure

_USAGE = "write one call, as in %measure f(x) or %measure --budget 2 state, loss = step(state, x)"
_BUDGET = re.compile(r"--budget[ =]+(\d*\.?\d+)\s+")
# An expression that is made only of these looks values up, and computes nothing.
_LOOKUPS = (ast.Name, ast.Attribute, ast.Constant, ast.Tuple, ast.List, ast.Starred, ast.Load)


@no_var_expand
@needs_local_scope
def measure_line(line: str, local_ns: dict[str, Any] | None = None) -> Timing:
    """Time a line with runjax.measure.

        %measure f(x, axis=0)
        %measure --budget 2 state, loss = step(state, batch)

    A name on the left that is also an argument is carried from each call to the next. Nothing is
    assigned: your variables keep their values.
    """
    line, budget = line.strip(), None
    if option := _BUDGET.match(line):
        line, budget = line[option.end() :], float(option[1])
    target, expression = _parse(line)
    shell = get_ipython()
    assert shell is not None
    namespace = {**shell.user_ns, **(local_ns or {})}

    def evaluate(node: ast.expr) -> Any:
        return eval(ast.unparse(node), namespace)

    if isinstance(expression, ast.Call) and _is_plain_call(expression):
        # Handing over the function itself lets measure see its program, and what it donates.
        names = list(map(ast.unparse, expression.args))
        fn = evaluate(expression.func)
        args = evaluate(ast.Tuple(expression.args))
        keywords = {k.arg: evaluate(k.value) for k in expression.keywords if k.arg}
        if keywords:
            fn = partial(fn, **keywords)
    else:
        used = [node.id for node in ast.walk(expression) if isinstance(node, ast.Name)]
        parameters = [name for name in dict.fromkeys(used) if name in namespace]
        names = list(parameters)
        fn = eval(f"lambda {', '.join(parameters)}: ({ast.unparse(expression)})", namespace)
        args = [namespace[name] for name in parameters]
    return measure(fn, *args, carry=_carry(target, names), budget=budget)


def _parse(line: str) -> tuple[ast.expr | None, ast.expr]:
    """The target of the assignment, if there is one, and the expression to time."""
    if not line.startswith("--"):
        match ast.parse(line).body:
            case [ast.Expr(value)]:
                return None, value
            case [ast.Assign([target], value)]:
                return target, value
    raise UsageError(_USAGE)


def _is_plain_call(call: ast.Call) -> bool:
    """Whether all the work is in the call itself, unlike ``f(g(x))`` or ``f(x).sum()``."""
    if any(isinstance(arg, ast.Starred) for arg in call.args[:-1]):
        return False  # the positions of the later arguments are unknown
    if any(keyword.arg is None for keyword in call.keywords):
        return False
    parts = [call.func, *call.args, *(keyword.value for keyword in call.keywords)]
    return all(_is_lookup(part) for part in parts)


def _is_lookup(part: ast.expr) -> bool:
    match part:
        case ast.UnaryOp(operand=ast.Constant()):  # a negative number
            return True
    return all(isinstance(node, _LOOKUPS) for node in ast.walk(part))


def _carry(target: ast.expr | None, names: list[str]) -> int | dict[int, int] | None:
    """The ``carry`` that gives whatever is assigned to the argument that is written the same."""
    if isinstance(target, ast.Tuple):
        assigned = map(ast.unparse, target.elts)
        return {names.index(n): item for item, n in enumerate(assigned) if n in names} or None
    return names.index(name) if target and (name := ast.unparse(target)) in names else None
