#!/bin/bash
# Debian's llama.cpp, whose HIP back end uses ROCm 6.4 from the folder that also holds 7.2, and a small model.
# shellcheck source=tests/servers/layers/helpers.sh
source ../helpers.sh

install_debian 'llama.cpp-tools=1:0.7.0*' 'libggml0-backend-hip=0.27.0*'

install_venv /tmp/converter requirements.txt
mkdir /models
/tmp/converter/bin/python -B make_model.py /models/smollm2.gguf
