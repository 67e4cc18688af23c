#!/bin/sh
# slurm.sh FOLDER: a private one-node Slurm without accounting, until standard input closes.
# It needs root, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2.
# Once it prints "ready", a client joins its network (nsenter --net) and sources nothing but
# SLURM_CONF=FOLDER/slurm.conf. That network has only loopback, so jobs are offline.
set -eu
if [ $$ != 1 ]; then
    # The kernel ends every daemon and job with the first process of their PID namespace.
    exec unshare --net --uts --pid --kill-child --mount-proc sh "$0" "$@"
fi
folder=$1
export SLURM_CONF="$folder/slurm.conf" PATH="$PATH:/usr/sbin"
mkdir -p "$folder/bin" "$folder/state" "$folder/spool"
hostname localhost
ip link set lo up
# getaddrinfo gives Slurm no IPv4 address while 127.0.0.1 is the only one.
ip address add 127.0.0.2/8 dev lo

# The node claims more than it has: tests check what jobs ask for, and no job runs on the GPU.
cat > "$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$folder/munge.socket
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
SlurmctldLogFile=$folder/slurmctld.log
SlurmdLogFile=$folder/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MinJobAge=3600
KillWait=5
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=64000 Gres=gpu:1
PartitionName=other Nodes=localhost Default=YES
PartitionName=work Nodes=localhost
PartitionName=gpus Nodes=localhost State=DOWN
END
echo "Name=gpu File=/dev/null" > "$folder/gres.conf"

# The plugin's job step drops SLURM_CONF before it calls srun.
cat > "$folder/bin/srun" <<END
#!/bin/sh
SLURM_CONF="$SLURM_CONF" exec $(command -v srun) "\$@"
END
chmod +x "$folder/bin/srun"

mungekey --create --keyfile "$folder/munge.key"
munged --force --key-file "$folder/munge.key" --socket "$folder/munge.socket" \
    --pid-file "$folder/munge.pid" --log-file "$folder/munge.log" --seed-file "$folder/munge.seed"
slurmctld
slurmd
timeout 60 sh -c 'until sinfo --noheader --format %T | grep -q ^idle$; do sleep 0.2; done'
echo ready
cat > /dev/null
