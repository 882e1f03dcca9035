"""check and explain agree with real JAX on the values that it refuses."""

import os
import shlex
import subprocess
import sys

import pytest

from runjax.clusters import load_profile
from runjax.faults.catalogue import faults
from runjax.faults.matcher import explain
from runjax.jobs.check import check

NEW, OLD = "XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION"
# The first call is what the GPU plugin makes as it loads, and it needs no GPU.
START = """
import jax, jaxlib.xla_client
jaxlib.xla_client.generate_pjrt_gpu_plugin_options()
jax.devices()
"""


@pytest.fixture
def found(tmp_path):
    def run(commands, program="import jax"):
        (tmp_path / "plain.py").write_text(program)
        script = f"#!/bin/bash\n#SBATCH -t 30 -G 1\n{commands}\npython plain.py\n"
        findings = check(script.encode(), load_profile("generic"), tmp_path)
        return [f"{each.severity} {each.kind}" for each in findings]

    return run


def start_jax(settings):
    variables = os.environ | dict(word.split("=", 1) for word in shlex.split(settings))
    command = [
        sys.executable,
        "-c",
        f"import resource as r; r.setrlimit(r.RLIMIT_CORE, (0, 0)){START}",
    ]
    return subprocess.run(command, env=variables, capture_output=True, text=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "kind", "explained"),
    [
        (f"{NEW}=0.95 {OLD}=0.9", "memory-fraction-twice", "memory-fraction-twice"),
        (f"{OLD}=90%", "jax-setting-invalid", "jax-setting-invalid"),
        (f"{NEW}=0,9", "jax-setting-invalid", "jax-setting-invalid"),
        ("XLA_PYTHON_CLIENT_ALLOCATOR=async", "jax-setting-invalid", "jax-setting-invalid"),
        ("JAX_ENABLE_X64=enabled", "jax-setting-invalid", "jax-setting-invalid"),
        ("XLA_FLAGS=xla_dump_to=dump", "jax-setting-invalid", "jax-setting-invalid"),
        ("JAX_PLATFORMS=gpu", "jax-setting-invalid", None),
        ("JAX_PLATFORMS=CUDA,cpu", "jax-setting-invalid", None),
        ("JAX_PLATFORMS='cuda, cpu'", "jax-setting-invalid", None),
        ("JAX_PLATFORM_NAME=cuda JAX_PLATFORMS=cpu", "jax-setting-invalid", None),
    ],
)
def test_what_jax_refuses_is_an_error(found, settings, kind, explained):
    done = start_jax(settings)
    assert done.returncode != 0
    assert found(f"export {settings}") == [f"error {kind}"]
    if explained:
        assert explain([done.stderr])[0].kind == explained


@pytest.mark.slow
def test_what_jax_accepts_is_not_reported(found):
    settings = (
        f"{NEW}= {OLD}=.9 XLA_PYTHON_CLIENT_ALLOCATOR=Platform JAX_ENABLE_X64=True "
        "XLA_PYTHON_CLIENT_PREALLOCATE=False JAX_PLATFORMS=cuda,cpu"
    )
    assert start_jax(settings).returncode == 0
    assert found(f"export {settings}") == []


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        (f"export {NEW}=90", ["warning jax-setting-invalid"]),
        ("export XLA_PYTHON_CLIENT_PREALLOCATE=FALSE", ["warning jax-setting-invalid"]),
        (f"export {NEW}=0.9\n[ -z $A ] || export {OLD}=0.5", ["warning memory-fraction-twice"]),
        (f"export TF_FORCE_UNIFIED_MEMORY=1 {OLD}=4.0", []),
        (f"export {OLD}=0.5\nunset {OLD}\nexport {NEW}=0.9", []),
        (f"export {NEW}=$FRACTION JAX_PLATFORMS=${{DEVICE:-cuda}}", []),
        ("export JAX_PLATFORMS=cuda,cpu JAX_PLATFORM_NAME=gpu", []),
        ("export JAX_PLATFORMS=proxy", []),
    ],
)
def test_a_doubt_is_a_warning_at_most(found, commands, expected):
    assert found(commands) == expected


def test_the_other_name_may_be_in_the_program(found):
    program = f'import os, jax\nos.environ["{OLD}"] = "0.9"'
    assert found(f"export {NEW}=0.95", program) == ["warning memory-fraction-twice"]
    assert found(f"export {OLD}=0.95", program) == []


def test_the_plugins_failure_is_put_down_to_the_two_names():
    """The last two lines of a run on an H100, in which JAX went on with the CPU."""
    log = (
        f"ValueError: {NEW} is specified together with {OLD}. Remove the latter one, it is "
        "deprecated.\nAn NVIDIA GPU may be present on this machine, but a CUDA-enabled jaxlib is "
        "not installed. Falling back to cpu.\n"
    )
    assert [each.kind for each in explain([log])] == ["memory-fraction-twice"]


def test_no_advice_sets_one_name_without_minding_the_other():
    advice = [fault.fix for fault in faults().values() if NEW in fault.fix or OLD in fault.fix]
    assert len(advice) >= 2
    assert [fix for fix in advice if not (OLD in fix and f"only otherwise set `{NEW}" in fix)] == []
