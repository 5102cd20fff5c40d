#!/bin/bash
# Triton, which brings its own compiler, but builds its launcher with gcc and Python's headers.
# shellcheck source=tests/servers/layers/helpers.sh
source ../helpers.sh

install_debian libpython3-dev
install_venv /opt/triton requirements.txt
