#!/bin/bash
# What JAX and CuPy link to, beyond the simulated GPU's root.
# shellcheck source=tests/servers/layers/helpers.sh
source ../helpers.sh

install_debian -t experimental lld-22 \
    {libhipblaslt1,librocfft0,libhipfft0,librocm-core1,librocprofiler-register-0,rocm-device-libs-22}'=7.2.4*'

# Debian lacks these, or they are large and never called.
for soname in librocprofiler-sdk-{attach,rocpd,roctx}.so.1 librocm_smi64.so.1 \
    libhipsolver.so.1 librocsolver.so.0 librocsparse.so.1; do
    install_stub "$soname" </dev/null
done
echo 'ROCTRACER_4.0 { global: *; };' >versions
echo 'int roctracer_start() { return 0; } int roctracer_stop() { return 0; }' |
    install_stub libroctracer64.so.4 -Wl,--version-script=versions
