#!/usr/bin/env bash
# Packs a finished build as a .deb, and compiles nothing: deploy/package.sh [BUILD [FOLDER]]
set -euo pipefail
umask 022

fail() {
    echo "package.sh: $*" >&2
    exit 1
}

build=${1:-build}
folder=${2:-dist}
debian=$(dirname "$(realpath "${BASH_SOURCE[0]}")")/debian
python_client=$debian/../../client/python
[[ -x $build/daemon/flatd ]] || fail "$build holds no finished build; run ./dev build"
mkdir -p "$folder"
folder=$(realpath "$folder")

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
stage=$work/debian/flatd
meson install -C "$build" --no-rebuild --strip --destdir "$stage" >"$work/log" ||
    fail "$(cat "$work/log")"
cd "$work"

# The programs hold no paths, so a build for /usr/local moves to /usr with one edit to the units.
if [[ -d $stage/usr/local ]]; then
    mv "$stage"/usr/local/* "$stage/usr"
    rmdir "$stage/usr/local"
    sed -i 's|=/usr/local/|=/usr/|' "$stage"/usr/lib/systemd/system/*.service
    find "$stage/usr/lib" -name flatd.pc -exec sed -i 's|=/usr/local|=/usr|' {} +
fi
[[ -x $stage/usr/bin/flatd && -f $stage/etc/flatd/flatd.ini ]] ||
    fail "$build must have the prefix /usr or /usr/local, and the default folders under it"
gzip -9n "$stage"/usr/share/man/man?/*

version=$("$stage/usr/bin/flatd" --version)
version=${version#flatd }

# dpkg's tools read a source package's layout, with the version in a changelog.
cp "$debian/control" debian
printf 'flatd (%s) unstable; urgency=medium\n\n  * %s\n\n -- %s  %s\n' "$version" \
    'CHANGELOG.md, beside this file, says what has changed.' \
    "$(sed -n 's/^Maintainer: //p' debian/control)" "$(date -R)" >debian/changelog
gzip -9n <debian/changelog >"$stage/usr/share/doc/flatd/changelog.gz"
install -m 644 "$debian/copyright" "$stage/usr/share/doc/flatd"

(cd "$python_client" && find flatd \( -name '*.py' -o -name py.typed \) \
    -exec install -D -m 644 {} "$stage/usr/lib/python3/dist-packages/{}" \;)
find "$stage/usr/lib" -type f -name 'libflatd.so.*' -exec chmod 644 {} +

mkdir "$stage/DEBIAN"
echo "libflatd ${version%%.*} flatd (>= $version)" >"$stage/DEBIAN/shlibs"
for script in postinst prerm postrm; do
    install -m 755 "$debian/$script.sh" "$stage/DEBIAN/$script"
done
echo 'activate-noawait ldconfig' >"$stage/DEBIAN/triggers"
(
    cd "$stage"
    find etc -type f -printf '/%p\n' >DEBIAN/conffiles
    find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums
)

dpkg-shlibdeps --warnings=0 "$stage"/usr/bin/* "$stage"/usr/libexec/*
dpkg-gencontrol -P"$stage"

package=$folder/flatd_${version}_$(dpkg --print-architecture).deb
dpkg-deb --root-owner-group --build "$stage" "$package" >/dev/null
echo "Wrote $package"
