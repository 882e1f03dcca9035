#!/bin/bash
#SBATCH CLUSTER_JOB_OPTIONS
#SBATCH --time=0:15:00
#SBATCH --cpus-per-task=1
#SBATCH --mem=CLUSTER_CPU_MEMORY

set -e

module load CLUSTER_MODULES

# Build the environment on the node's own disk, and delete it at the end.
venv=$(mktemp --directory "${SLURM_TMPDIR:-/tmp}/env-XXXXXX")
trap 'rm -rf "$venv"' EXIT
python -m venv "$venv"
source "$venv/bin/activate"
pip install --quiet --no-index -r requirements.txt
pip freeze > "versions-$SLURM_JOB_ID.txt"

# In a job with a GPU, JAX must stop if it cannot use it.
CLUSTER_GUARD_LINE

python -c "import einops, jax; print(jax.devices())"  # your program goes here
echo "Files and folders: $(find "$venv" | wc -l)"
