#!/bin/bash
#SBATCH CLUSTER_GPU_JOB_OPTIONS
#SBATCH --time=0:15:00
#SBATCH --nodes=2
#SBATCH CLUSTER_NODE_GPUS_OPTION
#SBATCH --ntasks-per-node=CLUSTER_NODE_GPUS
#SBATCH --mem=CLUSTER_GPU_MEMORY

set -e

CLUSTER_MODULES_LINE
CLUSTER_ACTIVATE_LINE
CLUSTER_EXPORT_LINE

# If JAX cannot use the GPU, stop rather than continue on the CPU.
CLUSTER_GPU_GUARD_LINE

# --export=ALL passes the environment on to the tasks. Some clusters do not do that by default.
srun --export=ALL python all-sum.py
