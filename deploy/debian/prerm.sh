#!/bin/sh
set -e

if [ "$1" = remove ] && [ -z "${DPKG_ROOT:-}" ] && [ -d /run/systemd/system ]; then
    deb-systemd-invoke stop 'flatd-*.socket' flatd.service 'flatd@*.service' 'flatd-watch@*.service' \
        'flatd-forward@*.service' || true
fi
