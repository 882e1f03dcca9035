#!/bin/bash
# Move a folder, and leave a link in its place. Usage: bash relocate.sh OLD NEW
set -euo pipefail
old=$(realpath --no-symlinks --canonicalize-missing -- "$1")
new=$(realpath -- "$2")

stop() {
    echo "$1 Nothing was changed." >&2
    exit 1
}

# A relative link that leaves the folder would point elsewhere in the copy. Make it absolute.
keep_target() {
    local link=$real/$1 copy=$new/$1 target plain
    target=$(realpath -m -- "$link")
    [ "$(realpath -m -- "$copy")" != "${target/#"$real/"/"$new/"}" ] || return 0
    # If the target is itself a link, keep pointing to that link.
    plain=$(realpath -m --no-symlinks -- "${link%/*}/$(readlink -- "$link")")
    [ ! "$plain" -ef "$link" ] || target=$plain
    ln -sfT -- "$target" "$copy"
}

if [ -L "$old" ]; then
    [ "$old" -ef "$new" ] || stop "$1 is already a link to somewhere else."
    echo "$1 has already been moved."
    exit 0
fi
real=$(realpath -- "$old")
[[ $new/ != "$real"/* ]] || stop "$2 is inside $1."

if [ -e "$old" ]; then
    [ -d "$old" ] || stop "$1 is not a folder."
    [ ! -e "$new" ] || stop "$2 exists already."
    mkdir --mode=700 "$new"  # caches can hold passwords, so keep others out
    cp -RP --preserve=timestamps,links "$old/." "$new"
    find "$old" -lname '*..*' -printf '%P\0' | while IFS= read -rd '' name; do
        keep_target "$name"
    done
    # This is reached only if everything was copied. Some tools make their cache read-only.
    find "$old" -type d ! -writable -exec chmod u+w {} +
    rm -rf "$old"
else
    [ -d "$new" ] || mkdir --mode=700 "$new"
fi
ln -s "$new" "$old"
echo "$1 is now a link."
