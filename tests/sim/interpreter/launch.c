// Runs a dispatch: one workgroup after another, and in each, one wave at a time up to a barrier.
#include "descriptor.h"
#include "registers.h"

#include <hsa/amd_hsa_kernel_code.h>
#include <stdlib.h>

#define AXES 3
#define MAX_WAVES 32
#define MAX_CODE_WORDS (1 << 18)
#define WAVE32_PROPERTY (1 << 10)

struct run {
    const struct launch *launch;
    const struct descriptor *kernel;
    uint64_t entry, steps;
    char *text; // of the instruction that was decoded last
    uint32_t group[AXES], group_size[AXES];
    struct instruction *code[MAX_CODE_WORDS]; // decoded when first reached
    struct wave waves[MAX_WAVES];
    uint8_t lds[LDS_BYTES];
};

// The descriptor asks for some of these, and gets them in this order from s0 on.
static void pass_pointers(const struct run *run, struct wave *wave) {
    const hsa_kernel_dispatch_packet_t *packet = run->launch->packet;
    const struct {
        int property, words;
        const void *value;
    } offers[] = {
        {AMD_KERNEL_CODE_PROPERTIES_ENABLE_SGPR_PRIVATE_SEGMENT_BUFFER, 4, NULL},
        {AMD_KERNEL_CODE_PROPERTIES_ENABLE_SGPR_DISPATCH_PTR, 2, packet},
        {AMD_KERNEL_CODE_PROPERTIES_ENABLE_SGPR_QUEUE_PTR, 2, NULL},
        {AMD_KERNEL_CODE_PROPERTIES_ENABLE_SGPR_KERNARG_SEGMENT_PTR, 2, packet->kernarg_address},
        {},
    };
    uint32_t *next = wave->scalars;
    for (int i = 0; offers[i].words; i++) {
        if (run->kernel->properties & offers[i].property) {
            memcpy(next, &offers[i].value, sizeof(void *));
            next += offers[i].words;
        }
    }
}

static void pass_group(const struct run *run, struct wave *wave) {
    uint32_t resources = run->kernel->resources2;
    int next = AMD_HSA_BITS_GET(resources, AMD_COMPUTE_PGM_RSRC_TWO_USER_SGPR_COUNT);
    for (int axis = 0; axis < AXES; axis++)
        if (resources & AMD_COMPUTE_PGM_RSRC_TWO_ENABLE_SGPR_WORKGROUP_ID_X << axis)
            wave->scalars[next++] = run->group[axis];
    // gfx12 looks here instead.
    wave->scalars[TTMP + 9] = run->group[0];
    wave->scalars[TTMP + 7] = run->group[1] | run->group[2] << 16;
}

// Each lane is one work item, and learns its place in the workgroup.
static void pass_items(const struct run *run, struct wave *wave, uint32_t first, uint32_t items) {
    uint32_t target = run->launch->target;
    bool packs_ids = target >= 110000 || (target >= 90010 && target < 100000 && target != 90012);
    const uint32_t *size = run->group_size;
    uint64_t active = 0;
    for (int lane = 0; lane < wave->lanes && first + lane < items; lane++) {
        uint32_t item = first + lane;
        uint32_t x = item % size[0], y = item / size[0] % size[1], z = item / size[0] / size[1];
        wave->vectors[0][lane] = packs_ids ? x | y << 10 | z << 20 : x;
        wave->vectors[1][lane] = y;
        wave->vectors[2][lane] = z;
        active |= 1ull << lane;
    }
    write_mask(wave, scalar_at(EXEC), active);
}

static int start_waves(struct run *run) {
    uint32_t items = run->group_size[0] * run->group_size[1] * run->group_size[2];
    int lanes = run->kernel->properties & WAVE32_PROPERTY ? 32 : 64;
    int count = (items + lanes - 1) / lanes;
    for (int i = 0; i < count; i++) {
        struct wave *wave = &run->waves[i];
        wave->lanes = lanes;
        wave->broken_lane = run->launch->broken_lane;
        wave->state = RUNNING;
        wave->pc = run->entry;
        wave->lds = run->lds;
        pass_pointers(run, wave);
        pass_group(run, wave);
        pass_items(run, wave, i * lanes, items);
    }
    return count;
}

static enum ending run_to_barrier(struct run *run, struct wave *wave) {
    for (wave->state = RUNNING; wave->state == RUNNING;) {
        uint64_t word = (wave->pc - run->entry) / 4;
        if (word >= MAX_CODE_WORDS || ++run->steps > run->launch->max_steps)
            return TOO_LONG;
        if (!run->code[word]) {
            int bytes = disassemble(run->launch->target, wave->pc, run->text);
            if (bytes == 0)
                return ILLEGAL_INSTRUCTION;
            if (!(run->code[word] = parse_instruction(run->text)))
                return UNKNOWN_INSTRUCTION;
            run->code[word]->bytes = bytes;
        }
        const struct instruction *instruction = run->code[word];
        wave->pc += instruction->bytes;
        instruction->run(wave, instruction);
    }
    return FINISHED;
}

static enum ending run_group(struct run *run) {
    int count = start_waves(run);
    for (int left = count; left > 0;) {
        for (struct wave *wave = run->waves; wave < run->waves + count; wave++) {
            if (wave->state == ENDED)
                continue;
            enum ending ending = run_to_barrier(run, wave);
            if (ending != FINISHED)
                return ending;
            left -= wave->state == ENDED;
        }
    }
    return FINISHED;
}

// Makes the workgroup with this number the current one. Returns false past the last.
static bool select_group(struct run *run, uint64_t number) {
    const hsa_kernel_dispatch_packet_t *packet = run->launch->packet;
    uint32_t grid[] = {packet->grid_size_x, packet->grid_size_y, packet->grid_size_z};
    uint32_t full[] = {packet->workgroup_size_x, packet->workgroup_size_y, packet->workgroup_size_z};
    for (int axis = 0; axis < AXES; axis++) {
        uint32_t groups = (grid[axis] + full[axis] - 1) / full[axis];
        if (groups == 0)
            return false;
        run->group[axis] = number % groups;
        number /= groups;
        uint32_t rest = grid[axis] - run->group[axis] * full[axis];
        run->group_size[axis] = rest < full[axis] ? rest : full[axis];
    }
    return number == 0;
}

enum ending interpret(const struct launch *launch, char last_instruction[MAX_TEXT]) {
    struct run *run = calloc(1, sizeof *run);
    run->launch = launch;
    run->kernel = gpu_memory(launch->packet->kernel_object, sizeof *run->kernel);
    run->entry = launch->packet->kernel_object + run->kernel->entry_offset;
    run->text = last_instruction;

    enum ending ending = FINISHED;
    for (uint64_t number = 0; ending == FINISHED && select_group(run, number); number++)
        ending = run_group(run);

    for (int word = 0; word < MAX_CODE_WORDS; word++)
        free_instruction(run->code[word]);
    free(run);
    return ending;
}
