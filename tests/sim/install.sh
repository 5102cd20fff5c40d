#!/bin/bash
# Runs inside the root, called by setup.sh: compiles and installs the stand-in driver and server.
set -euo pipefail
cd "$(dirname "$0")"

cc=(gcc -std=gnu23 -O2 -Wall -Wextra -Werror -D_GNU_SOURCE)
lib=/usr/lib/x86_64-linux-gnu
driver=libsim-driver.so

# It starts a thread, so it must never be unloaded.
"${cc[@]}" -shared -fPIC -fvisibility=hidden -Wl,-z,nodelete -o "$driver" driver/*.c interpreter/*.c -lm
install -m 644 "$driver" "$lib"

# The driver becomes a dependency of the HSA runtime, whose code stays as it is. Unlike a preload,
# this needs no variable and costs other programs nothing, so benchmarks stay fair.
runtime=$(realpath "$lib/libhsa-runtime64.so.1")
if [[ $(patchelf --print-needed "$runtime") != *"$driver"* ]]; then
    printf '%s\n' 'open sim_open' 'ioctl sim_ioctl' >renames
    cp "$runtime" runtime
    patchelf --clear-symbol-version open --clear-symbol-version ioctl runtime
    patchelf --rename-dynamic-symbols renames runtime
    patchelf --add-needed "$driver" runtime
    install -m 644 runtime "$runtime"
fi

"${cc[@]}" -D__HIP_PLATFORM_AMD__ -o sim-server server/*.c -lMIOpen -lamdhip64
install sim-server server/sim-kernels /usr/local/bin
install -D -m 644 -t /usr/local/share/sim-models models/*.txt
ldconfig
