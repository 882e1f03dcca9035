#!/bin/bash
#SBATCH CLUSTER_JOB_OPTIONS
#SBATCH --time=0:30:00
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=2
#SBATCH --mem=CLUSTER_GPU_MEMORY
#SBATCH --signal=B:USR1@180
#SBATCH --requeue
#SBATCH --open-mode=append

set -e

# On Slurm's signal, create a stop file. Its name is new for each task and each restart.
stop_file="stop-$SLURM_JOB_ID-${SLURM_RESTART_COUNT:-0}"
trap 'touch "$stop_file"' USR1

module load CLUSTER_MODULES
source ~/envs/dalle/bin/activate

# In a job with a GPU, JAX must stop if it cannot use it.
CLUSTER_GUARD_LINE

export WANDB_MODE="${WANDB_MODE:-offline}"  # compute nodes have no internet
unset http_proxy https_proxy                # a proxy stops the processes connecting
export JAX_COMPILATION_CACHE_DIR=jax-cache  # a resumed job need not compile again

# Options after the script's name go to train.py.
# On some clusters, the tasks get this script's variables only with --export=ALL.
srun --export=ALL --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit=0 \
    python train.py --stop-file "$stop_file" "$@" &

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
