#!/usr/bin/env bash
# Tries the README's commands as a new user would, in a root that has nothing but the base system. It must run as root.
#
#   tests/bare_check.sh [--cuda] [--suite NAME] [--keyring FILE] [STEP]...
#
#   demo       ./run demo installs what it needs, and ends in a complete series with a live page
#   optional   after that: an ordinary user builds without the optional packages and without a network, and is told
#              what was left out; it is taken up once it can be had
#   test       ./run test
#
# --cuda lends the root this machine's CUDA toolkit. NAME is a release of Debian or Ubuntu; the default is bookworm.
# FILE has the keys of that release's archive, if this machine does not.
# The compiler's cache is shared with this machine. BEAMBROKER_BARE_ROOT names a root that is kept, and used again.
set -euo pipefail
source_tree=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=cmake/packages.sh
source "$source_tree/cmake/packages.sh"

suite=bookworm
lent=()
keyring=()
while [[ ${1:-} == --* ]]; do
    case $1 in
    --cuda) lent+=(--ro-bind "$(realpath "${CUDA_HOME:-/usr/local/cuda}")" /usr/local/cuda) ;;
    --keyring) keyring=("--keyring=$2") && shift ;;
    --suite) suite=$2 && shift ;;
    *) echo "unknown option $1" >&2 && exit 2 ;;
    esac
    shift
done
steps=("$@")
((${#steps[@]} > 0)) || steps=(demo optional)

install_missing mmdebstrap distro-info-data bubblewrap ccache git
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
chmod 755 "$scratch"
root=${BEAMBROKER_BARE_ROOT:-$scratch/root}
cache=$(ccache --get-config cache_dir)
mkdir -p "$cache"

make_root() {
    local components=main
    grep -q ",$suite," /usr/share/distro-info/debian.csv || components=main,universe
    mmdebstrap --quiet --variant=minbase --include=apt --dpkgopt=force-unsafe-io --components="$components" \
        "${keyring[@]}" "$suite" "$root"
    # The network's own ways: its names, and the certificates of its proxy.
    cp -L /etc/hosts /etc/resolv.conf "$root/etc"
    cp -L /etc/ssl/certs/ca-certificates.crt "$root/etc/site-certificates.crt"
}

copy_source() {
    mkdir -p "$root/source"
    git -C "$source_tree" ls-files -z --cached --others --exclude-standard |
        tar -C "$source_tree" --null --ignore-failed-read -T - -c | tar -C "$root/source" -x
}

# Runs a command in the root, after any further options for bwrap. Its mounts and processes end with it.
inside() {
    local variable passed=()
    # The locale is part of what ccache compares.
    for variable in BEAMBROKER_WERROR LANG LC_ALL LC_CTYPE LC_MESSAGES {http,https,no}_proxy npm_config_registry; do
        [[ -z ${!variable:-} ]] || passed+=(--setenv "$variable" "${!variable}")
    done
    if [[ -n ${BEAMBROKER_TEST_DATA:-} ]]; then
        passed+=(--ro-bind "$BEAMBROKER_TEST_DATA" /mnt --setenv BEAMBROKER_TEST_DATA /mnt)
    fi
    bwrap --bind "$root" / --proc /proc --dev /dev --perms 1777 --tmpfs /dev/shm --ro-bind /sys /sys --cap-add ALL \
        --unshare-pid --die-with-parent --chdir /source --bind "$cache" /var/cache/ccache "${lent[@]}" \
        --clearenv --setenv PATH /usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin --setenv HOME /root \
        --setenv CCACHE_DIR /var/cache/ccache --setenv CCACHE_BASEDIR /source --setenv CCACHE_NOHASHDIR 1 \
        --setenv NODE_EXTRA_CA_CERTS /etc/site-certificates.crt "${passed[@]}" "$@" </dev/null
}

fail() {
    tail -n 60 "$scratch/said" >&2
    echo "FAILED: $*" >&2
    exit 1
}

try() { inside "$@" >"$scratch/said" 2>&1 || fail "$* ended with $?"; }
says() { for words; do grep -qF -- "$words" "$scratch/said" || fail "it did not say: $words"; done; }
says_nothing_of() { for words; do ! grep -qF -- "$words" "$scratch/said" || fail "it said: $words"; done; }

step_demo() {
    try ./run demo
    grep -E '^(Left out|The live page|series 1 is)' "$scratch/said"
    says 'complete: 100 of 100' 'The live page is at' 'Left out: the module for several ranks' 'Left out: the tests'
    if ((${#lent[@]} > 0)); then says_nothing_of 'Left out: the GPU'; else says 'Left out: the GPU'; fi
}

# It goes on in the same build folder, so that only what differs is compiled.
step_optional() {
    local user=(setpriv --reuid nobody --regid nogroup --clear-groups env HOME=/tmp CCACHE_DIR=/tmp/ccache)
    inside dpkg --remove libsystemd-dev npm >/dev/null
    rm -rf "$root"/source/{demo-data,build/web/{work,is_built}}
    inside chown -R nobody /source
    try --unshare-net "${user[@]}" ./run demo --frames 3
    says 'complete: 3 of 3' 'Left out: the systemd service' 'Left out: the live page. npm was not found'
    says_nothing_of 'The live page is at'
    try "${user[@]}" cmake --install build --prefix /tmp/installed
    [[ ! -e $root/tmp/installed/lib/systemd ]] || fail "a unit was installed for a program that cannot answer systemd"

    try apt-get install -y --no-install-recommends libsystemd-dev npm
    try --unshare-net "${user[@]}" ./run demo --frames 3
    says 'complete: 3 of 3' 'Left out: the live page. npm could not fetch' 'built without the live page'
    says_nothing_of 'The live page is at' 'Left out: the systemd service'

    try "${user[@]}" ./run demo --frames 3
    says 'complete: 3 of 3' 'The live page is at'
    says_nothing_of 'Left out: the live page'
}

step_test() { inside ./run test -q; }

[[ -d $root/etc ]] || make_root
copy_source
for step in "${steps[@]}"; do
    echo "-- $step, in a bare $suite (at $SECONDS s)"
    "step_$step"
done
echo "The bare $suite passed in $SECONDS s: ${steps[*]}"
