#!/bin/sh
# Loads NVIDIA's driver and makes every device node that CUDA opens. beambroker-devices.service runs it as root.
set -u
driver=/proc/driver/nvidia
status=0

ask_driver() {
    nvidia-modprobe "$@" && return
    echo "NVIDIA's driver did not load, or made no device node: nvidia-modprobe $* failed. See the kernel's log." >&2
    status=1
}

# 255 is /dev/nvidiactl. This comes first because the cards are listed only once the driver is loaded.
ask_driver -c 255
for card in "$driver"/gpus/*/information; do
    [ ! -e "$card" ] || ask_driver -c "$(awk '/^Device Minor:/ {print $3}' "$card")"
done
# With -u, only the nodes for unified memory are made.
ask_driver -u -c 0
# A card that is divided by MIG has a node for each of its parts.
for part in "$driver"/capabilities/gpu*/mig/gi*/access "$driver"/capabilities/gpu*/mig/gi*/ci*/access; do
    [ ! -e "$part" ] || ask_driver -f "$part"
done
exit "$status"
