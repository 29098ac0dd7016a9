#!/bin/sh
# Filters a corpus as a Slurm array. The tasks share one output folder and one report.
#   sbatch pipelines/slurm.sh /data/crawl /data/filtered
# Submit it again, or only some tasks with --array, to finish after a failure: shards that are done are not redone.
# The file system must support flock across nodes, as NFS 4, GPFS and Lustre mounted with `flock` do.
#SBATCH --job-name=hairyo
#SBATCH --array=0-31
#SBATCH --cpus-per-task=16
#SBATCH --mem=8G
#SBATCH --requeue

# The size of the whole array. Slurm's own count would shrink when only some tasks are submitted again.
WORLD_SIZE=${WORLD_SIZE:-32}

exec "${HAIRYO:-hairyo}" filter "$1" --out "$2" --threads "$SLURM_CPUS_PER_TASK" \
    --rank "$SLURM_ARRAY_TASK_ID" --world-size "$WORLD_SIZE"
