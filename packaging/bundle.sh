#!/bin/sh
# bundle.sh TREE LOADED: adds to an installed tree the libraries that it needs, and their licences.
# glibc is left to the machine, since the agents must use the traced program's own.
set -eu
bundled=$1/lib/calltap/bundled licences=$1/share/doc/calltap/bundled

# add_licence NAME PATH
add_licence() {
    package=$(dpkg-query -S "*/$(basename "$(realpath "$2")")" 2>/dev/null | sed 's/[:,].*//; q')
    if [ -f "/usr/share/doc/$package/copyright" ]; then
        install -m 644 "/usr/share/doc/$package/copyright" "$licences/$package"
    else
        echo "Found no licence for $1; add it to $licences before you pass the tarball on" >&2
    fi
}

mkdir -p "$bundled" "$licences"
strip --strip-debug "$1/bin/calltap" "$1"/lib/calltap/*.so
ldd "$1/bin/calltap" "$2" | awk '$2 == "=>" { print $1, $3 }' | sort -u | while read -r name path; do
    case $name in
    libc.so.* | libm.so.* | libdl.so.* | libpthread.so.* | librt.so.*) continue ;;
    esac
    install -m 644 "$path" "$bundled/$name"
    add_licence "$name" "$path"
done
add_licence libiberty libiberty.a
