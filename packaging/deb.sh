#!/bin/sh
# deb.sh TREE LOADED VERSION MAINTAINER DIRECTORY: makes an installed tree a package in DIRECTORY.
set -eu
tree=$(realpath "$1") loaded=$(realpath "$2") version=$3 maintainer=$4
template=$(realpath "$(dirname "$0")/control")
architecture=$(dpkg --print-architecture)
package=$(realpath "$5")/calltap_${version}_$architecture.deb

cd "$tree"
mkdir -p DEBIAN debian usr/share/zsh/vendor-completions
mv usr/share/zsh/site-functions/* usr/share/zsh/vendor-completions
mv usr/share/doc/calltap/LICENSE usr/share/doc/calltap/copyright
# libiberty is linked in statically.
cp /usr/share/doc/libiberty-dev/copyright usr/share/doc/calltap/copyright.libiberty
if [ -d usr/etc ]; then
    mv usr/etc etc
    find etc -type f -printf '/%p\n' >DEBIAN/conffiles
fi
gzip -9n usr/share/man/man1/*
strip --strip-unneeded usr/bin/calltap usr/lib/calltap/*.so
find usr -type d -empty -delete
chmod -R go+rX,go-w .

# dpkg-shlibdeps works only in a source package, for which an empty control file will do.
: >debian/control
depends=$(dpkg-shlibdeps -O --warnings=0 --ignore-missing-info -lusr/lib/calltap usr/bin/calltap \
    usr/lib/calltap/*.so "$loaded")
rm -r debian
sed -e "s/@VERSION@/$version/; s/@ARCHITECTURE@/$architecture/; s/@SIZE@/$(du -sk . | cut -f1)/" \
    -e "s/@DEPENDS@/${depends#shlibs:Depends=}/" \
    -e "s/@MAINTAINER@/$(printf '%s' "$maintainer" | sed 's|[&/\\]|\\&|g')/" "$template" >DEBIAN/control
dpkg-deb --root-owner-group -Zgzip --build . "$package" >/dev/null
echo "Wrote $package"
