#!/bin/bash
#SBATCH CLUSTER_JOB_OPTIONS
#SBATCH --time=CLUSTER_TIME
#SBATCH --cpus-per-task=1
#SBATCH --mem=CLUSTER_CPU_MEMORY

set -e

CLUSTER_MODULES_LINE
CLUSTER_ACTIVATE_LINE
CLUSTER_EXPORT_LINE

# In a job with a GPU, JAX must stop if it cannot use it.
CLUSTER_GUARD_LINE

CLUSTER_PYTHON spirals.py "$@"  # "$@" passes on this script's own arguments
