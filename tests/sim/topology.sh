#!/bin/bash
# usage: topology.sh DIR [gfxNNNN]...
# Writes a KFD topology to DIR: node 0 is the CPU, and each target adds a GPU node, with render
# minors from 128. GPU n, counted from 1, has the UUID GPU-51a0000000000000 + n, unless integrated.
set -euo pipefail
# shellcheck source=tests/sim/common.sh
source "$(dirname "$0")/common.sh"

dir=${1:?usage: topology.sh DIR [gfxNNNN]...}
shift
GIB=$((1 << 30))

write() { printf '%s %s\n' "${@:2}" >"$dir/$1"; }

write_link() { # NODE INDEX PEER
    write "nodes/$1/io_links/$2/properties" type 2 node_from "$1" node_to "$3" weight 20 flags 1
}

write_cpu() { # GPU_COUNT
    echo 0 >"$dir/nodes/0/gpu_id"
    echo >"$dir/nodes/0/name"
    write nodes/0/properties cpu_cores_count "$(nproc --all)" simd_count 0 mem_banks_count 1 \
        caches_count 0 io_links_count "$1" cpu_core_id_base 0 gfx_target_version 0 vendor_id 0 \
        device_id 0 drm_render_minor 0
    write nodes/0/mem_banks/0/properties heap_type 0 size_in_bytes $((32 * GIB)) flags 0 width 64 \
        mem_clk_max 4800
}

write_gpu() { # NODE TARGET
    local node=$1 at=nodes/$1
    [[ $2 =~ ^gfx([1-9][0-9]?)([0-9a-f])([0-9a-f])$ ]] || die "not a GPU target: $2"
    local major=${BASH_REMATCH[1]} minor=$((16#${BASH_REMATCH[2]})) step=$((16#${BASH_REMATCH[3]}))
    local engines=4 units_per_array=8 vram=$((16 * GIB)) unique_id=$((0x51a0000000000000 + node))
    if is_integrated "$2"; then
        engines=1 units_per_array=2 vram=$((2 * GIB)) unique_id=0
    fi
    local wave=32 simds_per_unit=2
    ((major >= 10)) || wave=64 simds_per_unit=4
    local first_simd=$((0x80000000 + node * 0x1000))

    echo $((1000 + node)) >"$dir/$at/gpu_id"
    echo 'ip discovery' >"$dir/$at/name"
    # The device id is one that the runtime does not know, so it goes by gfx_target_version.
    write "$at/properties" cpu_cores_count 0 \
        simd_count $((engines * 2 * units_per_array * simds_per_unit)) \
        mem_banks_count 1 caches_count 2 io_links_count 1 cpu_core_id_base 0 \
        simd_id_base "$first_simd" max_waves_per_simd 16 lds_size_in_kb 64 wave_front_size "$wave" \
        array_count $((engines * 2)) simd_arrays_per_engine 2 cu_per_simd_array "$units_per_array" \
        simd_per_cu "$simds_per_unit" max_slots_scratch_cu 32 \
        gfx_target_version $((major * 10000 + minor * 100 + step)) \
        vendor_id $((0x1002)) device_id $((0xfff0)) location_id $((node << 8)) domain 0 \
        drm_render_minor $((127 + node)) num_sdma_engines 2 num_sdma_queues_per_engine 6 \
        num_cp_queues 4 max_engine_clk_fcompute 2000 local_mem_size 0 fw_version 3000 \
        capability $((0x2280)) sdma_fw_version 100 unique_id "$unique_id" num_xcc 1
    write "$at/mem_banks/0/properties" heap_type 1 size_in_bytes "$vram" flags 0 width 256 \
        mem_clk_max 1000
    # The runtime asserts that a GPU has caches.
    write "$at/caches/0/properties" processor_id_low "$first_simd" level 1 size 32 type 9
    write "$at/caches/1/properties" processor_id_low "$first_simd" level 2 size 4096 type 9
    write_link "$node" 0 0
    write_link 0 $((node - 1)) "$node"
}

folders=("$dir/nodes/0/mem_banks/0")
for ((node = 1; node <= $#; node++)); do
    folders+=("$dir/nodes/$node"/{mem_banks/0,caches/{0,1},io_links/0} "$dir/nodes/0/io_links/$((node - 1))")
done
mkdir -p "${folders[@]}"

echo 1 >"$dir/generation_id"
write system_properties platform_oem 0 platform_id 0 platform_rev 0
write_cpu $#
for ((node = 1; node <= $#; node++)); do
    write_gpu "$node" "${!node}"
done
