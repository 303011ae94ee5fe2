#!/usr/bin/env bash
# Makes an archive that runs wherever it is unpacked, with no network and no installation, and prints its path. It
# holds every library but glibc's, libstdc++, the NVIDIA driver's and Open MPI, which must be the cluster's own.
#
#   packaging/bundle.sh BUILD_DIRECTORY OUTPUT_DIRECTORY [--with-cuda-libraries]
set -euo pipefail
umask 022

build=${1:?the build directory is missing}
output=${2:?the output directory is missing}
left_out='c|m|dl|rt|pthread|resolv|stdc\+\+|gcc_s|cuda'
case ${3:-} in
--with-cuda-libraries) ;;
'') left_out+='|cufft|nvrtc|nvJitLink' ;;
*) echo "unknown option $3" >&2 && exit 2 ;;
esac
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

name=beambroker-$("$build/beambroker" --version | cut -d' ' -f2)-$(uname -m)
root=$scratch/$name
DESTDIR=$scratch cmake --install "$build" --prefix "/$name" --strip >/dev/null
rm -rf "$root/lib/systemd" "$root/lib/sysusers.d" # the unit would name a fixed place
mapfile -t programs < <(find "$root" -type f \( -path '*/bin/beambroker' -o -name 'beambroker-fft-*' \))
runtime=$root/lib/runtime
mkdir "$runtime"

ldd "${programs[@]}" | awk '$2 == "=>" && $3 ~ /^\// {print $3}' | sort -u | grep -Ev "/lib($left_out)\.so" |
    while read -r library; do
        cp -L "$library" "$runtime"
        # NVRTC loads this one by itself.
        [[ $library != */libnvrtc.so* ]] || cp -L "${library%/*}"/libnvrtc-builtins.so.* "$runtime"
        package=$(dpkg-query -S "*/${library##*/}" 2>/dev/null | head -1 | cut -d: -f1) || continue
        notice=/usr/share/doc/$package/copyright
        [[ ! -f $notice ]] || install -Dm644 "$notice" "$root/share/doc/beambroker/licences/$package"
    done

# A search path of the old kind also holds for the libraries' own needs.
for program in "${programs[@]}"; do
    before=$(patchelf --print-rpath "$program")
    patchelf --force-rpath --set-rpath "\$ORIGIN/$(realpath --relative-to "${program%/*}" "$runtime")${before:+:$before}" \
        "$program"
done

mkdir -p "$output"
tar -C "$scratch" --owner=0 --group=0 -czf "$output/$name.tar.gz" "$name"
echo "$output/$name.tar.gz"
