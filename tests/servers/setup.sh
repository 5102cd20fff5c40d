#!/bin/bash
# usage: setup.sh [IMAGE]...
# Installs real servers into layers over the simulated GPU's root (about 11 GB), by default all that
# the tests use. It redoes only what has changed. Needs root, pip, Debian, PyPI and huggingface.co.
set -euo pipefail
# shellcheck source=tests/servers/common.sh
source "$(dirname "$0")/common.sh"
umask 022

UV_VERSION=0.14.0
TESTED_IMAGES=(jax llama speech cupy triton ray)

# Runs layers/NAME/install.sh as root on top of the lower layers, and keeps what it changes.
install_in_own_mounts() { # NAME LOWER...
    local layer=$LAYERS/$1 root=$LAYERS/$1/scratch/root folder
    mkdir -p "$layer/files" "$root" "$layer/scratch"/{work,tmp,var/cache/apt,var/lib/apt/lists}
    mount -t overlay overlay "$root" \
        -o "lowerdir=$(lower_folders "${@:2}"),upperdir=$layer/files,workdir=$layer/scratch/work"
    mount -t proc proc "$root/proc"
    mount --rbind /dev "$root/dev"
    # What only the installation needs stays out of the layer.
    chmod 1777 "$layer/scratch/tmp"
    for folder in tmp var/cache/apt var/lib/apt/lists; do
        mount --bind "$layer/scratch/$folder" "$root/$folder"
    done
    mount --bind --mkdir -o ro /etc/ssl/certs "$root/etc/ssl/certs"
    python3 -m pip install --quiet --target "$root/tmp/uv" "uv==$UV_VERSION"
    cp -r "$here/layers/$1" "$root/tmp/layer"
    cp "$here/layers/helpers.sh" "$root/tmp"
    HOME=/tmp TMPDIR=/tmp PATH=/tmp/uv/bin:/usr/sbin:/usr/bin \
        chroot "$root" env --chdir=/tmp/layer bash install.sh
}

# The base root counts by its packages alone, so a recompiled driver leaves the layers valid.
checksum() { # NAME LOWER...
    local lower
    {
        cat "$SIM_ROOT/var/lib/dpkg/status" "$here/layers/helpers.sh"
        find "$here/layers/$1" -maxdepth 1 -type f -print0 | LC_ALL=C sort -z | xargs -0 cat
        for lower in "${@:2}"; do
            cat "$LAYERS/$lower/stamp"
        done
    } | sha256sum
}

provide_layer() ( # NAME LOWER...
    layer=$LAYERS/$1
    exec {lock}>"$layer.lock"
    flock "$lock"
    wanted=$(checksum "$@")
    [[ ! -e $layer/stamp || $(<"$layer/stamp") != "$wanted" ]] || exit 0

    echo "Installing the layer $1" >&2
    rm -rf --one-file-system "$layer"
    if ! unshare --mount "$0" --install "$@" &>"$layer.log"; then
        tail -n 30 "$layer.log" >&2
        die "failed; the whole log is $layer.log"
    fi
    rm -rf --one-file-system "$layer/scratch"
    echo "$wanted" >"$layer/stamp"
)

((EUID == 0)) || die "this needs root"
if [[ ${1-} == --install ]]; then
    install_in_own_mounts "${@:2}"
    exit
fi

[[ -e $ROCM_INIT_SIM/sources.stamp ]] || die "run tests/sim/setup.sh first"
mkdir -p "$LAYERS"
(($# > 0)) || set -- "${TESTED_IMAGES[@]}"
for image; do
    describe "$image"
    for index in "${!layers[@]}"; do
        provide_layer "${layers[index]}" "${layers[@]:0:index}"
    done
done
