#!/bin/bash
#SBATCH CLUSTER_JOB_OPTIONS
#SBATCH --time=CLUSTER_TIME
#SBATCH --cpus-per-task=1
#SBATCH --mem=CLUSTER_CPU_MEMORY

set -e

module load CLUSTER_MODULES
export PATH="$HOME/.local/bin:$PATH"

# In a job with a GPU, JAX must stop if it cannot use it.
CLUSTER_GUARD_LINE

# Use .venv as it is, with no internet and no cache.
uv run --no-sync --no-cache python hello.py
