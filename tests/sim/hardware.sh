#!/bin/bash
# usage: hardware.sh DIR [gfxNNNN]...
# Writes what a host with these GPUs shows to a container: the nodes in DIR/dev, and the folders to
# mount over /sys/class, /sys/devices/virtual and /sys/module in DIR/sys. Needs root.
set -euo pipefail
here=$(dirname "$0")
# shellcheck source=tests/sim/common.sh
source "$here/common.sh"
umask 022

dir=${1:?usage: hardware.sh DIR [gfxNNNN]...}
shift
RENDER_GID=993 # a group that the image does not know

mkdir -p "$dir"/{dev,sys/{class,devices/virtual,module}}
(($# > 0)) || exit 0

mkdir -p "$dir"/{dev/dri,sys/{class/kfd,module/amdgpu}}
"$here/topology.sh" "$dir/sys/devices/virtual/kfd/kfd/topology" "$@"
ln -s ../../devices/virtual/kfd/kfd "$dir/sys/class/kfd/kfd"
echo live >"$dir/sys/module/amdgpu/initstate"

# Any character device will do, since the stand-in driver only opens it. A user namespace cannot
# make one, but it can own the ptmx of a private devpts.
make_node() {
    mknod "$1" c 1 3 2>/dev/null && return
    mkdir -p "$dir/devpts"
    touch "$1"
    mount -t devpts -o newinstance devpts "$dir/devpts"
    mount --bind "$dir/devpts/ptmx" "$1"
}

nodes=("$dir/dev/kfd")
minor=128
for target; do
    card=$dir/sys/class/drm/renderD$minor/device
    mkdir -p "$card"
    echo 0x1002 >"$card/vendor"
    is_integrated "$target" || echo 'type : cem' >"$card/board_info"
    nodes+=("$dir/dev/dri/renderD$((minor++))")
done
for node in "${nodes[@]}"; do
    make_node "$node"
done
chown "0:$RENDER_GID" "${nodes[@]}"
chmod 660 "${nodes[@]}"
