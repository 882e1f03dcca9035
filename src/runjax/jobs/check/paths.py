"""Rules on paths and names in commands that will not lead where they are meant to."""

import re
from collections.abc import Iterator

from runjax.clusters import Profile
from runjax.findings import Finding, Severity
from runjax.jobs.check.script import Script

_OWN_FILE = r"\$(0|\{0\}|\{?BASH_SOURCE)"
_OWN_FOLDER = rf"^[^#]*(\bdirname\b[^;#]{{0,60}}{_OWN_FILE}|\$\{{(0|BASH_SOURCE(\[0\])?)%/)"
_KNOWS_OF_THE_COPY = r"scontrol show job|SLURM_SUBMIT_DIR:?-|-[nzv] +\"?\$?\{?SLURM_(JOB_?ID|SUB)"
_PLACEHOLDER = re.compile(r"(?<![\w${])YOUR_[A-Z][A-Z_]*+(?![\w=])")
_IMAGE = re.compile(r"\S+\.(sif|simg|sqsh)")
_CONTAINER_OPTION = re.compile(
    r"(?<!\S)((--bind|-B|--overlay|--pwd)(?=[ =][/$~.])|--(cleanenv|containall|writable-tmpfs)\b)"
)


def own_folder(script: Script, profile: Profile) -> Iterator[Finding]:
    line = script.mentions(_OWN_FOLDER)
    if line and script.options and not script.mentions(_KNOWS_OF_THE_COPY):
        why = "Slurm runs a copy of the script from its own folder, so this is not your folder."
        yield script.finding("script-own-folder", "warning", line, why)


def placeholders(script: Script, profile: Profile) -> Iterator[Finding]:
    for command in script.shell.commands:
        if command.words[0] in ("echo", "printf"):
            continue
        for word in (*command.words, command.output):
            if found := _PLACEHOLDER.search(word):
                is_needed = "/" in word or command.words[0] in ("module", "ml")
                severity: Severity = "error" if is_needed else "warning"
                why = f"{found[0]} is a placeholder that was not filled in."
                yield script.finding("script-placeholder", severity, command.line, why)
                break


def after_image(script: Script, profile: Profile) -> Iterator[Finding]:
    for call in script.calls:
        own = call.wrappers.get("apptainer") or call.wrappers.get("singularity")
        if not own:
            continue
        image = next((i for i, word in enumerate(own) if _IMAGE.fullmatch(word)), len(own))
        if found := _CONTAINER_OPTION.search(" ".join([*own[image:], *call.words])):
            why = f"{found[0]} comes after the image, so the container's runtime does not get it."
            yield script.finding("container-option-late", "warning", call.line, why)
