#!/bin/bash
#SBATCH CLUSTER_CPU_JOB_OPTIONS
#SBATCH --time=0:15:00
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=4
#SBATCH --mem=CLUSTER_CPU_MEMORY

set -e

CLUSTER_MODULES_LINE
CLUSTER_ACTIVATE_LINE
CLUSTER_EXPORT_LINE

# In a job with a GPU, JAX must stop if it cannot use it.
if [ -n "$SLURM_JOB_GPUS" ]; then
    CLUSTER_GPU_GUARD_LINE
fi

each_node() { srun --export=ALL --ntasks="$SLURM_JOB_NUM_NODES" --ntasks-per-node=1 "$@"; }

# Copy the data to each node's own disk, and delete the copies at the end.
data=$(mktemp --dry-run "${SLURM_TMPDIR:-/tmp}/data-XXXXXX")
each_node mkdir --mode=700 "$data"
trap 'each_node rm -rf "$data"' EXIT
each_node cp ~/work/samples.zip "$data"

unset http_proxy https_proxy  # a proxy keeps the processes apart
srun --export=ALL --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit=1 \
    python load.py "$data/samples.zip"
