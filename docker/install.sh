#!/bin/sh
# Installs the .deb into an image that has no systemd.
set -eu
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends systemd-standalone-sysusers "$1"
rm -rf /var/lib/apt/lists/*
install -d -o beambroker -g beambroker /var/lib/beambroker
