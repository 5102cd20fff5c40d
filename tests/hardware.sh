#!/bin/bash
# shellcheck disable=SC2317 # the checks are called by name
set -euo pipefail
here=$(dirname "$(realpath "$0")")

if [[ ${1:--} == -* ]]; then
    cat >&2 <<'END'
usage: hardware.sh IMAGE [RUN_FLAG]...

Checks rocm-init on this host's AMD GPU, inside your ROCm image, and prints a report to paste.
The flags go to the engine's `run`. A --device among them replaces /dev/kfd and /dev/dri.

  ENGINE      docker or podman; default the first one installed
  ROCM_INIT   the static file; default a build of this checkout
END
    exit 2
fi
image=$1
shift
engine=${ENGINE:-$(command -v docker >/dev/null && echo docker || echo podman)}
"$engine" image inspect "$image" >/dev/null || "$engine" pull "$image" >&2
if [[ ! ${ROCM_INIT-} ]]; then
    cargo build --release --locked --manifest-path "$here/../Cargo.toml" --target-dir "$here/../target"
    ROCM_INIT=$here/../target/release/rocm-init
fi

name=rocm-init-check-$$-$RANDOM
scratch=$(mktemp -d)
trap '{ "$engine" rm --force --volumes "$name"; "$engine" volume rm "$name"; } &>/dev/null || :; rm -r "$scratch"' EXIT
install -m 755 "$ROCM_INIT" "$scratch/rocm-init"

flags=(
    --user=0 "--volume=$scratch/rocm-init:/rocm-init:ro,z" "--volume=$name:/check"
    --env=ROCM_INIT_{USER=4321,VOLUME=/check,CACHE_DIR=/check/cache,WARMUP_TIMEOUT=15m} "--env=PUID=" "--env=PGID="
    "$@"
)
[[ $* == *--net* ]] || flags+=(--network=none)
[[ $* == *--device* ]] || flags+=(--device=/dev/{kfd,dri})

run() { "$engine" run --rm "${flags[@]}" --entrypoint="$1" "$image" "${@:2}"; }
rocm_init() { run /rocm-init "$@"; }

# Prints a command's output, less the debug lines, and keeps all of it for `saw`.
shown() {
    local status=0
    "$@" &>"$scratch/seen" || status=$?
    grep -v '^rocm-init: debug: ' "$scratch/seen"
    return "$status"
}
saw() { grep -q -e "$1" "$scratch/seen"; }

timed() {
    local TIMEFORMAT="took %2R s, with the engine's own time"
    time "$@"
}

NOT_APPLICABLE=77

check_doctor() { shown rocm_init doctor; }

check_drop() {
    # shellcheck disable=SC2016 # for the shell in the container
    shown rocm_init --verify off --warmup off sh -c 'id; echo "device=$ROCM_INIT_DEVICE"' &&
        saw '^uid=4321' && saw '^device=gpu'
}

check_verify() {
    shown rocm_init --log-level debug --warmup off true || return
    saw 'started the probe: Verify' || { echo "no test kernel ran" && return "$NOT_APPLICABLE"; }
    [[ $(rocm_init doctor --json) == *'"state": "good"'* ]]
}

check_warm_up() {
    shown timed rocm_init warm || return
    ! saw 'nothing to warm' || return "$NOT_APPLICABLE"
    saw 'warmed MIOpen' && ! saw 'warning: the warm-up'
}

check_restart() {
    "$engine" run --detach --name="$name" "${flags[@]}" --entrypoint=/rocm-init "$image" \
        --log-level debug sh -c 'echo ready; exec sleep 3600' >/dev/null || return
    until [[ $("$engine" logs "$name" 2>/dev/null) == *ready* ]]; do
        [[ $(state Running) == true ]] || break
        sleep 0.2
    done
    shown "$engine" logs "$name" && saw '^ready' && ! saw 'started the probe'
}
state() { "$engine" container inspect --format "{{.State.$1}}" "$name"; }

check_health() { "$engine" exec "$name" /rocm-init health; }

check_stop() {
    timed "$engine" stop "$name" >/dev/null || return
    echo "exit status $(state ExitCode)"
    [[ $(state ExitCode) == 143 ]]
}

check_cpu() {
    # shellcheck disable=SC2016 # for the shell in the container
    shown rocm_init --cpu sh -c 'echo "device=$ROCM_INIT_DEVICE mask=$HIP_VISIBLE_DEVICES"' &&
        saw '^device=cpu mask=-1'
}

check_pytorch() {
    local script
    script=$(<"$here/hardware.py")
    run python3 -c 'import torch' &>/dev/null || { echo "python3 has no torch" && return "$NOT_APPLICABLE"; }
    echo "without rocm-init, as root:"
    run python3 -c "$script" 2>&1 | tail -n 5
    echo "with rocm-init:"
    rocm_init --log-level warn python3 -c "$script" 2>&1 | tail -n 15 || return
    echo "with rocm-init --cpu:"
    shown rocm_init --log-level warn --cpu python3 -c 'import torch; print("GPUs:", torch.cuda.device_count())' &&
        saw '^GPUs: 0'
}

# An engine's errors may name the image, and with it a private registry.
hide_image() {
    local line
    while IFS= read -r line; do
        [[ $image != */* ]] || line=${line//"$image"/IMAGE}
        printf '%s\n' "$line"
    done
}

summary=() status=0
check() { # NAME CLAIM
    local outcome=ok result=0
    printf '\n== %s\n' "$2"
    "check_$1" 2>&1 | hide_image || result=$?
    ((result == 0)) || outcome=n/a
    ((result == 0 || result == NOT_APPLICABLE)) || outcome=FAILED status=1
    summary+=("$(printf '%-7s %s' "$outcome" "$2")")
}

echo '```'
echo "$("$engine" --version), $(nproc) cores"
check doctor "doctor finds no problem"
check drop "the GPU is still there after the drop from root"
check verify "a test kernel gives the right result"
check warm_up "a cold warm-up completes"
check restart "the next start runs no probe"
check health "health passes"
check stop "a stop reaches the server"
check cpu "--cpu hides the GPU"
check pytorch "PyTorch's convolutions are right"
printf '\n== summary\n'
printf '%s\n' "${summary[@]}" '```'
exit "$status"
