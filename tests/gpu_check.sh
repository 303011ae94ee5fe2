#!/usr/bin/env bash
# What CI cannot do: runs the GPU tests, compute-sanitizer, the end-to-end tests and the benchmark on this machine's GPU.
#
#   tests/gpu_check.sh [BUILD_DIRECTORY [tests|sanitizer|faults|ranks|e2e|bench|crystals]...]
#
# The directory needs only beambroker, beambroker-* and gpu_tests; decode_bench is run if it is there.
# BEAMBROKER_TEST_DATA and BEAMBROKER_TEST_PYTHON are read as by `./run test`.
set -uo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
build=$(cd "${1:-$here/../build}" && pwd) || exit 2
steps=("${@:2}")
((${#steps[@]} > 0)) || steps=(tests sanitizer faults ranks e2e bench crystals)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

every_stage='{"spots": {"method": "adaptive", "d_min_A": 2}, "azint": {"sectors": 4, "clip": {"enabled": true, "passes": 1}},
    "index": {"enabled": true, "unit_cell": [57.8, 57.8, 150, 90, 90, 90]}, "integrate": {"radial_background": "on"},
    "beam": {"enabled": true}, "rois": {"box": {"box_px": [500, 500, 1000, 1000]}, "ring": {"q_inv_A": [1.0, 1.1]}}}'

step_tests() { "$build/gpu_tests"; }

# Each run prints its output in one piece, so that they can go side by side.
sanitize() {
    local tool=$1 output status=0
    shift
    output=$(compute-sanitizer --tool "$tool" --error-exitcode 1 --print-limit 5 "$@" 2>&1) || status=1
    printf -- '-- %s %s\n%s\n' "$tool" "${*:1:4}" "$output"
    return "$status"
}

step_sanitizer() {
    local tool slow run runs=() status=0
    # Making hundreds of FFT plans, or following large blocks or a library's kernels for races, takes too long.
    local -A left_out=([memcheck]='~[many-plans]' [racecheck]='~[fft]~[many-fits]~[large-blocks]~[large-chunk]~[damaged]~[decoder]')
    for tool in memcheck racecheck; do
        sanitize "$tool" "$build/gpu_tests" "~[refusal]~[many-frames]~[many-damaged]${left_out[$tool]}" &
        runs+=($!)
        [[ -n ${BEAMBROKER_TEST_DATA:-} ]] || continue
        sanitize "$tool" "$build/beambroker" process "$BEAMBROKER_TEST_DATA"/thaumatin-stills/*000[13].cbf.bz2 \
            -o "$scratch/$tool" --set compute.device=gpu --set compute.workers=2 --set compute.fft_backend=fftw \
            --set "analysis=$every_stage" &
        runs+=($!)
    done
    for slow in '[damaged]' '[decoder]'; do
        sanitize racecheck "$build/gpu_tests" "$slow" &
        runs+=($!)
    done
    sanitize memcheck "$build/gpu_tests" '[many-damaged]' &
    runs+=($!)
    # These tests have CUDA refuse calls on purpose, which the sanitizer would report as errors.
    sanitize memcheck --report-api-errors no "$build/gpu_tests" '[refusal]~[whole-card]' &
    runs+=($!)
    for run in "${runs[@]}"; do wait "$run" || status=1; done
    return "$status"
}

run_pytest() {
    BEAMBROKER_BINARY=$build/beambroker "${BEAMBROKER_TEST_PYTHON:-python3}" -m pytest -q -s --tb=short "$@"
}

step_faults() { run_pytest "$here/e2e/test_gpu_faults.py"; }

step_ranks() { run_pytest "$here"/e2e/test_ranks_*.py; }

step_e2e() { run_pytest "$here/e2e" --ignore "$here/e2e/test_gpu_faults.py" --ignore-glob '*/test_ranks_*'; }

step_bench() {
    local real=() status=0
    [[ -z ${BEAMBROKER_TEST_DATA:-} ]] || real=(--input "$BEAMBROKER_TEST_DATA"/thaumatin-stills/*.cbf.bz2)
    "$build/beambroker" bench --set compute.device=gpu --directory "$scratch" --frame typical,light,heavy \
        --finder dispersion,adaptive "${real[@]}" || status=1
    "$build/beambroker" bench --set compute.device=gpu --only engine --frame raw --detector 9M || status=1
    [[ ! -x $build/decode_bench ]] || "$build/decode_bench" || status=1
    return "$status"
}

# The six stills that are hits, and the lists on which other indexers have been timed.
step_crystals() {
    local real=()
    [[ -z ${BEAMBROKER_TEST_DATA:-} ]] || real=(
        --input "$BEAMBROKER_TEST_DATA"/thaumatin-stills/*_00{01,03,05,09,13,15}.cbf.bz2
        --lists "$BEAMBROKER_TEST_DATA"/spot-lists/lysozyme-stills/image*.txt
        --set 'analysis.index.unit_cell=[57.8,57.8,150,90,90,90]')
    "$build/beambroker" bench --set compute.device=gpu --only index,chain "${real[@]}"
}

nvidia-smi --query-gpu=name,driver_version --format=csv,noheader || exit 1
failed=()
for step in "${steps[@]}"; do
    echo "== $step"
    "step_$step" || failed+=("$step")
done
if ((${#failed[@]} > 0)); then
    echo "FAILED: ${failed[*]}"
    exit 1
fi
echo "passed: ${steps[*]}"
