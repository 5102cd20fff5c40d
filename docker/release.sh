#!/bin/bash
# Makes a release in target/dist: the static file, its checksum and man page, and its image.
# The same sources, Rust, GCC and C library give the same bytes in any folder.
#
#   ENGINE   docker (default), podman, or none for no image
#   IMAGE    the image's name; default rocm-init
set -euo pipefail
cd "$(dirname "$(realpath "$0")")/.."
umask 022

engine=${ENGINE:-docker}
dist=target/dist
build=$PWD/target/dist-build # its flags differ, so it would evict the usual release build
target=$(rustc --print host-tuple)

# Panic messages name source files, and with them the builder's folders.
rust_commit=$(rustc -vV | sed -n 's/^commit-hash: //p')
remaps=(
    "--remap-path-prefix=$PWD=."
    "--remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}=/cargo"
    "--remap-path-prefix=$(rustc --print sysroot)/lib/rustlib/src/rust=/rustc/$rust_commit"
)

# --target keeps the flags away from build scripts and macros, which cannot be static.
compile() { # PACKAGE RUSTFLAG...
    local flags=("${remaps[@]}" "${@:2}")
    CARGO_ENCODED_RUSTFLAGS=$(IFS=$'\x1f' && echo "${flags[*]}") \
        cargo build --release --locked --package "$1" --target "$target" --target-dir "$build/$1"
}

static=(-Ctarget-feature=+crt-static)
# Packed relocations are far smaller, but a static glibc before 2.36 crashes on them.
if printf '%s\n' "glibc 2.36" "$(getconf GNU_LIBC_VERSION)" | sort --version-sort --check=quiet; then
    static+=("-Clink-arg=-Wl,-z,pack-relative-relocs")
fi

if [[ -z ${PREBUILT_PROBE:-} ]]; then
    compile rocm-init-probe
    export PREBUILT_PROBE=$build/rocm-init-probe/$target/release/rocm_init_probe
fi
compile rocm-init "${static[@]}"

rm -rf "$dist"
install -D -t "$dist" "$build/rocm-init/$target/release/rocm-init"
install -m 644 -t "$dist" LICENSE-*
"$dist/rocm-init" --manual >"$dist/rocm-init.1"
(cd "$dist" && sha256sum rocm-init | tee rocm-init.sha256)

if [[ $engine != none ]]; then
    "$engine" build --tag "${IMAGE:-rocm-init}" --file docker/prebuilt.Dockerfile "$dist"
fi
