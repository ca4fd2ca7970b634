#!/bin/sh
# Cross-builds for aarch64 in the directory that is named, and tests pthreads and --call under qemu-user.
# The libraries are unpacked there, and qemu is registered in a namespace, so the machine is unchanged.
set -eu
mkdir -p "$1"
build=$(realpath "$1")
root=$build/root

apt_arm64() {
    apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=1 \
        -o APT::Sandbox::User="$(id -un)" -o Dir::State="$build/apt" -o Dir::Cache="$build/apt" \
        -o Dir::State::status=/dev/null "$@"
}

if [ ! -e "$root" ]; then
    mkdir -p "$build/apt/lists/partial" "$build/apt/archives/partial" "$root.new"
    apt_arm64 update
    # shellcheck disable=SC2046
    apt_arm64 install --download-only --no-install-recommends -y libstdc++6 dash coreutils pigz \
        $(.ci/packages --list build | grep -e '-dev$' -e '-headers$')
    for package in "$build"/apt/archives/*.deb; do
        dpkg-deb -x "$package" "$root.new"
    done
    [ -e "$root.new/lib" ] || ln -s usr/lib "$root.new/lib"
    find "$root.new" -lname '/*' | while read -r link; do
        ln -sfn "$root$(readlink "$link")" "$link"
    done
    mv "$root.new" "$root"
fi

compiler="aarch64-linux-gnu-gcc --sysroot=$root"
make -s -j"$(nproc)" BUILD="$build" CC="$compiler" AR=aarch64-linux-gnu-ar WERROR=-Werror programs

export CALLTAP_TEST_BUILD="$build" CALLTAP_TEST_CC=aarch64-linux-gnu-gcc
# shellcheck disable=SC2016
exec unshare --map-root-user --mount sh -ec '
    mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
    grep -v "^#" /usr/lib/binfmt.d/qemu-aarch64.conf >/proc/sys/fs/binfmt_misc/register
    mount -t overlay none -o "lowerdir=/usr/lib:$1/lib:$1/usr/lib" /usr/lib
    PATH=$1/bin:$1/usr/bin:$PATH /usr/bin/python3 -m pytest -q -rs -n2 tests/agents/test_pthread.py tests/agents/test_call.py' sh "$root"
