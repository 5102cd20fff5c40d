// The kernels with which HSA and HIP copy and fill memory. They load code and whole models, so the
// CPU does their work directly, from their arguments.
#include "../interpreter/descriptor.h"
#include "driver.h"

#include <string.h>
#include <sys/mman.h>

static void copy(uint64_t from, uint64_t to, uint64_t bytes) {
    if (bytes > 0)
        memmove(gpu_memory(to, bytes), gpu_memory(from, bytes), bytes);
}

// Gives whole pages back instead of writing to them, so that a cleared buffer costs no memory.
static void clear(char *memory, uint64_t bytes) {
    uint64_t head = -(uintptr_t)memory % PAGE;
    uint64_t pages = bytes > head ? (bytes - head) / PAGE * PAGE : 0;
    if (pages > 0 && madvise(memory + head, pages, MADV_REMOVE) == 0) {
        memset(memory, 0, head);
        memset(memory + head + pages, 0, bytes - head - pages);
    } else {
        memset(memory, 0, bytes);
    }
}

static void fill(uint64_t start, uint64_t end, const char *pattern, uint64_t pattern_bytes) {
    if (end <= start)
        return;
    uint64_t bytes = end - start, zeros = 0;
    char *memory = gpu_memory(start, bytes);
    while (zeros < pattern_bytes && pattern[zeros] == 0)
        zeros++;
    if (zeros == pattern_bytes) {
        clear(memory, bytes);
        return;
    }
    for (uint64_t at = 0; at + pattern_bytes <= bytes; at += pattern_bytes)
        memcpy(memory + at, pattern, pattern_bytes);
}

#define READ_ARGUMENTS(packet, into)                                                               \
    memcpy(&into, gpu_memory((uintptr_t)packet->kernarg_address, sizeof into), sizeof into)

// HIP's arguments are those in ROCclr's device/blitcl.cpp.
static void hip_copy(const dispatch_packet *packet) {
    struct {
        uint64_t from, to, bytes;
    } args;
    READ_ARGUMENTS(packet, args);
    copy(args.from, args.to, args.bytes);
}

static void hip_fill(const dispatch_packet *packet) {
    struct {
        uint64_t start, pattern;
        uint32_t elements, element_bytes;
        uint64_t end;
    } args;
    READ_ARGUMENTS(packet, args);
    uint64_t pattern_bytes = args.elements * args.element_bytes;
    fill(args.start, args.end, gpu_memory(args.pattern, pattern_bytes), pattern_bytes);
}

// HSA's are those in ROCr's amd_blit_kernel.h. A copy goes in phases, and has the addresses at which
// each begins, and then those at which the last ends.
static void hsa_copy(const dispatch_packet *packet, int phases) {
    const struct {
        uint64_t from, to;
    } *marks = gpu_memory((uintptr_t)packet->kernarg_address, (phases + 1) * sizeof *marks);
    copy(marks[0].from, marks[0].to, marks[phases].from - marks[0].from);
}

static void hsa_fill(const dispatch_packet *packet) {
    struct {
        uint64_t start, second_phase, end;
        char pattern[4];
    } args;
    READ_ARGUMENTS(packet, args);
    fill(args.start, args.end, args.pattern, sizeof args.pattern);
}

// HSA's three kernels have no code object and no name. Only their numbers of registers tell them
// apart, which ROCr's GpuAgent::AssembleShader puts in the descriptor.
#define REGISTERS(scalars, vectors) (((scalars) - 1) / 8 << 6 | ((vectors) - 1) / 4)
#define REGISTERS_MASK 0x3ff

static bool run_hsa_kernel(const dispatch_packet *packet) {
    const struct descriptor *kernel = gpu_memory(packet->kernel_object, sizeof *kernel);
    switch (kernel->resources1 & REGISTERS_MASK) {
    case REGISTERS(32, 12): // between addresses that are aligned alike
        hsa_copy(packet, 4);
        return true;
    case REGISTERS(23, 10):
        hsa_copy(packet, 2);
        return true;
    case REGISTERS(19, 8):
        hsa_fill(packet);
        return true;
    default:
        return false;
    }
}

bool run_if_copy(const char *name, const dispatch_packet *packet) {
    if (!name)
        return run_hsa_kernel(packet);
    if (strcmp(name, "__amd_rocclr_copyBuffer.kd") == 0)
        hip_copy(packet);
    else if (strcmp(name, "__amd_rocclr_fillBufferAligned.kd") == 0)
        hip_fill(packet);
    else
        return false;
    return true;
}
