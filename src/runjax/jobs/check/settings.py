"""Rules on variables whose values JAX refuses, or does not read as they were meant."""

import difflib
from collections.abc import Iterator, Mapping

from runjax.clusters import Profile
from runjax.findings import Finding, Severity
from runjax.jobs.check.program import FRACTIONS
from runjax.jobs.check.script import Script

NO_PREALLOCATION = ("false", "False", "0")

# As in jaxlib/xla_client.py and jax/_src/config.py of JAX 0.12.1.
_ALLOCATORS = ("default", "platform", "bfc", "cuda_async", "vmm", "address")
_TRUTHS = ("y", "yes", "t", "true", "on", "1", "n", "no", "f", "false", "off", "0")
_SWITCHES = (
    "JAX_ENABLE_X64",
    "JAX_DEBUG_NANS",
    "JAX_DEBUG_INFS",
    "JAX_DISABLE_JIT",
    "JAX_LOG_COMPILES",
    "JAX_ENABLE_COMPILATION_CACHE",
)
_PLATFORMS = ("cpu", "cuda", "rocm", "tpu")

_Problem = tuple[Severity, str, str]
"""How sure it is, why, and the fix."""


def both_fractions(script: Script, profile: Profile) -> Iterator[Finding]:
    for call, _, program in script.launches:
        given = {name: call.variables[name] for name in FRACTIONS if call.variables.get(name)}
        if given and {*given, *program.fractions} == {*FRACTIONS} and program.start != "other":
            is_sure = len(given) == 2 and "$" not in "".join(given.values())
            why = f"JAX cannot start the GPU while {' and '.join(FRACTIONS)} are both set."
            if len(given) == 1:
                why += " The program's own file has the other name."
            line = max(script.mentions(rf"\b{name}=") for name in given) or call.line
            severity: Severity = "error" if is_sure else "warning"
            yield script.finding("memory-fraction-twice", severity, line, why)
            return


def values(script: Script, profile: Profile) -> Iterator[Finding]:
    for call, _, program in script.launches:
        known = {name: text for name, text in call.variables.items() if "$" not in text}
        for name in known if program.start != "other" else ():
            if problem := _problem(name, known):
                severity, why, fix = problem
                line = script.mentions(rf"\b{name}=") or call.line
                yield script.finding("jax-setting-invalid", severity, line, why, fix)


def _problem(name: str, variables: Mapping[str, str]) -> _Problem | None:
    value = variables[name]
    refused = f"JAX refuses {value!r} for {name}."
    if name in _SWITCHES and value.lower() not in _TRUTHS:
        return "error", refused, "Write 1 or 0."
    if name == "XLA_PYTHON_CLIENT_ALLOCATOR" and value.lower() not in _ALLOCATORS:
        return "error", refused, f"Remove it, or write one of {', '.join(_ALLOCATORS)}."
    if not value:
        return None
    if name in FRACTIONS:
        return _fraction(name, value, unified="TF_FORCE_UNIFIED_MEMORY" in variables)
    if name in ("JAX_PLATFORMS", "JAX_PLATFORM_NAME"):
        return _platforms(name, variables)
    if name == "XLA_FLAGS" and value.lstrip().startswith("xla_"):
        return "error", f"XLA takes {value!r} for the name of a file.", "Start each flag with --."
    is_meant_off = value.lower() in ("false", "no", "off", "f", "n")
    if name == "XLA_PYTHON_CLIENT_PREALLOCATE" and is_meant_off and value not in NO_PREALLOCATION:
        return "warning", f"JAX reads {value!r} as true for {name}.", "Write false."
    return None


def _fraction(name: str, value: str, *, unified: bool) -> _Problem | None:
    fix = "Write a fraction of the GPU's memory, such as 0.9."
    try:
        number = float(value)
    except ValueError:
        return "error", f"JAX refuses {value!r} for {name}.", fix
    if number > 1 and not unified:
        return "warning", f"{name} is {value}, which is more than the whole GPU.", fix
    return None


def _platforms(name: str, variables: Mapping[str, str]) -> _Problem | None:
    """Plugins add platforms of their own, so only a near miss of a usual name counts."""
    value, started = variables[name], variables.get("JAX_PLATFORMS")
    for word in value.split(",") if name == "JAX_PLATFORMS" else [value]:
        if word == "gpu" and name == "JAX_PLATFORMS":
            why = f"With gpu in {name}, JAX needs the plugins of several vendors at once."
            return "error", why, "Write cuda,cpu for NVIDIA's GPUs, or rocm,cpu for AMD's."
        plain = word.lower().replace("gpu", "cuda").split(",")[0].strip()
        close = difflib.get_close_matches(plain, _PLATFORMS, n=1, cutoff=0.75)
        if close and word not in (*_PLATFORMS, "gpu"):
            return "error", f"JAX has no platform {word!r}.", f"Write {close[0]}, with no spaces."
    if name == "JAX_PLATFORM_NAME" and started:
        wanted = {"gpu", "cuda", "rocm"} if value == "gpu" else {value}
        if wanted.isdisjoint(started.split(",")) and "gpu" not in started:
            why = f"{name} is {value}, but JAX_PLATFORMS={started} does not start that platform."
            return "error", why, "For the CPU, set both: JAX_PLATFORMS=cpu JAX_PLATFORM_NAME=cpu."
    return None
