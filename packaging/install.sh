#!/bin/sh
# install.sh BUILD DESTDIR PREFIX MANIFEST: copies the built tree, and lists what it copied.
set -eu
build=$1 prefix=$3 root=$2$3 manifest=$2$3/$4

mkdir -p "$(dirname "$manifest")"
(cd "$build" && find . -type f ! -name '.*' \( -path './bin/*' -o -path './lib/*' \
    -o -path './include/*' -o -path './share/*' -o -path './etc/*' \) -printf '%P\n' | sort) >"$manifest"
while read -r file; do
    case $file in
    bin/*) install -D -m 755 "$build/$file" "$root/$file" ;;
    *) install -D -m 644 "$build/$file" "$root/$file" ;;
    esac
    # An OpenCL loader is given a library's whole path, or its name where the tree has no place yet.
    case $file in
    *.icd) printf '%s\n' "${prefix:+$prefix/lib/calltap/}$(basename "$(cat "$build/$file")")" >"$root/$file" ;;
    esac
done <"$manifest"
