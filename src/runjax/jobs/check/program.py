"""What a job's Python program does about processes and GPUs, as far as its own file shows."""

import ast
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from runjax.text import read_text

Start = Literal["bare", "with tasks", "own", "never", "other", "unknown"]
"""
bare: it always calls jax.distributed.initialize(), and leaves everything to Slurm.
with tasks: it does so if the job has several tasks, as the guides' examples do.
own: it sees to the processes or their GPUs itself.
never: it uses JAX, and nothing in the file mentions initialize.
other: it uses another framework.
"""

FRACTIONS = ("XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION")
"""The new and the old name of one setting."""


class Program(NamedTuple):
    start: Start = "unknown"
    uses_jax: bool = False
    limits_gpu_memory: bool = False
    fractions: tuple[str, ...] = ()
    """The names of the memory fraction that it sets."""


def read_program(path: Path) -> Program:
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises for some names)
        return Program()
    try:
        source = read_text(path)
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (ValueError, SyntaxError, RecursionError, MemoryError):
        return Program()
    imported = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            imported.add((node.module or "").partition(".")[0])
    if "jax" not in imported:
        return Program("other" if imported & {"torch", "tensorflow", "mpi4py"} else "unknown")
    limits = bool(re.search("PREALLOCATE|MEM_FRACTION|CLIENT_ALLOCATOR|VISIBLE_DEVICES", source))
    setting = r"""(?m)^[^#\n]*{0}["'](\] *=[^=]|, *["'][\d.])"""
    fractions = tuple(name for name in FRACTIONS if re.search(setting.format(name), source))
    start = "own" if "mpi4py" in imported else _start(source, tree)
    return Program(start, uses_jax=True, limits_gpu_memory=limits, fractions=fractions)


def _start(source: str, tree: ast.Module) -> Start:
    if re.search(r"LOCAL_DEVICE_IDS|SLURM_LOCALID", source, re.I):
        return "own"
    for call, with_tasks in _calls(tree.body, tree, with_tasks=False, depth=2):
        if ast.unparse(call.func).endswith("distributed.initialize"):
            given = {keyword.arg for keyword in call.keywords} - {"initialization_timeout"}
            if call.args or given:
                return "own"
            return "with tasks" if with_tasks else "bare"
    if re.search(r"SLURM_(?!ARRAY_|JOB_ID|TMPDIR|CPUS)", source):
        return "own"
    return "unknown" if "initialize" in source else "never"


def _calls(
    body: list[ast.stmt], module: ast.Module, *, with_tasks: bool, depth: int
) -> Iterator[tuple[ast.Call, bool]]:
    """Those that are sure to run, each with whether that needs several tasks.

    Calls to the file's own functions are followed.
    """
    functions = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}
    for node in body:
        if isinstance(node, ast.If):
            test = ast.unparse(node.test)
            if test == "__name__ == '__main__'":
                yield from _calls(node.body, module, with_tasks=with_tasks, depth=depth)
            elif re.search(r"SLURM_NTASKS.* > 1\b", test) and " and " not in test:
                yield from _calls(node.body, module, with_tasks=True, depth=depth)
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            yield node.value, with_tasks
            if depth and (function := functions.pop(ast.unparse(node.value.func), None)):
                yield from _calls(function.body, module, with_tasks=with_tasks, depth=depth - 1)
