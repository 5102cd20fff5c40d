#!/bin/bash
# usage: run.sh IMAGE [OPTION]... [--] COMMAND [ARG...]
# Like tests/sim/run.sh, whose options it takes, but in a real server's image (see common.sh), with
# the folder `programs` as /srv, and with a network of its own that has only loopback.
set -euo pipefail
# shellcheck source=tests/servers/common.sh
source "$(dirname "$0")/common.sh"

describe "${1:?usage: run.sh IMAGE [OPTION]... [--] COMMAND [ARG...]}"
options=(--bind "$here/programs:/srv:ro")
for layer in "${layers[@]}"; do
    [[ -e $LAYERS/$layer/stamp ]] || die "run $here/setup.sh $1 first"
    options+=(--layer "$LAYERS/$layer/files")
done
for variable in "${variables[@]}"; do
    options+=(--env "$variable")
done
exec unshare --net sh -ec 'ip link set lo up; exec "$@"' sh "$here/../sim/run.sh" "${options[@]}" "${@:2}"
