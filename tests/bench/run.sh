#!/bin/bash
# usage: run.sh [start|ownership|warmup]...
# Installs the peers from Debian, runs them beside rocm-init and prints ratios. Needs root.
set -euo pipefail
cd "$(dirname "$(realpath "$0")")/../.."

apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
    catatonit debian-archive-keyring gosu mmdebstrap tini >/dev/null
tests/sim/setup.sh >/dev/null
exec cargo bench --quiet --bench bench -- "$@"
