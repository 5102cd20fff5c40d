#!/bin/bash
# JAX with its ROCm plugin, Keras and uvicorn, and a ResNet-50 to serve.
# shellcheck source=tests/servers/layers/helpers.sh
source ../helpers.sh

install_venv /opt/jax requirements.txt

# Prints C for each function with this prefix that JAX's plugin imports.
functions() { # PREFIX RETURN_VALUE
    nm --dynamic --undefined-only --just-symbols --without-symbol-versions \
        /opt/jax/lib/*/site-packages/jax_plugins/xla_rocm7/xla_rocm_plugin.so |
        sed -n "s/^$1.*/int &() { return $2; }/p"
}

# Collectives fail, and profiling does nothing.
functions nccl 1 | install_stub librccl.so.1
functions rocprofiler 0 | install_stub librocprofiler-sdk.so.1

mkdir /models
KERAS_BACKEND=jax JAX_PLATFORMS=cpu /opt/jax/bin/python -B make_model.py /models
