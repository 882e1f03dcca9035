"""Judging a Python and its surroundings. Checks are pure, so any machine can be described."""

import dataclasses

from runjax.clusters.platforms import require_platform
from runjax.doctor import advice, devices, jobs, packages
from runjax.faults.catalogue import finding
from runjax.faults.matcher import EXCEPTION, SEVERITIES, explain
from runjax.findings import Finding
from runjax.machine.python import Python
from runjax.machine.surroundings import Surroundings

# Causes come before their consequences.
_CHECKS = (*packages.CHECKS, *devices.CHECKS, *jobs.CHECKS)


def examine(python: Python, around: Surroundings) -> list[Finding]:
    """Everything that is wrong, likeliest cause first, and each kind once."""
    findings = [found for check in _CHECKS for found in check(python, around)]
    unused = python.platform == "cpu" and (around.nvidia or around.tpu) and not around.amd
    on_purpose = any(found.kind in ("platform-forced", "windows-no-cuda") for found in findings)
    explained = any(found.severity == "error" for found in findings)
    if python.failure or (unused and not on_purpose):
        if not explained:
            findings = _unexplained_failure(python) + findings
    elif python.platform == "gpu":
        findings += _errors_in_output(python)
    first: dict[str, Finding] = {}
    for found in sorted(findings, key=lambda found: SEVERITIES.index(found.severity)):
        first.setdefault(found.kind, found)
    return [
        dataclasses.replace(found, fix=advice.adapt(found.fix, python, around))
        for found in first.values()
    ]


def verdict(python: Python, around: Surroundings) -> str:
    """Which device JAX will use, as a sentence."""
    if python.tpu_not_started:
        expected = "use the TPU" if around.tpu else "find no TPU here"
        return f"JAX should {expected}. It has libtpu, so it was imported but not started."
    if python.platform is None:
        return "JAX does not start."
    kinds = sorted(set(python.devices) - {python.platform})
    detail = f" ({len(python.devices)} × {', '.join(kinds)})" if kinds else ""
    return f"JAX will use the {python.platform.upper()}{detail}."


def _errors_in_output(python: Python) -> list[Finding]:
    """The errors in what JAX printed. Line numbers would refer to a log that nobody sees."""
    errors = []
    for found in explain([python.output]):
        if found.severity == "error" and found.kind != EXCEPTION:
            seen = found.evidence.partition("\nYour code: ")[0]  # No code of the user's has run.
            errors.append(dataclasses.replace(found, evidence=seen, line=None))
    return errors


def _unexplained_failure(python: Python) -> list[Finding]:
    """For when JAX failed, or missed the device, and the facts do not say why."""
    if errors := _errors_in_output(python):
        return errors
    last = python.output.rpartition("\n")[2].strip()
    if len(last) >= 1000:
        last = ""  # Shortening it could leave half of a secret, which redaction would miss.
    if python.failure:
        return [finding("jax-import-fails", f"Python {python.failure}.\n{last}".strip())]
    summary = "JAX is not using this machine's accelerator, and runjax cannot tell why."
    setting = f"`{require_platform('cuda')}` (for a TPU, `export JAX_PLATFORMS=tpu`)"
    fix = f"Run {setting}, start JAX, and give its error to `runjax explain`."
    return [finding("jax-import-fails", last or "JAX chose the CPU.", summary=summary, fix=fix)]
