#!/usr/bin/env bash
# Runs the daemon with a rank for each GPU. Adapt the sizes below, or give them to sbatch.
#
#   sbatch serve.sh DATA_DIRECTORY -c SETTINGS [OPTION...]
#
# Every node must reach the detector, see the settings and the data directory, and have beambroker on its PATH.
# The status socket and the page are on the job's first node.
#SBATCH --job-name=beambroker-serve
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-task=1
#SBATCH --cpus-per-task=16
# Each rank holds up to input.buffer_MB of frames.
#SBATCH --mem-per-cpu=2G
#SBATCH --time=12:00:00
# The ranks stop in order five minutes before the limit, as they do on `scancel --signal=USR1 JOB`.
#SBATCH --signal=USR1@300
# This script goes on to `recover` if another node fails.
#SBATCH --no-kill
set -uo pipefail

directory=${1:?usage: sbatch serve.sh DATA_DIRECTORY -c SETTINGS [OPTION...]}
shift

restart_wanted=75
status=$restart_wanted
while ((status == restart_wanted)); do
    # Since Slurm 22.05, srun does not take --cpus-per-task from sbatch.
    srun --mpi=pmix --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK" \
        beambroker serve "$@" --set "writer.directory=\"$directory\""
    status=$?
done

if ((status != 0 && status != 2)) && [[ -d $directory ]]; then
    beambroker recover "$directory"
fi
exit "$status"
