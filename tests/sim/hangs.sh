#!/bin/bash
# usage: hangs.sh llama|jax RUNS
# Runs a real program on the simulated GPU again and again, three at a time so that its threads
# compete for the CPU, and counts the runs that hang or fail. Exits 1 if there is one.
# Needs root, and the image from tests/servers/setup.sh.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
# shellcheck source=tests/sim/common.sh
source "$here/common.sh"

(($# == 2)) || die "usage: hangs.sh llama|jax RUNS"
image=$1 runs=$2
options=(--gpu gfx1100)
case $image in
llama) program=(llama-bench -m /models/smollm2.gguf -p 4 -n 2 -r 1 -t 1) ;;
jax)
    program=(python -c 'import resnet_server; assert b"gpu" in resnet_server.run(None).body')
    # With caches, the time goes into starting, computing and exiting, and not into compiling.
    options+=(--env PYTHONPATH=/srv --env PYTHONPYCACHEPREFIX=/tmp/bytecode --env MIOPEN_FIND_MODE=FAST
        --env JAX_COMPILATION_CACHE_DIR=/tmp/jax --env JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS=0)
    ;;
*) die "there is no program called $image" ;;
esac

# Runs in the container. The first run is alone, and fills the caches.
repeat() {
    # shellcheck disable=SC2016 # for the shell that xargs starts
    local once='timeout --signal KILL 5m "$@" >"/tmp/$0.log" 2>&1
        case $? in 0) echo finished ;; 137) echo hung ;; *) echo failed; tail "/tmp/$0.log" >&2 ;; esac'
    sh -c "$once" 1 "${@:2}"
    seq 2 "$1" | xargs -P 3 -I RUN sh -c "$once" RUN "${@:2}"
}

endings=$("$here/../servers/run.sh" "$image" "${options[@]}" -- \
    bash -c "$(declare -f repeat); repeat \"\$@\"" bash "$runs" "${program[@]}")
count() { grep -c -x "$1" <<<"$endings" || true; }
echo "$image: $(count finished) finished, $(count hung) hung, $(count failed) failed"
(($(count finished) == runs))
