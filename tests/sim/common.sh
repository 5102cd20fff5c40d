# shellcheck shell=bash
# Sourced by the other scripts in this folder.

# The user namespace below turns the caller into uid 0, so fix the place first.
export ROCM_INIT_SIM=${ROCM_INIT_SIM:-/var/tmp/rocm-init-sim-$UID}
export SIM_ROOT=$ROCM_INIT_SIM/root

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# Restarts the script as root of a user namespace, unless it is root already. The subordinate
# ids are needed because the simulation has several users and groups.
become_root() {
    ((EUID == 0)) && return
    command -v newuidmap >/dev/null || die "newuidmap is missing: install the package uidmap"
    grep -qs -e "^$(id -un):" -e "^$UID:" /etc/subuid ||
        die "$(id -un) has no range in /etc/subuid: see usermod --add-subuids and --add-subgids"
    exec unshare --map-root-user --map-auto -- "$BASH" "$0" "$@"
}

is_integrated() {
    [[ $1 =~ ^gfx(902|909|90c|1013|1033|1035|1036|1103|115[0-3])$ ]]
}
