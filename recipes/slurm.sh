#!/usr/bin/env bash
# Runs a round as a Slurm job array, then merges it. Start it from a folder that every node shares.
#
#   locarena approve-cost round.toml      # once, if the round spends money
#   recipes/slurm.sh round.toml 8 [sbatch flags, such as --cpus-per-task=4]
#
# A requeued task resumes by itself. If one fails for good, the merge names it; to run task 2 of 8 again:
#   sbatch --array=2 --wrap 'locarena run round.toml --shard auto/8'
set -euo pipefail
round=${1:?give a manifest} shards=${2:?give the number of shards}
shift 2
locarena=$(printf %q "$(command -v locarena)")
round=$(printf %q "$round")
mkdir -p evidence/slurm

array=$(sbatch --parsable --job-name=locarena --array="0-$((shards - 1))" --requeue --open-mode=append \
    --output=evidence/slurm/%A_%a.log "$@" --wrap "exec $locarena run $round --shard auto/$shards")
merge=$(sbatch --parsable --job-name=locarena-merge --dependency="afterany:${array%%;*}" \
    --output=evidence/slurm/%j-merge.log "$@" --wrap "exec $locarena merge $round")
echo "array $array, merge $merge; the verdict will be in evidence/slurm/${merge%%;*}-merge.log"
