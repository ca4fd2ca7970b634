#!/bin/sh
# uninstall.sh ROOT MANIFEST: removes the files that install.sh listed, and calltap's own directories.
set -eu
if [ ! -f "$1/$2" ]; then
    echo "calltap is not installed in $1 (give the PREFIX and DESTDIR that it was installed with)" >&2
    exit 1
fi
cd "$1"
xargs -d '\n' rm -f -- <"$2"
rm "$2"
find lib/calltap share/calltap share/doc/calltap -type d -empty -delete
