#!/bin/bash
# usage: builder-image.sh ENGINE NAME
# Makes a builder image for docker/Dockerfile from this Debian machine's own Rust, GCC and fetched
# crates. It needs no registry and no network, and must build the same bytes as the machine does.
set -euo pipefail
engine=$1 name=$2

links=$(mktemp -d)
trap 'rm -rf "$links"' EXIT
mkdir -p "$links/usr/bin"
install -d -m 1777 "$links/tmp"
ln -s usr/bin usr/sbin usr/lib usr/lib64 "$links"
ln -s gcc "$links/usr/bin/cc"

# The files of these packages and all that they depend on, each under its name in /usr.
packages=$(apt-cache depends --recurse --installed --important bash coreutils dash gcc libc-bin libc6-dev sed |
    grep '^[a-z]' | grep -Fx -f <(dpkg --get-selections | sed -n 's/[:[:space:]].*\binstall$//p'))
files=$(xargs dpkg --listfiles <<<"$packages" | sed -E 's#^/(bin|sbin|lib|lib64)/#/usr&#' |
    grep '^/usr/' | grep -Ev '^/usr/(share|include)' | sort -u)

tar --create --directory "$links" ./{bin,sbin,lib,lib64,tmp,usr/bin/cc} \
    --directory "$(rustc --print sysroot)" --transform 's#^\(bin\|lib\)#usr/local/&#S' bin lib \
    --directory "${CARGO_HOME:-$HOME/.cargo}" --transform 's#^registry/#cargo-home/&#S' registry/{index,cache} \
    --directory / --no-recursion --ignore-failed-read --files-from <(cut -c 2- <<<"$files") |
    "$engine" import --change 'ENV CARGO_HOME=/cargo-home' --change 'ENV CARGO_NET_OFFLINE=true' \
        --change 'ENV PATH=/usr/local/bin:/usr/bin' - "$name"
