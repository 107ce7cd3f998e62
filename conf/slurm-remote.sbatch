#!/bin/bash
# Lends an allocation to a program's pool: sbatch -N 4 -c 16 slurm-remote.sbatch PROGRAM
# The server is the one that remote.url names. Callers run anywhere, with backend=remote.
#SBATCH --job-name=plait-workers
#SBATCH --ntasks-per-node=1
#SBATCH --time=1:00:00
# Workers begin to drain two minutes before the time is up.
#SBATCH --signal=TERM@120
set -eu
: "${1:?name the program}"

export PLAIT_REMOTE_DRAIN_TIMEOUT=${PLAIT_REMOTE_DRAIN_TIMEOUT:-100s}
# The allocation is given back when there is no more work.
export PLAIT_REMOTE_IDLE=${PLAIT_REMOTE_IDLE:-5m}

# Some versions of srun do not inherit --cpus-per-task. Each task starts a worker for each CPU.
exec srun --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" --kill-on-bad-exit=0 --wait=0 \
    plait worker -- "$@"
