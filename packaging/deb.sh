#!/usr/bin/env bash
# Makes a .deb of a build, for the release of Debian or Ubuntu that it was built on, and prints its path.
#
#   packaging/deb.sh BUILD_DIRECTORY OUTPUT_DIRECTORY
#
# DEBFULLNAME and DEBEMAIL name its maintainer.
set -euo pipefail
umask 022

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
build=${1:?the build directory is missing}
output=${2:?the output directory is missing}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
root=$scratch/root

DESTDIR=$root cmake --install "$build" --prefix /usr --strip >/dev/null
gzip -9n "$root/usr/share/man/man1/beambroker.1"
install -Dm644 "$here/beambroker.json" "$root/etc/beambroker/beambroker.json"
install -Dm755 -t "$root/DEBIAN" "$here"/debian/{postinst,prerm,postrm}
echo /etc/beambroker/beambroker.json >"$root/DEBIAN/conffiles"

# The modules are left out: they need NVIDIA's libraries or Open MPI, and the program runs without them.
mkdir "$scratch/debian"
touch "$scratch/debian/control"
depends=$(cd "$scratch" && find root -type f \( -path '*/bin/beambroker' -o -name beambroker-fft-probe \) -print0 |
    xargs -0 dpkg-shlibdeps -O --warnings=0)

version=$("$root/usr/bin/beambroker" --version | cut -d' ' -f2)
architecture=$(dpkg --print-architecture)
cat >"$root/DEBIAN/control" <<END
Package: beambroker
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-Local build} <${DEBEMAIL:-root@localhost}>
Section: science
Priority: optional
Installed-Size: $(du -sk "$root" | cut -f1)
Depends: ${depends#shlibs:Depends=}, systemd | systemd-standalone-sysusers | systemd-sysusers
Suggests: openmpi-bin
Description: daemon that saves, analyses and publishes X-ray detector frames
 It pulls frames from a detector or a camera over ZeroMQ, saves them under a
 NeXus master file, and analyses them on an NVIDIA GPU or on the CPU.
END

mkdir -p "$output"
package=$output/beambroker_${version}_$architecture.deb
dpkg-deb --root-owner-group --build "$root" "$package" >/dev/null
echo "$package"
