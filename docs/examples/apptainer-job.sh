#!/bin/bash
#SBATCH CLUSTER_JOB_OPTIONS
#SBATCH --time=CLUSTER_TIME
#SBATCH --cpus-per-task=1
#SBATCH --mem=CLUSTER_CPU_MEMORY

set -e

module load apptainer

export PYTHONNOUSERSITE=1  # ignore the packages in ~/.local
cd -P .                    # use this folder's real path, without links

# In a job with a GPU, JAX must stop if it cannot use it.
CLUSTER_GUARD_LINE

# This adds --nv if the job has a GPU.
apptainer exec ${SLURM_JOB_GPUS:+--nv} --bind "$PWD" jax.sif python hello.py
