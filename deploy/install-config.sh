#!/bin/sh
# For meson install: copies SOURCE to TARGET under $DESTDIR, unless the operator has one there.
set -eu
source=$1 target=${DESTDIR:-}$2

if [ -e "$target" ] || [ -L "$target" ]; then
    echo "Keeping $target"
else
    echo "Installing $target"
    install -D -m 644 "$source" "$target"
fi
