#!/bin/bash
# CuPy, and the compiler and headers that its kernels need.
# shellcheck source=tests/servers/layers/helpers.sh
source ../helpers.sh

install_debian -t experimental {hipcc,librocthrust-dev,libhipcub-dev}'=7.2.4*'
install_venv /opt/cupy requirements.txt
