#!/bin/sh
# usage: old_root.sh ENVIRONMENT COMMAND...
# Runs a command in a root that has only glibc 2.28, from the environment's sysroot. It is shown the
# environment, the current folder, /proc and /dev. Call it in a new mount namespace.
set -eu

environment=$1
shift
sysroot=$environment/x86_64-conda-linux-gnu/sysroot
root=$(mktemp -d -p .)

mount -t tmpfs none "$root"
mkdir -p "$root/lib64" "$root/tmp"
cp -a "$sysroot"/lib64/*.so* "$root/lib64"
cp -L "$environment/lib/libgcc_s.so.1" "$environment/lib/libstdc++.so.6" "$root/lib64"
for folder in /proc /dev /sys "$environment"; do
    mkdir -p "$root$folder"
    mount --rbind "$folder" "$root$folder"
done
mkdir -p "$root$PWD"
mount --bind "$PWD" "$root$PWD"
exec unshare --root="$root" --wd="$PWD" "$@"
