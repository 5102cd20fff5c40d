#!/bin/bash
set -euo pipefail
here=$(dirname "$(realpath "$0")")
# shellcheck source=tests/sim/common.sh
source "$here/common.sh"

usage() {
    cat >&2 <<'END'
usage: run.sh [OPTION]... [--] COMMAND [ARG...]

Runs COMMAND as root and PID 1 in a throw-away container on the simulated GPU.

  --gpu TARGET              add a GPU, such as gfx1100; `none` for no GPU; default gfx1201
  --bind HOST:INSIDE[:ro]   mount a file or folder
  --env NAME=VALUE          set a variable
  --layer DIR               lay a folder over the root, as an image's layer; the last is on top
END
    exit 2
}

arguments=("$@") gpus=() binds=() variables=() layers=()
while [[ ${1-} == -* ]]; do
    [[ $1 != -- ]] || { shift && break; }
    (($# >= 2)) || usage
    case $1 in
    --gpu) gpus+=("$2") ;;
    --bind) binds+=("$2") ;;
    --env) variables+=("$2") ;;
    --layer) layers+=("$2") ;;
    *) usage ;;
    esac
    shift 2
done
(($# > 0)) || usage
case ${gpus[*]} in
'') gpus=(gfx1201) ;;
none) gpus=() ;;
esac

if [[ ! ${SIM_IN_NAMESPACES-} ]]; then
    [[ -e $ROCM_INIT_SIM/sources.stamp ]] || die "run $here/setup.sh first"
    become_root "${arguments[@]}"
    # Two PID namespaces, because COMMAND forgets its parent-death signal when it drops root. The
    # outer PID 1 does not, so killing this script still ends everything.
    new_pid_1=(unshare --pid "$here/supervise.sh")
    SIM_IN_NAMESPACES=1 exec "${new_pid_1[@]}" "${new_pid_1[@]}" \
        unshare --mount "$here/run.sh" "${arguments[@]}"
fi

export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
umask 022
stage=$ROCM_INIT_SIM/run
root=$stage/root

mount_root() {
    local lower=$SIM_ROOT layer
    for layer in "${layers[@]}"; do
        [[ -d $layer && $layer != *[:,]* ]] || die "--layer needs a folder without : or , in its path: $layer"
        lower=$layer:$lower
    done
    mount -t tmpfs -o mode=755 tmpfs "$stage"
    mkdir "$stage"/{upper,work,root}
    local options=lowerdir=$lower,upperdir=$stage/upper,workdir=$stage/work
    local mapped_ids
    read -r _ _ mapped_ids </proc/self/uid_map
    ((mapped_ids == 4294967295)) || options+=,userxattr
    mount -t overlay -o "$options" overlay "$root"
    mount -t proc proc "$root/proc"
}

mount_hardware() {
    local dev=$stage/dev name
    mkdir "$dev"
    mount -t tmpfs -o mode=755 tmpfs "$dev"
    "$here/hardware.sh" "$stage" "${gpus[@]}"
    mkdir "$dev"/{pts,shm}
    for name in null zero full random urandom tty; do
        : >"$dev/$name"
        mount --bind "/dev/$name" "$dev/$name"
    done
    mount -t devpts -o newinstance,ptmxmode=666 devpts "$dev/pts"
    mount -t tmpfs -o nosuid,nodev,noexec,size=64m shm "$dev/shm"
    ln -s pts/ptmx /proc/self/fd "$dev"
    ln -s fd/0 "$dev/stdin"
    ln -s fd/1 "$dev/stdout"
    ln -s fd/2 "$dev/stderr"
    mount --rbind "$dev" "$root/dev"

    mount --rbind /sys "$root/sys"
    for name in class devices/virtual module; do
        mount --bind "$stage/sys/$name" "$root/sys/$name"
    done
}

# As in Docker, missing mount points and their parents are made by root.
mount_bind() {
    local host inside mode
    IFS=: read -r host inside mode <<<"$1"
    [[ -e $host && $inside == /* ]] || die "--bind needs an existing path and an absolute one: $1"
    # Resolved inside, where an absolute symlink means something else than here.
    inside=$root$(chroot "$root" realpath -m "$inside")
    if [[ -d $host ]]; then
        mkdir -p "$inside"
    elif [[ ! -e $inside ]]; then
        install -D /dev/null "$inside"
    fi
    mount --rbind ${mode:+-o "$mode"} "$host" "$inside"
}

mount_root
mount_hardware
for bind in "${binds[@]}"; do
    mount_bind "$bind"
done
mapfile -t miopen_switches < <(grep -v '^#' "$here/miopen.env")
wait

cd "$root"
pivot_root . mnt
hash -r
umount --lazy /mnt
cd /app
exec env -i PATH="$PATH" HOME=/root "${miopen_switches[@]}" "${variables[@]}" "$@"
