#!/bin/sh
set -e

# dpkg would leave what Python has compiled, and with it a package that imports and is empty.
client=${DPKG_ROOT:-}/usr/lib/python3/dist-packages/flatd
[ ! -d "$client" ] || find "$client" -name __pycache__ -prune -exec rm -r {} +

if [ "$1" = remove ] && [ -z "${DPKG_ROOT:-}" ] && [ -d /run/systemd/system ]; then
    deb-systemd-invoke stop 'flatd-*.socket' flatd.service 'flatd@*.service' 'flatd-watch@*.service' \
        'flatd-forward@*.service' || true
fi
