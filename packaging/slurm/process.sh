#!/usr/bin/env bash
# Processes files as one series, with a rank for each GPU. Adapt the sizes below, or give them to sbatch.
#
#   sbatch process.sh OUTPUT_DIRECTORY INPUT... [OPTION...]
#
# Every node must see the inputs and the output directory, and have beambroker on its PATH.
#SBATCH --job-name=beambroker-process
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-task=1
#SBATCH --cpus-per-task=8
#SBATCH --mem-per-cpu=2G
#SBATCH --time=01:00:00
# The ranks stop in order two minutes before the limit, as they do on `scancel --signal=USR1 JOB`.
#SBATCH --signal=USR1@120
# This script goes on to `recover` if another node fails.
#SBATCH --no-kill
set -uo pipefail

directory=${1:?usage: sbatch process.sh OUTPUT_DIRECTORY INPUT... [OPTION...]}
shift

# Since Slurm 22.05, srun does not take --cpus-per-task from sbatch.
srun --mpi=pmix --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK" beambroker process -o "$directory" "$@"
status=$?

case $status in
0 | 2) ;;
# Frames are missing, but the files are finished. srun still logs that it cancels the step.
3) ;;
*) [[ ! -d $directory ]] || beambroker recover "$directory" ;;
esac
exit "$status"
