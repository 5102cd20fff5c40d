#!/bin/bash
# Gives a privileged Rust container the rest of what .ci/run expects of a machine, and runs that.
set -euo pipefail

apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends apparmor docker.io >/dev/null
rustup component add clippy rustfmt
git config --global --add safe.directory '*' # the checkout belongs to the runner's user

dockerd >/var/log/dockerd.log 2>&1 &
if ! timeout 60 sh -c 'until docker info >/dev/null 2>&1; do sleep 1; done'; then
    cat /var/log/dockerd.log
    exit 1
fi

.ci/run
