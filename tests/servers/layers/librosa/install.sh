#!/bin/bash
# librosa 0.11, which compiles its inner loops with Numba when they are imported.
# shellcheck source=tests/servers/layers/helpers.sh
source ../helpers.sh

install_venv /opt/librosa requirements.txt
