#!/bin/bash
#SBATCH CLUSTER_JOB_OPTIONS
#SBATCH --time=CLUSTER_TIME
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=4
#SBATCH --mem=CLUSTER_GPU_MEMORY

set -e

CLUSTER_MODULES_LINE
CLUSTER_ACTIVATE_LINE
CLUSTER_EXPORT_LINE

# In a job with a GPU, JAX must stop if it cannot use it.
CLUSTER_GUARD_LINE

# Options after the script's name go to fit.py.
srun --export=ALL --cpus-per-task="$SLURM_CPUS_PER_TASK" CLUSTER_PYTHON fit.py "$@"
