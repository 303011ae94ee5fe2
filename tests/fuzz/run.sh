#!/usr/bin/env bash
# Runs the libFuzzer targets, one after another, under ASan and UBSan. It installs what is missing.
#
#   tests/fuzz/run.sh [SECONDS [TARGET]...]      600 seconds each, and all targets, unless given
#
# What a target has learnt stays in build-fuzz/corpus/, and an input that fails is saved in build-fuzz/found/.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=$root/build-fuzz
# shellcheck source=cmake/packages.sh
source "$root/cmake/packages.sh"

seconds=${1:-600}
targets=("${@:2}")
if [[ ! $seconds =~ ^[1-9][0-9]*$ ]]; then
    echo "usage: tests/fuzz/run.sh [SECONDS [TARGET]...]" >&2
    exit 2
fi

install_missing "${build_packages[@]}" clang-19 libclang-rt-19-dev
CC=clang-19 CXX=clang++-19 cmake -S "$root" -B "$build" -G Ninja --log-level=NOTICE \
    -DBEAMBROKER_FUZZ=ON -DBEAMBROKER_CUDA=OFF -DBEAMBROKER_WEB=OFF -DBEAMBROKER_MPI=OFF \
    -DBEAMBROKER_SANITIZE=address,undefined,fuzzer-no-link \
    -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS="-O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS" >/dev/null
cmake --build "$build" -j "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target fuzzer -- --quiet

((${#targets[@]} > 0)) || mapfile -t targets < <("$build/fuzzer" --list)
symbols=external_symbolizer_path=$(command -v llvm-symbolizer-19 || command -v addr2line)
export ASAN_OPTIONS=$symbols UBSAN_OPTIONS=$symbols:print_stacktrace=1
mkdir -p "$build/found"
failed=()
for target in "${targets[@]}"; do
    corpus=$build/corpus/$target
    log=$build/$target.log
    "$build/fuzzer" --target="$target" --write-seeds="$corpus"
    # The largest image that the readers accept takes 2 GiB.
    if "$build/fuzzer" --target="$target" -max_total_time="$seconds" -max_len=65536 -print_funcs=0 \
        -timeout=30 -rss_limit_mb=4096 -artifact_prefix="$build/found/$target-" "$corpus" >"$log" 2>&1; then
        echo "$target: $(tail -n 1 "$log")"
    else
        grep -av '^#[0-9]' "$log" | tail -n 60
        failed+=("$target")
    fi
done
if ((${#failed[@]} > 0)); then
    echo "FAILED: ${failed[*]}"
    exit 1
fi
echo "passed: ${targets[*]}"
