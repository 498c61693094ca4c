#!/usr/bin/env bash
# Runs one shard of a batch in each task of a Slurm array; see docs/clusters.md.
#   sbatch --array=0-7 scripts/cluster/slurm-array.sh REPORT_DIR SUBCOMMAND ARGS...
# GPUIMG names the program. GPUIMG_SHARDS is the shard count, where the array holds only some.
#SBATCH --job-name=gpuimg
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

# Slurm runs a copy of this file, so it can source nothing from beside it.
die() {
  echo "slurm-array.sh: $*" >&2
  exit 2
}

[[ $# -ge 3 && -n ${SLURM_ARRAY_TASK_ID:-} ]] ||
  die "usage: sbatch --array=0-7 slurm-array.sh REPORT_DIR SUBCOMMAND ARGS..."
reports=$1 subcommand=$2 shard=$SLURM_ARRAY_TASK_ID
shift 2

count=${GPUIMG_SHARDS:-$SLURM_ARRAY_TASK_COUNT}
[[ $count =~ ^[1-9][0-9]*$ ]] || die "GPUIMG_SHARDS is '$count'; give a count, such as 8"
((SLURM_ARRAY_TASK_MAX < count)) ||
  die "task $SLURM_ARRAY_TASK_MAX is not a shard of $count; number the array from 0, or set GPUIMG_SHARDS"

# A second try of tasks 0-2 looks like a whole array of three, so the first count is kept.
# A link appears whole or not at all, however many tasks race to make it.
mkdir -p -- "$reports"
ln -sT -- "$count" "$reports/.shards" 2>/dev/null || true
first_count=$(readlink -- "$reports/.shards") || die "cannot make a link in $reports"
((count == first_count)) ||
  die "$reports is for $first_count shards, not $count; set GPUIMG_SHARDS=$first_count, or use a new folder"

# A requeued task keeps its job's number. With exec, Slurm's signals go straight to gpuimg.
report=$reports/shard-$shard-job-$SLURM_ARRAY_JOB_ID-try-${SLURM_RESTART_COUNT:-0}.json
exec "${GPUIMG:-gpuimg}" "$subcommand" --shard "$shard/$count" --resume --report "$report" "$@"
