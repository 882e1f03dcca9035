"""Writing a job script for a cluster."""

import re
from dataclasses import replace
from pathlib import Path

from runjax import templates
from runjax.clusters import Partition, Profile
from runjax.clusters.platforms import require_platform
from runjax.clusters.profile import is_amd, is_placeholder
from runjax.findings import Finding
from runjax.jobs.check import check
from runjax.jobs.job import INDEX, Job, JobError
from runjax.jobs.mistakes import require_workable
from runjax.jobs.resources import Options, resources

__all__ = ["Job", "JobError", "write_checked", "write_job"]

# check may only warn of these, since a script can do more than it shows. Ours does not.
_CERTAIN_HERE = ("job-memory-too-small", "job-signal-lost", "slurm-gpu-binding")
_NEXT_LINE = "\\\n   "


def write_job(job: Job, profile: Profile) -> str:
    """Raises ``JobError`` rather than write a script that cannot work.

    Placeholders may be left in it, for a page's reader to fill.
    """
    return write_checked(job, profile)[0]


def write_checked(job: Job, profile: Profile) -> tuple[str, list[Finding]]:
    """The same script, with what ``check`` still says of it."""
    require_workable(job, profile)
    text = _render(job, _with_account(profile, job.account or profile.slurm.account))
    try:
        findings = check(text.encode(), profile, Path())
    except ValueError as error:
        raise JobError(f"the script {error}") from error
    for found in findings:
        is_fatal = found.severity == "error" or found.kind in _CERTAIN_HERE
        if is_fatal and found.kind != "script-placeholder":
            raise JobError(f"the script cannot work: {found.evidence}\n{found.summary} {found.fix}")
    return text, findings


def _with_account(profile: Profile, account: str | None) -> Profile:
    """Many centres name a project's folders after its account."""

    def fill(text: str) -> str:
        return text.replace("YOUR_ACCOUNT", account) if account else text

    software, storage = profile.software, profile.storage
    software = replace(
        software,
        shared_env=software.shared_env and fill(software.shared_env),
        container=software.container and fill(software.container),
        exports=tuple(map(fill, software.exports)),
    )
    storage = replace(
        storage,
        scratch=storage.scratch and fill(storage.scratch),
        node=storage.node and fill(storage.node),
        cache=fill(storage.cache),
    )
    return replace(profile, software=software, storage=storage)


def _render(job: Job, profile: Profile) -> str:
    partition, options = resources(job, profile)
    environment = templates.environment(
        Path(__file__).parent / "templates", path=_path, profile_path=_profile_path
    )
    amd = _has_amd_gpus(job, partition)
    return environment.get_template("job.sh.jinja").render(
        job=job,
        profile=profile,
        partition=partition,
        directives=[_directive(name, value) for name, value in options.items()],
        jax_from=job.jax_from(profile),
        modules=_modules(job, profile),
        is_amd=amd,
        require_platform=require_platform,
        gpu_ids=",".join(map(str, range(job.gpus_per_node))),
        srun=_srun(profile, options),
        command=[*_python(job, profile, amd=amd), *_program(job)],
    )


def _has_amd_gpus(job: Job, partition: Partition | None) -> bool:
    return is_amd(job.gpu_model) or (partition is not None and partition.has_amd_gpus)


def _modules(job: Job, profile: Profile) -> list[str]:
    """The profile's, then the job's. The job may give another version of one of the profile's."""
    usual = profile.software.modules_for(job.jax_from(profile))
    by_name = {module.split("/")[0]: module for module in usual if not is_placeholder(module)}
    added = []
    for module in job.modules:
        if (name := module.split("/")[0]) in by_name:
            by_name[name] = module
        else:
            added.append(module)
    return [*by_name.values(), *added]


def _srun(profile: Profile, options: Options) -> str:
    # srun inherits the job's --export, and would then drop all that the script has set up.
    if not profile.slurm.passes_environment or "export" in options:
        return "srun --export=ALL"
    return "srun"


def _python(job: Job, profile: Profile, *, amd: bool) -> list[str]:
    """The words after srun, up to Python's name."""
    software, jax_from = profile.software, job.jax_from(profile)
    words = ['--cpus-per-task="$SLURM_CPUS_PER_TASK"']
    if job.nodes > 1:
        words.append("--kill-on-bad-exit=1")
    words += profile.slurm.srun_options
    if jax_from == "uv":
        # uv would stop at a cache that it cannot write to.
        no_cache = ["--no-cache"] if profile.storage.read_only_home else []
        return [*words, "uv", "run", "--no-sync", *no_cache, "python"]
    if jax_from != "container":
        return [*words, "python3" if jax_from == "module" else "python"]

    image = _path(job.container) if job.container else _profile_path(software.container or "")
    if software.container_runtime == "edf":
        # The definition file may name another working folder than the job's.
        option = "--environment=" + re.sub("^~/", '"$HOME"/', image)  # ~ is text after an =
        return [*words, _NEXT_LINE, option, 'env --chdir="$PWD"', "python3"]
    words += [_NEXT_LINE, software.container_runtime, "exec"]
    if job.gpus_per_node:
        words.append("--rocm" if amd else "--nv")
    folders = "$PWD,$JAX_COMPILATION_CACHE_DIR" if job.uses_cache else "$PWD"
    return [*words, f'--bind "{folders}"', image, _NEXT_LINE, "python3"]


def _program(job: Job) -> list[str]:
    words = ["-u", "-m", job.script] if job.is_package else ["-u", _path(job.script)]
    for argument in job.arguments:
        if INDEX.search(argument):
            parts = map(_escape, INDEX.split(argument))
            words.append('"' + "${SLURM_ARRAY_TASK_ID}".join(parts) + '"')
        else:
            words.append(quote(argument))
    return words


def _directive(name: str, value: str | None) -> str:
    """sbatch reads these lines itself, and knows only quotes, backslashes and comments."""
    if value is None:
        return f"--{name}"
    if re.search(r"""[\s#"'\\]""", value):
        value = '"' + re.sub(r'["\\]', r"\\\g<0>", value) + '"'
    return f"--{name}={value}"


def quote(word: str) -> str:
    r"""One word of a command. ShellCheck would object to a $ in shlex's single quotes.

    >>> print(quote("--rate=0.1"), quote("my file"), quote("$(date)"))
    --rate=0.1 "my file" "\$(date)"
    """
    if re.fullmatch(r"[\w@%+=:,./-]+", word, re.ASCII):
        return word
    return f'"{_escape(word)}"'


def _escape(text: str) -> str:
    """For use between double quotes."""
    return re.sub(r'[\\"$`]', r"\\\g<0>", text)


def _path(path: str) -> str:
    """A user's path, in which only a leading ~/ or ~name/ means something."""
    if home := re.match(r"~[\w.-]*/(?=.)", path, re.ASCII):
        return home[0] + quote(path[home.end() :])
    return quote(f"./{path}" if path.startswith("-") else path)


def _profile_path(path: str) -> str:
    """A profile's path, which may hold variables. At some centres they are not always set."""
    path = re.sub(r"^\$(?!HOME\b)(\w+)", r"${\1:-$HOME}", path)
    return f'"{re.sub("^~", "$HOME", path)}"' if "$" in path else path
