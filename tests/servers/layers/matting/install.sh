#!/bin/bash
# PyMatting, with which rembg refines its cut-outs. It compiles with Numba.
# shellcheck source=tests/servers/layers/helpers.sh
source ../helpers.sh

install_venv /opt/matting requirements.txt
