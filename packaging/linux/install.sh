#!/bin/sh
# Adds this bundle, where it lies, to the application menu and to ~/.local/bin.
set -eu
bundle=$(cd "$(dirname "$0")" && pwd)
data=${XDG_DATA_HOME:-$HOME/.local/share}
mkdir -p "$HOME/.local/bin" "$data/applications" "$data/icons/hicolor/scalable/apps"
ln -sf "$bundle/cachepin" "$HOME/.local/bin/cachepin"
cp "$bundle/_internal/cachepin/resources/cachepin.svg" "$data/icons/hicolor/scalable/apps/"
program=$(printf '%s' "$bundle/cachepin" | sed 's/\\/\\\\\\\\/g; s/["`$]/\\\\&/g; s/%/%%/g')
{ grep -v '^Exec=' "$bundle/cachepin.desktop"; printf 'Exec="%s"\n' "$program"; } > "$data/applications/cachepin.desktop"
echo "cachepin is in your application menu. Keep $bundle where it is."
