#!/bin/bash
# usage: import.sh docker|podman IMAGE
# Gives the engine a real server's image (see common.sh), unless it has it, and prints its name.
# The image serves on gfx1100 only, holds no rocm-init, and has no entrypoint.
set -euo pipefail
# shellcheck source=tests/servers/common.sh
source "$(dirname "$0")/common.sh"

(($# == 2)) || die "usage: import.sh docker|podman IMAGE"
engine=$1 name=$2
describe "$name"

has() { "$engine" image inspect "$1" &>/dev/null; }
tag_for() { cat "$@" | sha256sum | cut -c -12; }

import_packages() { # TAG
    local unused=('./dev/*' ./usr/share/{doc,locale,man} './usr/share/miopen/db/*')
    unused+=('*/'{rocblas,hipblaslt}'/*gfx'{'[89]',10,'110[1-9]',115,12}'*')
    [[ $name == triton ]] || unused+=(./usr/libexec/gcc)
    # shellcheck disable=SC2016 # the inner shell expands these
    unshare --mount sh -ec 'mount -t overlay -o "lowerdir=$0" overlay /mnt; tar -C /mnt -c "$@" .' \
        "$(lower_folders "${layers[@]}")" "${unused[@]/#/--exclude=}" | "$engine" import - "$1"
}

# The driver and the programs change often, and are small, so they get a layer of their own.
add_programs() { # BASE TAG
    context=$(mktemp -d)
    trap 'rm -r "$context"' EXIT
    mkdir "$context/files"
    cp -rp "$here/programs" "$context/files/srv"
    (cd "$SIM_ROOT" && find usr -type f -newer ../packages.stamp -exec cp -p --parents -t "$context/files" {} +)
    mapfile -t -O "${#variables[@]}" variables < <(grep -v '^#' "$here/../sim/miopen.env")
    printf '%s\n' "FROM $1" 'COPY files /' "ENV ${variables[*]}" 'WORKDIR /app' >"$context/Dockerfile"
    "$engine" build --network none --tag "$2" "$context"
}

[[ -e $LAYERS/${layers[-1]}/stamp ]] || die "run $here/setup.sh $name first"
exec {lock}>"$LAYERS/$name.$engine.lock"
flock "$lock"

sources=("$LAYERS/${layers[-1]}/stamp" "$0")
packages=localhost/rocm-init-servers/$name-packages:$(tag_for "${sources[@]}")
sources+=("$ROCM_INIT_SIM/sources.stamp" "$here/../sim/miopen.env" "$here/common.sh" "$here"/programs/*.py)
image=localhost/rocm-init-servers/$name:$(tag_for "${sources[@]}")

has "$packages" || import_packages "$packages" >&2
has "$image" || add_programs "$packages" "$image" >&2
echo "$image"
