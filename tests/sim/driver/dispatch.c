// Decides what becomes of a kernel. Copies and small fp32 matrix products execute, and the rest are
// skipped: they would be slow, and would take the results of skipped kernels for addresses.
#include "../interpreter/interpreter.h"
#include "driver.h"

#include <fnmatch.h>

#define MAX_WORK_ITEMS 2048
#define MAX_STEPS 100000
#define BROKEN_LANE 5
#define UNMAPPED_ADDRESS 0x1000

// The names of rocBLAS's kernels list their parameters, as in Cijk_Ailk_Bljk_SB_MT64x64x8_...
// S is fp32. GSU1 means that the kernel gives the whole result, with no second one to sum parts.
#define PRODUCT_NAMES "Cijk_A???_B???_S?(B)_MT*_GSU1_*"

static bool is_small_product(const char *name, const dispatch_packet *packet) {
    uint64_t items = (uint64_t)packet->grid_size_x * packet->grid_size_y * packet->grid_size_z;
    return items <= MAX_WORK_ITEMS && fnmatch(PRODUCT_NAMES, name, FNM_EXTMATCH) == 0;
}

static void run_product(const struct gpu *gpu, const char *name, const dispatch_packet *packet,
                        enum fault fault) {
    struct launch launch = {.packet = packet,
                            .target = gpu->target,
                            .broken_lane = fault == WRONG_LANE ? BROKEN_LANE : NO_LANE,
                            .max_steps = MAX_STEPS};
    char instruction[MAX_TEXT];
    switch (interpret(&launch, instruction)) {
    case FINISHED:
        log_line("kernels", "executed %.40s", name);
        break;
    case TOO_LONG:
        log_line("kernels", "gave up on %.40s: too long", name);
        break;
    case UNKNOWN_INSTRUCTION:
        log_line("kernels", "gave up on %.40s: unknown instruction %s", name, instruction);
        break;
    case ILLEGAL_INSTRUCTION:
        crash("illegal instruction in %.40s", name);
    }
}

static bool run_kernel(const struct gpu *gpu, const dispatch_packet *packet) {
    struct kernel kernel = kernel_at(packet->kernel_object);
    unsigned generation = gpu->target / 10000;
    if (kernel.name && kernel.generation != generation)
        crash("illegal instruction: code for gfx%u on a gfx%u chip, in %.40s", kernel.generation,
              generation, kernel.name);
    if (run_if_copy(kernel.name, packet))
        return true;

    enum fault fault = fault_of(gpu);
    if (fault == HANG)
        return false;
    if (fault == STRAY_ADDRESS)
        gpu_memory(UNMAPPED_ADDRESS, 1);
    if (kernel.name && fault != SKIP && is_small_product(kernel.name, packet))
        run_product(gpu, kernel.name, packet, fault);
    else
        log_line("kernels", "skipped %.40s", kernel.name ? kernel.name : "a nameless kernel");
    return true;
}

bool dispatch(const struct gpu *gpu, const dispatch_packet *packet) {
    lock_memory();
    bool is_over = run_kernel(gpu, packet);
    unlock_memory();
    return is_over;
}
