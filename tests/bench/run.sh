#!/bin/bash
# usage: run.sh [PART]...
# Installs the peers and the servers, runs them beside the release and prints ratios.
# Needs root, Docker, Compose and Podman.
# The parts are answer, ready, start, ownership and warmup. An image's name, such as jax, is that row of `answer`.
set -euo pipefail
cd "$(dirname "$(realpath "$0")")/../.."

apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
    ca-certificates catatonit debian-archive-keyring gosu iproute2 mmdebstrap python3-pip tini >/dev/null
tests/sim/setup.sh >/dev/null
tests/servers/setup.sh jax speech librosa cupy llama bytecode matting
ENGINE=none docker/release.sh >/dev/null
TESTED_FILE=$PWD/target/dist/rocm-init exec cargo bench --quiet --bench bench -- "$@"
