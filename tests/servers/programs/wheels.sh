#!/bin/bash
# usage: wheels.sh pytorch|therock VENV
# Packs Debian's real ROCm libraries into a venv, the way those wheels do. Only libtorch_hip.so is a
# stand-in: it has no code, and needs the same ROCm libraries as the real one.
set -euo pipefail
system=/usr/lib/x86_64-linux-gnu
# shellcheck disable=SC2016 # for the loader to expand
origin='$ORIGIN'
sonames=(libMIOpen.so.1 libamdhip64.so.7 libhsa-runtime64.so.1 libamd_comgr.so.3 librocblas.so.5
    libhiprtc.so.7 libroctx64.so.4)

python3 -m venv --without-pip "$2"
site=$(echo "$2"/lib/python3*/site-packages)
torch=$site/torch/lib
mkdir -p "$torch"
echo "__version__ = '2.10.0+rocm7.2'" >"$site/torch/version.py"
gcc -shared -x c /dev/null -o "$torch/libtorch_hip.so" \
    -Wl,--no-as-needed -lMIOpen -lamdhip64 -lhiprtc -lrocblas
patchelf --force-rpath --set-rpath "$origin" "$torch/libtorch_hip.so"

add_kernels() { # FOLDER
    mkdir "$1/rocblas"
    ln -s "$system"/rocblas/*/library "$1/rocblas"
}

# As PyTorch's .ci/manywheel/repair_wheel.py does: each library gets a bare name, and only the files
# that are already there learn of it. So rocBLAS still asks for a libamdhip64.so.7 that the wheel lacks.
pack_pytorch() {
    local soname file
    for soname in "${sonames[@]}"; do
        cp "$system/$soname" "$torch/${soname%.*}"
        patchelf --force-rpath --set-rpath "$origin" "$torch/${soname%.*}"
        for file in "$torch"/*.so; do
            if [[ $(readelf --dynamic "$file" | grep NEEDED) == *"[$soname]"* ]]; then
                patchelf --replace-needed "$soname" "${soname%.*}" "$file"
            fi
        done
    done
    add_kernels "$torch"
}

# Two packages with versioned names. `import torch` loads them by path, before its own libraries.
pack_therock() {
    local core=$site/_rocm_sdk_core/lib libraries=$site/_rocm_sdk_libraries_gfx110X_all/lib soname folder
    mkdir -p "$core" "$libraries"
    for soname in "${sonames[@]}"; do
        folder=$core
        [[ $soname != libMIOpen* && $soname != librocblas* ]] || folder=$libraries
        cp "$system/$soname" "$folder"
        patchelf --force-rpath --set-rpath "$origin" "$folder/$soname"
    done
    # Debian's hiprtc opens HIP by this name as it runs, in a server as in the probe.
    ln -s libamdhip64.so.7 "$core/libamdhip64.so"
    add_kernels "$libraries"
}

"pack_$1"
