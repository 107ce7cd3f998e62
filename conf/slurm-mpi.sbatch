#!/bin/bash
# Runs a program on an allocation, with no server: sbatch -n 64 slurm-mpi.sbatch PROGRAM [ARGUMENT...]
# Rank 0 runs the program, and the other ranks are its workers.
#SBATCH --job-name=plait-mpi
#SBATCH --ntasks=4
#SBATCH --time=1:00:00
set -eu
: "${1:?name the program}"

export PLAIT_BACKEND=mpi
# `srun --mpi=list` shows what this Slurm offers; MPICH may need SLURM_MPI_TYPE=pmi2.
exec srun --kill-on-bad-exit=1 --mpi="${SLURM_MPI_TYPE:-pmix}" "$@"
