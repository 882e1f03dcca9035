#!/bin/bash
#SBATCH CLUSTER_JOB_OPTIONS
#SBATCH --time=CLUSTER_TIME
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=1
#SBATCH --mem=CLUSTER_CPU_MEMORY
#SBATCH --signal=B:USR1@180
#SBATCH --requeue
#SBATCH --open-mode=append

set -e

# On Slurm's signal, create a stop file. Its name is new for each task and each restart.
stop_file="stop-$SLURM_JOB_ID-${SLURM_RESTART_COUNT:-0}"
trap 'touch "$stop_file"' USR1

CLUSTER_MODULES_LINE
CLUSTER_ACTIVATE_LINE
CLUSTER_EXPORT_LINE

# In a job with a GPU, JAX must stop if it cannot use it.
CLUSTER_GUARD_LINE

# Options after the script's name go to resume.py. Each task of an array has its own seed.
srun --export=ALL CLUSTER_PYTHON resume.py \
    --stop-file "$stop_file" --seed "${SLURM_ARRAY_TASK_ID:-0}" "$@" &

# The trap can run only while the shell waits, and it interrupts the wait. So wait again.
while kill -0 $! 2> /dev/null; do wait $! || true; done
status=0
wait $! || status=$?
rm -f "$stop_file"

if [ "$status" != 75 ]; then  # 75 means that it stopped early, and has saved
    exit "$status"
elif [ -n "$SLURM_ARRAY_TASK_ID" ]; then
    # In an array, SLURM_JOB_ID can stand for every task, so name this one.
    scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
else
    scontrol requeue "$SLURM_JOB_ID"
fi
