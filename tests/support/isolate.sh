# shellcheck shell=sh
# Sourced before each test, so that the settings of whoever runs it cannot change the outcome.
for variable in $(env | sed -n 's/^\(PLAIT_[A-Z0-9_]*\|SLURM_[A-Z0-9_]*\|OMP_[A-Z0-9_]*\)=.*/\1/p'); do
    unset "$variable"
done
unset PBS_NUM_PPN PBS_NP NCPUS PE_HOSTFILE NSLOTS LSB_MCPU_HOSTS LSB_DJOB_NUMPROC
export XDG_CONFIG_HOME=/nonexistent
