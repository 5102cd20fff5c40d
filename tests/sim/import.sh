#!/bin/bash
# usage: import.sh docker|podman
# Imports the simulated GPU's root as an image, unless it is there already, and prints its name.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
# shellcheck source=tests/sim/common.sh
source "$here/common.sh"

engine=${1:?usage: import.sh docker|podman}
"$here/setup.sh" >/dev/null
version=$(cat "$ROCM_INIT_SIM"/*.stamp "$here/miopen.env" "$0" | sha256sum)
image=localhost/rocm-init-sim:${version:0:12}

if ! "$engine" image inspect "$image" >/dev/null 2>&1; then
    changes=(--change 'ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin' --change 'WORKDIR /app')
    while read -r switch; do
        changes+=(--change "ENV $switch")
    done < <(grep -v '^#' "$here/miopen.env")
    # Over half of the root serves other GPUs than gfx1201, or compiles the stand-ins.
    tar -C "$SIM_ROOT" -c --exclude './dev/*' --exclude ./usr/libexec/gcc --exclude ./usr/share/doc \
        --exclude ./usr/share/locale --exclude './usr/share/miopen/db/*' \
        --exclude '*/rocblas/*gfx[89]*' --exclude '*/rocblas/*gfx1[01]*' . |
        "$engine" import "${changes[@]}" - "$image" >&2
fi
echo "$image"
