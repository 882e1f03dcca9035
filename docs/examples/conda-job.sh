#!/bin/bash
#SBATCH CLUSTER_JOB_OPTIONS
#SBATCH --time=CLUSTER_TIME
#SBATCH --cpus-per-task=1
#SBATCH --mem=CLUSTER_CPU_MEMORY

set -e

module load YOUR_CONDA_MODULE
eval "$(conda shell.bash hook)"  # without this line, "conda activate" fails in a job
conda activate demo

# In a job with a GPU, JAX must stop if it cannot use it.
CLUSTER_GUARD_LINE

export PYTHONNOUSERSITE=1  # ignore the packages in ~/.local
python hello.py
