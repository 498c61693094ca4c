#!/usr/bin/env bash
# A private Slurm for trying slurm-array.sh: all its files are in DIR, and it listens on loopback.
#   one-node-slurm.sh start DIR; export SLURM_CONF=DIR/slurm.conf; ...; one-node-slurm.sh stop DIR
# The exit status is 3 on a machine where Slurm cannot be kept to loopback.
set -euo pipefail
PATH=$PATH:/usr/sbin

die() {
  echo "one-node-slurm.sh: $1" >&2
  exit "${2:-1}"
}

[[ $# == 2 && $1 =~ ^(start|stop)$ ]] || die "usage: one-node-slurm.sh start|stop DIR" 2
dir=$(realpath -m -- "$2")
[[ $dir =~ ^[[:alnum:]/._-]{1,80}$ ]] || die "DIR must be a short, plain path, to hold sockets" 2
export SLURM_CONF=$dir/slurm.conf

# within SECONDS COMMAND...: repeats the command until it succeeds.
within() {
  local end=$((SECONDS + $1))
  until "${@:2}"; do
    ((SECONDS < end)) || return 1
    sleep 0.1
  done
}

# The command line tells our daemon from a process that has since been given its number.
running() { [[ -f $dir/$1.pid ]] && grep -qsaF "$dir/" "/proc/$(<"$dir/$1.pid")/cmdline"; }
ended() { ! running "$1"; }
node_is_idle() { [[ $(sinfo --noheader --format=%T 2>/dev/null) == idle ]]; }
queue_is_empty() { [[ -z $(squeue --noheader 2>/dev/null) ]]; }

# Below the range from which the kernel serves outgoing connections.
free_port() {
  local port
  while port=$((20000 + RANDOM % 12000)); do
    [[ $port == "${1:-}" || -n $(ss -Htan "sport = :$port") ]] || break
  done
  echo "$port"
}

# write_configuration ADDRESS
write_configuration() {
  local host port
  host=$(hostname -s) port=$(free_port)
  cat >"$SLURM_CONF" <<EOF
ClusterName=gpuimg
SlurmctldHost=$host($1)
SlurmctldPort=$port
SlurmdPort=$(free_port "$port")
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$dir/munge.socket
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool
SlurmctldPidFile=$dir/state/slurmctld.pid
SlurmdPidFile=$dir/spool/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
KillWait=10
# Four tasks at a time, however many cores there are.
SlurmdParameters=config_overrides
NodeName=$host NodeAddr=$1 CPUs=4
PartitionName=all Nodes=ALL Default=YES
EOF
}

# launch DAEMON ARGS...
launch() {
  "$@" </dev/null >"$dir/$1.log" 2>&1 &
  echo $! >"$dir/$1.pid"
}

check_loopback() {
  local addresses
  addresses=$(ss -Hltunp | grep -F "pid=$(<"$dir/$1.pid")," | awk '{ print $5 }') ||
    die "$1 is not listening"
  ! grep -qv '^127\.' <<<"$addresses" || die "$1 listens on $addresses, beyond loopback" 3
}

start() {
  local address daemon
  for daemon in munged slurmctld slurmd; do
    command -v "$daemon" >/dev/null || die "$daemon is missing; install slurm-wlm and munge"
    ended "$daemon" || die "$daemon already runs in $dir"
  done
  # Slurm binds either to every address, or to that of the host's name.
  address=$(getent ahostsv4 "$(hostname)" | awk 'NR == 1 { print $1 }') || true
  [[ $address == 127.* ]] || die "this host's name is '$address', which is not on loopback" 3

  # munged refuses a socket whose folders others cannot enter, or can write to.
  (umask 022 && mkdir -p "$dir/state" "$dir/spool")
  [[ -f $dir/munge.key ]] || mungekey --keyfile="$dir/munge.key"
  write_configuration "$address"

  trap 'tail -n 5 "$dir"/*.log >&2; stop_daemons' EXIT
  launch munged --foreground --socket="$dir/munge.socket" --key-file="$dir/munge.key" \
    --pid-file="$dir/state/munged.pid" --seed-file="$dir/state/munged.seed" --origin="$address"
  within 10 test -S "$dir/munge.socket" || die "munged did not start"
  launch slurmctld -D -c -f "$SLURM_CONF"
  launch slurmd -D -c -f "$SLURM_CONF"
  within 30 node_is_idle || die "the node did not come up"
  check_loopback slurmctld
  check_loopback slurmd
  trap - EXIT
  echo "export SLURM_CONF=$SLURM_CONF"
}

stop_daemons() {
  local daemon
  for daemon in slurmd slurmctld munged; do
    if running "$daemon"; then
      kill "$(<"$dir/$daemon.pid")" || true
      within 10 ended "$daemon" || kill -KILL "$(<"$dir/$daemon.pid")"
    fi
    rm -f "$dir/$daemon.pid"
  done
}

stop() {
  # Jobs would outlive the daemons.
  if running slurmctld; then
    scancel --partition=all || true
    within 15 queue_is_empty || echo "one-node-slurm.sh: some jobs did not end" >&2
  fi
  stop_daemons
}

"$1"
