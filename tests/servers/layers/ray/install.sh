#!/bin/bash
# Two versions of Ray, which differ in the GPU masks that they accept.
# shellcheck source=tests/servers/layers/helpers.sh
source ../helpers.sh

install_venv /opt/ray requirements.txt
install_debian python3.13
install_venv /opt/ray-2.46 requirements-2.46.txt /usr/bin/python3.13
