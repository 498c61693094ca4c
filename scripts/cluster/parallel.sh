#!/usr/bin/env bash
# Runs a batch with GNU parallel, one shard in each job slot; see docs/clusters.md.
# JOBS is the number of slots on each host, and GPUIMG names the program.
set -euo pipefail

die() {
  echo "parallel.sh: $*" >&2
  exit 2
}

# By default, parallel leaves a job 0.35 s between SIGTERM and SIGKILL: too little for a report.
options=(--null --line-buffer --termseq "TERM,30000,KILL,25")
hosts=1
if [[ ${1:-} == --sshloginfile && $# -ge 2 ]]; then
  hosts=$(grep -cvE '^\s*(#|$)' -- "$2") || die "$2 names no host"
  # parallel looks for a bare name in its own folder too.
  options+=(--sshloginfile "$(realpath -- "$2")" --workdir "$PWD")
  shift 2
fi
[[ $# -ge 4 && $1 =~ ^[1-9][0-9]*$ ]] ||
  die "usage: parallel.sh [--sshloginfile FILE] JOBS REPORT_DIR SUBCOMMAND ARGS..."
jobs=$1 reports=$2 subcommand=$3
shift 3
count=$((jobs * hosts))
attempt=$(date -u +%Y%m%dT%H%M%S)-$$

# Whole command lines and no template, in which parallel would replace the braces of a pattern.
commands() {
  local shard words
  for ((shard = 0; shard < count; ++shard)); do
    words=("${GPUIMG:-gpuimg}" "$subcommand" --shard "$shard/$count" --resume
      --report "$reports/shard-$shard-$attempt.json" "$@")
    printf 'exec %s\0' "${words[*]@Q}"
  done
}

mkdir -p -- "$reports"
exec parallel --jobs "$jobs" "${options[@]}" < <(commands "$@")
