#!/bin/sh
# Measurements cannot be made again, so even a purge leaves /var/lib/flatd* and the user who owns it.
set -e

if [ "$1" = remove ] && [ -z "${DPKG_ROOT:-}" ] && [ -d /run/systemd/system ]; then
    systemctl daemon-reload || true
fi

if [ "$1" = purge ]; then
    if command -v deb-systemd-helper >/dev/null; then
        deb-systemd-helper purge flatd.service >/dev/null || true
    fi
    rm -f "${DPKG_ROOT:-}"/etc/systemd/system/multi-user.target.wants/flatd*@*.service \
        "${DPKG_ROOT:-}"/etc/systemd/system/sockets.target.wants/flatd-*.socket
    rm -rf "${DPKG_ROOT:-}"/var/cache/flatd "${DPKG_ROOT:-}"/var/cache/flatd-[0-9]*
fi
