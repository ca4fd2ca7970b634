#!/bin/sh
# bundle.sh TREE LOADED STARTER: adds to an installed tree the libraries that it needs, and their
# licences. glibc goes apart from the others: it serves only the launcher, on a machine whose own is older.
set -eu
bundled=$1/lib/calltap/bundled glibc=$1/lib/calltap/glibc licences=$1/share/doc/calltap/bundled

# add_licence NAME PATH
add_licence() {
    package=$(dpkg-query -S "*/$(basename "$(realpath "$2")")" 2>/dev/null | sed 's/[:,].*//; q')
    rpm=$(rpm -qf --queryformat '%{NAME}' "$(realpath "$2")" 2>/dev/null) || rpm=
    if [ -f "/usr/share/doc/$package/copyright" ]; then
        install -m 644 "/usr/share/doc/$package/copyright" "$licences/$package"
    elif [ -n "$rpm" ] && [ -d "/usr/share/licenses/$rpm" ]; then
        cp -RL "/usr/share/licenses/$rpm" "$licences"
    else
        echo "Found no licence for $1; add it to $licences before you pass the tarball on" >&2
    fi
}

mkdir -p "$bundled" "$glibc" "$licences" "$1/libexec"
strip --strip-debug "$1/bin/calltap" "$1"/lib/calltap/*.so
ldd "$1/bin/calltap" "$2" | awk '$2 == "=>" { print $1, $3 }' | sort -u | while read -r name path; do
    case $name in
    libc.so.* | libm.so.* | libdl.so.* | libpthread.so.* | librt.so.*) continue ;;
    esac
    install -m 644 "$path" "$bundled/$name"
    add_licence "$name" "$path"
done
add_licence libiberty libiberty.a

# The machine's own libraries, such as an OpenCL driver, may need any part of glibc.
libc=$(ldd "$1/bin/calltap" | awk '$1 == "libc.so.6" { print $3 }')
for name in libc.so.6 libm.so.6 libdl.so.2 libpthread.so.0 librt.so.1 libresolv.so.2 libutil.so.1; do
    install -m 644 "$(dirname "$libc")/$name" "$glibc/$name"
done
install -m 755 "$(readelf -l "$1/bin/calltap" | sed -n 's/.*interpreter: \(.*\)]/\1/p')" \
    "$1/libexec/calltap-loader"
add_licence glibc "$libc"
mv "$1/bin/calltap" "$1/libexec/calltap"
install -m 755 -s "$3" "$1/bin/calltap"
