#!/bin/bash
# Makes a release in target/dist: the static file, its checksum and man page, and its image.
# The same sources, Rust and C library give the same bytes in any folder.
#
#   ENGINE   docker (default), podman, or none for no image
#   IMAGE    the image's name; default rocm-init
set -euo pipefail
cd "$(dirname "$(realpath "$0")")/.."
umask 022

engine=${ENGINE:-docker}
dist=target/dist
build=target/dist-build # its flags differ, so it would evict the usual release build

# Panic messages name source files, and with them the builder's folders.
remaps=("--remap-path-prefix=$PWD=." "--remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}=/cargo")
CARGO_ENCODED_RUSTFLAGS=$(IFS=$'\x1f' && echo "${remaps[*]}") \
    cargo build --release --locked --target-dir "$build"

rm -rf "$dist"
install -D -t "$dist" "$build/release/rocm-init"
install -m 644 -t "$dist" LICENSE-*
"$dist/rocm-init" --manual >"$dist/rocm-init.1"
(cd "$dist" && sha256sum rocm-init | tee rocm-init.sha256)

if [[ $engine != none ]]; then
    "$engine" build --tag "${IMAGE:-rocm-init}" --file docker/Dockerfile "$dist"
fi
