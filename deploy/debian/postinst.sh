#!/bin/sh
set -e

case $1 in
configure | abort-upgrade | abort-deconfigure | abort-remove) ;;
*) exit 0 ;;
esac

systemd-sysusers ${DPKG_ROOT:+--root="$DPKG_ROOT"} "${DPKG_ROOT:-}/usr/lib/sysusers.d/flatd.conf"

# True on a first install too. A unit that the operator disabled stays so.
if deb-systemd-helper --quiet was-enabled flatd.service; then
    deb-systemd-helper enable flatd.service >/dev/null || true
else
    deb-systemd-helper update-state flatd.service >/dev/null || true
fi

if [ -z "${DPKG_ROOT:-}" ] && [ -d /run/systemd/system ]; then
    systemctl daemon-reload || true
    deb-systemd-invoke try-restart flatd.service 'flatd@*.service' 'flatd-watch@*.service' \
        'flatd-forward@*.service' || true
    deb-systemd-invoke start flatd.service || true
fi
