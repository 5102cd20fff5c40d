#!/bin/bash
# Builds the simulated GPU's root: Debian's real ROCm, a stand-in driver and a stand-in server.
# It redoes only what has changed, and prints the root's path.
#
#   ROCM_INIT_SIM   where it goes (about 2.5 GB); default /var/tmp/rocm-init-sim-$UID
#   DEBIAN_MIRROR   default http://deb.debian.org/debian
set -euo pipefail
here=$(dirname "$(realpath "$0")")
# shellcheck source=tests/sim/common.sh
source "$here/common.sh"
become_root "$@"
export PATH=$PATH:/usr/sbin:/sbin
umask 022

mirror=${DEBIAN_MIRROR:-http://deb.debian.org/debian}
packages=(
    libmiopen-dev libamdhip64-dev librocblas-dev rocminfo
    gcc libc6-dev libdrm-dev patchelf sqlite3 mount passwd gosu tini
)

is_current() { [[ -e $ROCM_INIT_SIM/$1.stamp && $(<"$ROCM_INIT_SIM/$1.stamp") == "$2" ]]; }
has_packages() { [[ -e $ROCM_INIT_SIM/packages.stamp ]] && chroot "$SIM_ROOT" dpkg --status "${packages[@]}" &>/dev/null; }
mark_current() { echo "$2" >"$ROCM_INIT_SIM/$1.stamp"; }

logged() {
    "$@" >"$ROCM_INIT_SIM/setup.log" 2>&1 && return
    tail -n 30 "$ROCM_INIT_SIM/setup.log" >&2
    die "failed; the whole log is $ROCM_INIT_SIM/setup.log"
}

bootstrap() {
    command -v mmdebstrap >/dev/null || die "mmdebstrap is missing: install the package of that name"
    echo "Installing Debian's ROCm in $SIM_ROOT (a download of about 600 MB)" >&2
    rm -rf --one-file-system "$SIM_ROOT" "$ROCM_INIT_SIM"/*.stamp
    # A mirror's or snapshot's index may be past its date. Its signature is checked all the same.
    # shellcheck disable=SC2016 # mmdebstrap expands $1
    logged unshare --mount mmdebstrap --mode=root --variant=apt \
        --keyring=/usr/share/keyrings/debian-archive-keyring.gpg \
        --aptopt='Acquire::Check-Valid-Until "false"' \
        --customize-hook='chroot "$1" apt-get install -y --no-install-recommends -t experimental '"${packages[*]}" \
        --customize-hook='chroot "$1" groupadd --system --gid 999 voicebox' \
        --customize-hook='chroot "$1" useradd --system --uid 999 --gid 999 --create-home voicebox' \
        --customize-hook='mkdir "$1/app"' \
        sid "$SIM_ROOT" "deb $mirror sid main" "deb $mirror experimental main"
}

sources=(install.sh driver interpreter server models)

compile() {
    echo "Compiling the stand-in driver and server" >&2
    rm -rf "$SIM_ROOT/tmp/sim"
    mkdir "$SIM_ROOT/tmp/sim"
    (cd "$here" && cp -r "${sources[@]}" "$SIM_ROOT/tmp/sim")
    logged env -i PATH=/usr/sbin:/usr/bin chroot "$SIM_ROOT" bash /tmp/sim/install.sh
    rm -r "$SIM_ROOT/tmp/sim"
}

mkdir -p "$ROCM_INIT_SIM/run"
# The default place has a name that anyone can guess, and what is in it runs as root.
[[ -O $ROCM_INIT_SIM ]] || die "$ROCM_INIT_SIM belongs to someone else: set ROCM_INIT_SIM"
exec {lock}>"$ROCM_INIT_SIM/lock"
flock "$lock"

if ! has_packages; then
    bootstrap
    mark_current packages "${packages[*]}"
fi
checksum=$(cd "$here" && find "${sources[@]}" -type f | LC_ALL=C sort | xargs sha256sum | sha256sum)
if ! is_current sources "$checksum"; then
    compile
    mark_current sources "$checksum"
fi
echo "$SIM_ROOT"
