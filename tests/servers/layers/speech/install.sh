#!/bin/bash
# librosa, which compiles its inner loops with Numba.
# shellcheck source=tests/servers/layers/helpers.sh
source ../helpers.sh

install_venv /opt/speech requirements.txt
