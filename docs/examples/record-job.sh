#!/bin/bash
#SBATCH CLUSTER_GPU_JOB_OPTIONS
#SBATCH --time=0:15:00
#SBATCH CLUSTER_ONE_GPU_OPTION
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=2
#SBATCH --mem=CLUSTER_GPU_MEMORY

set -e

module load CLUSTER_MODULES
source ~/envs/dalle/bin/activate

# If JAX cannot use the GPU, stop rather than continue on the CPU.
CLUSTER_GPU_GUARD_LINE

unset http_proxy https_proxy                # a proxy keeps the processes apart
export JAX_COMPILATION_CACHE_DIR=jax-cache  # compile once, not in every job
export NCCL_DEBUG=INFO                      # say which network the GPUs use

srun --export=ALL --cpus-per-task="$SLURM_CPUS_PER_TASK" python record.py "$@"
