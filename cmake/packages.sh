# shellcheck shell=bash disable=SC2034
# The Debian and Ubuntu packages that the project needs, for ./run and .ci/run.

# Of "a|b", the first that the distribution has is taken.
build_packages=(
    g++ cmake ninja-build ccache pkg-config
    libzmq3-dev "cppzmq-dev|libzmq3-dev" nlohmann-json3-dev libspdlog-dev libfmt-dev libhdf5-dev
    liblz4-dev libzstd-dev zlib1g-dev libbz2-dev libcbor-dev libcli11-dev libvalijson-dev libsystemd-dev
    libmd-dev gemmi-dev tao-pegtl-dev libtiff-dev libfftw3-dev libvkfft-dev libeigen3-dev libhwy-dev
    libcpp-httplib-dev libpng-dev libcereal-dev
)
# Node.js from its own makers has npm in it, and would be replaced by the distribution's.
command -v npm >/dev/null || build_packages+=(npm)
packaging_packages=(dpkg-dev patchelf)
test_packages=(
    "catch2|libcatch2-dev" librapidcheck-dev python3-pytest python3-numpy python3-h5py python3-zmq python3-cbor2
    python3-hdf5plugin bitshuffle hdf5-filter-plugin python3-sasmodels python3-sasdata python3-scipy
    python3-pil python3-prometheus-client python3-pip python3-setuptools iproute2 curl chromium
    libopenmpi-dev openmpi-bin
)

is_installed() { [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }

# Prints which one of "a|b" to use: the first that is installed or that can be.
choose_package() {
    local name
    for name in ${1//|/ }; do
        if is_installed "$name" || [[ $(apt-cache policy "$name" 2>/dev/null) == *'Candidate: '[0-9]* ]]; then
            echo "$name"
            return
        fi
    done
    echo "${1%%|*}"
}

list_missing() {
    local wanted name
    for wanted in "$@"; do
        name=$(choose_package "$wanted")
        is_installed "$name" || echo "$name"
    done | sort -u
}

install_missing() {
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian or Ubuntu. These packages' equivalents must be installed: $*" >&2
        return
    fi
    [[ -n $(list_missing "$@") ]] || return 0

    local as_root=() missing
    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null; then
            echo "Ask an administrator to install: $(list_missing "$@" | xargs)" >&2
            return 1
        fi
        as_root=(sudo)
    fi
    # One unreachable source must not stop the packages that the others have.
    "${as_root[@]}" apt-get update -qq || true
    mapfile -t missing < <(list_missing "$@")
    echo "Installing missing packages: ${missing[*]}"
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}
