#!/usr/bin/env bash
# What CI cannot do: runs the GPU tests, compute-sanitizer, the end-to-end tests and the benchmark on this machine's GPU.
#
#   tests/gpu_check.sh [BUILD_DIRECTORY [tests|sanitizer|e2e|bench]...]
#
# The directory needs only the two programs, beambroker and gpu_tests. BEAMBROKER_TEST_DATA and
# BEAMBROKER_TEST_PYTHON are read as by `./run test`.
set -uo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
build=$(cd "${1:-$here/../build}" && pwd) || exit 2
steps=("${@:2}")
((${#steps[@]} > 0)) || steps=(tests sanitizer e2e bench)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

step_tests() { "$build/gpu_tests"; }

sanitize() {
    local tool=$1
    shift
    compute-sanitizer --tool "$tool" --error-exitcode 1 --print-limit 5 "$@"
}

step_sanitizer() {
    local tool status=0
    for tool in memcheck racecheck; do
        echo "-- $tool"
        sanitize "$tool" "$build/gpu_tests" '~[refusal]' || status=1
        if [[ -n ${BEAMBROKER_TEST_DATA:-} ]]; then
            sanitize "$tool" "$build/beambroker" process "$BEAMBROKER_TEST_DATA/thaumatin-stills" -o "$scratch" \
                --set compute.device=gpu --set compute.workers=2 || status=1
        fi
    done
    # These tests have CUDA refuse calls on purpose, which the sanitizer would report as errors.
    echo "-- memcheck, with forced failures"
    sanitize memcheck --report-api-errors no "$build/gpu_tests" '[refusal]~[whole-card]' || status=1
    return "$status"
}

step_e2e() {
    BEAMBROKER_BINARY=$build/beambroker "${BEAMBROKER_TEST_PYTHON:-python3}" -m pytest "$here/e2e" -q -s --tb=short
}

step_bench() {
    local frame
    for frame in typical light heavy; do
        "$build/beambroker" bench --frame "$frame" --set compute.device=gpu || return 1
    done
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
