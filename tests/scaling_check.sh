#!/usr/bin/env bash
# What CI cannot do: times `process` on the CPU with one worker a rank, start-up included. It needs about 16 cores.
#
#   tests/scaling_check.sh [BUILD_DIRECTORY [RANKS...]]
#
# It fails if a series is not complete, or if 8 ranks are less than 6 times as fast as 1.
# BEAMBROKER_TEST_DATA and BEAMBROKER_TEST_PYTHON (with h5py) are read as by `./run test`. BEAMBROKER_MPIRUN is the
# launcher, with any options. Each run writes BEAMBROKER_SCALING_FRAMES frames of 3.3 MB under TMPDIR.
set -euo pipefail
export LC_ALL=C

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
build=$(cd "${1:-$here/../build}" && pwd) || exit 2
ranks=("${@:2}")
((${#ranks[@]} > 0)) || ranks=(1 2 4 8)
stills=${BEAMBROKER_TEST_DATA:?must name the folder with thaumatin-stills}/thaumatin-stills
frames=${BEAMBROKER_SCALING_FRAMES:-1792}
read -ra mpirun <<<"${BEAMBROKER_MPIRUN:-mpirun}"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Runs a `process` command, and shows its output only if the series is not complete.
expect_complete() {
    local count=$1
    shift
    "$@" --set compute.device=cpu >"$scratch/log" 2>&1 &&
        grep -q "is complete: $count of $count " "$scratch/log" && return
    cat "$scratch/log"
    echo "FAILED: $*"
    exit 1
}

# One long master, as an experiment leaves it. Naming a short one many times would time the reading of its mask.
repeat_frames() {
    "${BEAMBROKER_TEST_PYTHON:-python3}" - "$1" "$frames" <<'END'
import sys

import h5py
import numpy as np

frames = int(sys.argv[2])
with h5py.File(sys.argv[1], "r+") as master:
    entry = master["entry"]
    stills = entry["data/data"]
    source = h5py.VirtualSource(stills.virtual_sources()[0].file_name, "/entry/data/data", stills.shape, stills.dtype)
    layout = h5py.VirtualLayout((frames, *stills.shape[1:]), stills.dtype)
    for first in range(0, frames, len(stills)):
        count = min(len(stills), frames - first)
        layout[first : first + count] = source[:count]
    del entry["data/data"], entry["data/data_000001"]
    entry["data"].create_virtual_dataset("data", layout)
    entry["instrument/detector/detectorSpecific/nimages"][()] = frames
    axes = entry["sample/transformations"]
    omega = axes.pop("omega")
    axes.create_dataset("omega", data=np.resize(omega, frames)).attrs.update(omega.attrs)
END
}

files=("$stills"/*.cbf.bz2)
expect_complete "${#files[@]}" "$build/beambroker" process "${files[@]}" -o "$scratch/input"
master=("$scratch"/input/*_master.h5)
repeat_frames "${master[0]}"

lscpu | grep -E '^(Model name|CPU\(s\)|Socket\(s\)|Core\(s\) per socket|Thread\(s\) per core):' | tr -s ' '
echo "$frames frames, $(nproc) CPUs usable, written to $(stat -f -c %T "$scratch")"
printf '%5s %9s %9s %9s\n' ranks seconds frames/s speed-up
declare -A took_us
for n in "${ranks[@]}"; do
    start_us=${EPOCHREALTIME/./}
    expect_complete "$frames" "${mpirun[@]}" --bind-to none -n "$n" "$build/beambroker" process "${master[0]}" \
        -o "$scratch/output" --set compute.workers=1 \
        --set 'analysis.index={"enabled": true, "unit_cell": [57.8, 57.8, 150, 90, 90, 90]}'
    took_us[$n]=$((${EPOCHREALTIME/./} - start_us))
    awk -v n="$n" -v frames="$frames" -v us="${took_us[$n]}" -v one_us="${took_us[1]:-0}" 'BEGIN {
        printf "%5d %9.1f %9.1f %9s\n", n, us / 1e6, frames * 1e6 / us, one_us ? sprintf("%.2f", one_us / us) : "-" }'
    rm -rf "$scratch/output"
done

if [[ ! -v took_us[1] || ! -v took_us[8] ]]; then
    echo "every series is complete; the speed-up is judged only with 1 and 8 ranks"
elif ((took_us[1] < 6 * took_us[8])); then
    echo "FAILED: 8 ranks are less than 6 times as fast as 1"
    exit 1
else
    echo "passed: 8 ranks are at least 6 times as fast as 1"
fi
