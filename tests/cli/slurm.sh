#!/bin/bash
# usage: slurm.sh PACKAGES PREFIX
# Runs the installed Slurm scripts on a real Slurm of one node. PACKAGES holds its unpacked Debian
# packages, and PREFIX an install of Plait. It needs root. The daemons live in namespaces that have
# only loopback, and the kernel ends them with this script.
if [[ $$ != 1 ]]; then
    exec unshare --net --mount --ipc --pid --fork --mount-proc --kill-child bash "$0" "$@"
fi
packages=$1 prefix=$2
export PATH=$prefix/bin:$PATH:/usr/sbin:/sbin PKG_CONFIG_PATH=$prefix/lib/pkgconfig
# shellcheck source=tests/support/server.sh
. "$TOP_SRCDIR/tests/support/server.sh"
plait=$prefix/bin/plait
scripts=$prefix/share/plait/conf

ip link set lo up
# Slurm resolves no name unless there is an address besides 127.0.0.1.
ip address add 127.0.0.2/8 dev lo
for hidden in /run /sys/fs/cgroup; do
    mount -t tmpfs tmpfs "$hidden"
done
mkdir -p /run/munge links/sbin state spool
ln -s slurmstepd-wlm links/sbin/slurmstepd
mount -t overlay overlay -o "lowerdir=$scratch/links:$packages/usr:/usr" /usr

node=$(hostname -s)
export SLURM_CONF=$scratch/slurm.conf
printf '%s\n' CgroupPlugin=cgroup/v1 CgroupAutomount=no >cgroup.conf
cat >slurm.conf <<END
ClusterName=plait
SlurmUser=root
SlurmctldHost=$node(127.0.0.1)
NodeName=$node NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=$node Default=YES
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
ProctrackType=proctrack/linuxproc
StateSaveLocation=$scratch/state
SlurmdSpoolDir=$scratch/spool
MailProg=/bin/true
END
(umask 077 && head -c 64 /dev/urandom >munge.key)
start munged --foreground --force --key-file="$scratch/munge.key" --seed-file="$scratch/seed"
await test -S /run/munge/munge.socket.2
start slurmctld-wlm -D
start slurmd-wlm -D
is_idle() {
    [[ $(sinfo --noheader --format=%t) = idle ]]
}
await is_idle

compile_with program "$TOP_SRCDIR/tests/backends/remote/sample.c" plait
PLAIT_BACKEND=serial ./program 1 >expected

echo "== mpi"
OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none \
    sbatch --wait --output=got --error=said "$scripts/slurm-mpi.sbatch" ./program 1 || fail "$(<said)"
diff expected got

echo "== remote, until it is idle"
start_server --loglevel warning
start env PLAIT_REMOTE_IDLE=3s sbatch --wait -c 2 "$scripts/slurm-remote.sbatch" ./program
allocation=$!
await has_workers $(($(nproc) > 1 ? 2 : 1))
PLAIT_BACKEND=remote ./program 1 | diff expected -
wait "$allocation"

echo "== remote, drained by Slurm's signal while another allocation takes over"
job=$(sbatch --parsable "$scripts/slurm-remote.sbatch" ./program)
await has_workers 1
mkdir gates
start env PLAIT_BACKEND=remote PLAIT_MAX_DELIVERIES=1 ./program 1 "$scratch/gates" >got
caller=$!
await test -e gates/at.0.here
scancel --signal=TERM "$job"
is_draining() {
    "$plait" status --json | grep '"state": "draining"' >/dev/null
}
await is_draining
successor=$(sbatch --parsable "$scripts/slurm-remote.sbatch" ./program)
await has_workers 2
touch gates/go.0
wait "$caller"
diff expected got
scancel "$successor"
await is_idle
scontrol show job "$job" | grep JobState=COMPLETED
