"""What each ``CLUSTER_`` placeholder stands for on a cluster. None means that it has no value."""

import functools

from runjax.clusters import Partition, Profile, load_profile, profile_names
from runjax.clusters.platforms import require_platform
from runjax.clusters.profile import OWN_ENV

_Values = dict[str, str | int | None]


def cluster_values(profile: Profile) -> _Values:
    return _access_values(profile) | _software_values(profile) | _job_values(profile)


def _access_values(profile: Profile) -> _Values:
    login, hub, software, storage = profile.login, profile.hub, profile.software, profile.storage
    scratch = storage.scratch or "YOUR_SCRATCH_FOLDER"
    # The definition file on a cluster's page mounts only scratch space into the container.
    has_edf = software.jax_from == "container" and software.container_runtime == "edf"
    works_in_scratch = storage.read_only_home or has_edf
    return {
        "YOUR_USER": login.user,
        "CLUSTER_PROFILE": profile.name if profile == _shipped(profile.name) else None,
        "CLUSTER_HOST": login.host,
        # What `runjax-lab up` starts by default, whichever cluster the reader has chosen.
        "CLUSTER_PRACTICE_LOGIN": "learner@course.example.org",
        "CLUSTER_FINGERPRINT": login.fingerprint,
        "CLUSTER_SSH_LINE": "\n    ".join(login.ssh_options),
        "CLUSTER_HUB": hub.url,
        "CLUSTER_SIGNUP": hub.signup,
        "CLUSTER_HUB_HOURS": hub.hours,
        "CLUSTER_HUB_CORES": hub.cores,
        "CLUSTER_HUB_MEMORY": hub.memory_mb,
        "CLUSTER_PROJECT": storage.project or "YOUR_PROJECT_FOLDER",
        "CLUSTER_SCRATCH": scratch,
        "CLUSTER_WORKDIR_LINE": f"cd {scratch}" if works_in_scratch else None,
    }


@functools.cache
def _shipped(name: str) -> Profile | None:
    """The profile that ``runjax --cluster`` knows by this name."""
    return load_profile(name) if name in profile_names() else None


def _software_values(profile: Profile) -> _Values:
    software = profile.software
    kind, cuda = software.jax_from, f"cuda{software.cuda or 12}"
    modules = " ".join(software.modules_for(kind))
    if not modules and kind == "venv":  # uv, conda and containers need no module for Python.
        modules = "YOUR_PYTHON_MODULE"
    packages = software.packages or (f"jax[{cuda}]",)
    return {
        "CLUSTER_MODULES": " ".join(software.modules) or "YOUR_PYTHON_MODULE",
        "CLUSTER_MODULES_LINE": f"module load {modules}" if modules else None,
        "CLUSTER_TYPED_MODULES_LINE": None,  # Only Your set-up fills this, for another cluster.
        "CLUSTER_ENV": profile.env,
        "CLUSTER_SHARED_ENV": software.shared_env,
        "CLUSTER_CREATE_ENV": _create_command(profile),
        "CLUSTER_ACTIVATE_LINE": _activate_command(profile, profile.env),
        "CLUSTER_ACTIVATE_OWN_LINE": _activate_command(profile, OWN_ENV),
        "CLUSTER_EXPORT_LINE": "; ".join(f"export {variable}" for variable in software.exports),
        "CLUSTER_PYTHON": _python_command(profile),
        "CLUSTER_CUDA": cuda,
        "CLUSTER_PACKAGES": " ".join(f'"{package}"' for package in packages),
        "CLUSTER_INDEX_OPTION": "--no-index" if software.wheelhouse else None,
    }


def _create_command(profile: Profile) -> str:
    """Makes the reader's own environment, with pip in it."""
    if profile.software.jax_from == "uv":
        return f"uv venv --python 3.12 --seed {OWN_ENV}"
    if profile.software.jax_from == "conda":
        return f"conda create --yes --channel conda-forge --prefix {OWN_ENV} python=3.12 pip"
    if profile.software.virtualenv:
        return f"virtualenv --no-download {OWN_ENV}"
    return f"python -m venv {OWN_ENV}"


def _activate_command(profile: Profile, folder: str) -> str | None:
    if profile.software.jax_from in ("module", "container"):
        return None
    if profile.software.jax_from == "conda":
        return f'eval "$(conda shell.bash hook)" && conda activate {folder}'
    return f"source {folder}/bin/activate"


def _python_command(profile: Profile) -> str:
    """Starts the Python that has JAX, inside a job."""
    software = profile.software
    if software.jax_from != "container":
        return "python"
    image = (software.container or "YOUR_IMAGE").replace("~", "$HOME")
    if software.container_runtime == "edf":
        return f"srun --environment={image} python"
    gpus = "--rocm" if has_amd_gpus(profile) else "--nv"
    return f"{software.container_runtime} exec {gpus} {image} python"


def _job_values(profile: Profile) -> _Values:
    slurm, small, gpus = profile.slurm, _small_job_partition(profile), profile.gpu_partition
    per_node, amd = gpus.gpus if gpus else 2, has_amd_gpus(profile)
    required = _fewest_gpus(profile, small) if small_jobs_need_gpus(profile) else None
    guard = require_platform("rocm" if amd else "cuda")
    # Where a small job has no GPU, the reader may still give it one on sbatch's command line.
    if_gpus = f'if [ -n "$SLURM_JOB_GPUS" ]; then\n    {guard}\nfi'
    return {
        "CLUSTER_ACCOUNT": slurm.account,
        "CLUSTER_RESERVATION": slurm.reservation,
        "CLUSTER_PARTITION": small.name if small and slurm.name_partition else None,
        "CLUSTER_GPU_PARTITION": gpus.name if gpus and slurm.name_partition else None,
        "CLUSTER_QOS": _qos(profile, small),
        "CLUSTER_GPU_QOS": _qos(profile, gpus),
        "CLUSTER_CONSTRAINT": _constraint(profile, small),
        "CLUSTER_GPU_CONSTRAINT": _constraint(profile, gpus),
        "CLUSTER_SBATCH_OPTION": " ".join(slurm.sbatch_options),
        "CLUSTER_TIME": _time_limit(profile, small, minutes=15),
        "CLUSTER_GPU_TIME": _time_limit(profile, gpus, minutes=30),
        "CLUSTER_BUILD_TIME": _time_limit(profile, gpus, minutes=60),
        "CLUSTER_CPU_MEMORY": None if slurm.whole_nodes else "2G",
        "CLUSTER_GPU_MEMORY": None if slurm.whole_nodes else "8G",
        "CLUSTER_BUILD_MEMORY": None if slurm.whole_nodes else "16G",
        "CLUSTER_REQUIRED_GPU_OPTION": required,
        "CLUSTER_ONE_GPU_OPTION": _fewest_gpus(profile, gpus),
        "CLUSTER_NODE_GPUS": per_node,
        "CLUSTER_NODE_GPUS_OPTION": slurm.gpu_request(per_node, gpus.gpu_model if gpus else None),
        "CLUSTER_INTERACTIVE": slurm.interactive_command,
        "CLUSTER_GUARD_LINE": guard if small_jobs_need_gpus(profile) else if_gpus,
        "CLUSTER_GPU_GUARD_LINE": guard,
        "CLUSTER_VISIBLE_GPUS": "$ROCR_VISIBLE_DEVICES" if amd else "$CUDA_VISIBLE_DEVICES",
        "CLUSTER_GPU_DEVICE": "RocmDevice" if amd else "CudaDevice",
    }


def has_amd_gpus(profile: Profile) -> bool:
    return profile.gpu_partition is not None and profile.gpu_partition.has_amd_gpus


def small_jobs_need_gpus(profile: Profile) -> bool:
    """Whether a job that computes only on the CPU must still ask for a GPU."""
    partition, slurm = _small_job_partition(profile), profile.slurm
    if partition is None or not partition.gpus:
        return False
    return partition.needs_gpu or partition.all_gpus or slurm.whole_nodes or slurm.one_gpu_or_all


def _small_job_partition(profile: Profile) -> Partition | None:
    """The first partition that takes jobs from the login node which the guides use."""
    for partition in profile.slurm.partitions:
        if partition.submit_from in (None, profile.login.host):
            return partition
    return next(iter(profile.slurm.partitions), None)


def _fewest_gpus(profile: Profile, partition: Partition | None) -> str:
    if partition is None:
        return profile.slurm.gpu_request(1, None)
    count = partition.gpus if partition.all_gpus else 1
    return profile.slurm.gpu_request(count, partition.gpu_model)


def _qos(profile: Profile, partition: Partition | None) -> str | None:
    return profile.slurm.qos_for(partition) or ("YOUR_QOS" if profile.slurm.needs_qos else None)


def _constraint(profile: Profile, partition: Partition | None) -> str | None:
    readers_own = "YOUR_CONSTRAINT" if profile.slurm.needs_constraint else None
    return profile.slurm.constraint_for(partition) or readers_own


def _time_limit(profile: Profile, partition: Partition | None, *, minutes: int) -> str:
    """The nearest to ``minutes`` that the cluster allows."""
    minutes = max(minutes, profile.slurm.min_minutes or 0)
    if partition:
        minutes = min(minutes, partition.limit_minutes)
    return f"{minutes // 60}:{minutes % 60:02}:00"
