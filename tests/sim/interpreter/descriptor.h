// The 64 bytes that a dispatch packet points to: "Kernel Descriptor" in LLVM's AMDGPUUsage.
#pragma once

#include <stdint.h>

struct descriptor {
    uint32_t lds_bytes, scratch_bytes, argument_bytes, reserved;
    int64_t entry_offset; // from the descriptor to the first instruction
    uint32_t more_reserved[5];
    uint32_t resources3, resources1, resources2;
    uint16_t properties, preloaded_arguments;
    uint32_t last_reserved;
};
static_assert(sizeof(struct descriptor) == 64);
