// Branches, barriers, the choice of active lanes, and the end of a wave.
#include "registers.h"

static void branch_if(bool condition, struct wave *wave, const struct instruction *instruction) {
    if (condition)
        wave->pc += 4 * (int16_t)instruction->operands[0].value;
}

#define BRANCHES(X)                                                                                \
    X(s_branch, true)                                                                              \
    X(s_cbranch_scc0, !wave->scc)                                                                  \
    X(s_cbranch_scc1, wave->scc)                                                                   \
    X(s_cbranch_vccz, !read_mask(wave, scalar_at(VCC)))                                            \
    X(s_cbranch_vccnz, read_mask(wave, scalar_at(VCC)))                                            \
    X(s_cbranch_execz, !read_mask(wave, scalar_at(EXEC)))                                          \
    X(s_cbranch_execnz, read_mask(wave, scalar_at(EXEC)))

#define DEFINE_BRANCH(name, condition)                                                             \
    static void name(struct wave *wave, const struct instruction *instruction) {                   \
        branch_if(condition, wave, instruction);                                                   \
    }
BRANCHES(DEFINE_BRANCH)

static void get_pc(struct wave *wave, const struct instruction *instruction) {
    write_operand(wave, instruction->operands[0], 0, wave->pc);
}

static void set_pc(struct wave *wave, const struct instruction *instruction) {
    wave->pc = read_operand(wave, instruction->operands[0], 0);
}

static void narrow_lanes(struct wave *wave, const struct instruction *instruction) {
    uint64_t before = read_mask(wave, scalar_at(EXEC));
    uint64_t after = before & read_mask(wave, instruction->operands[1]);
    write_mask(wave, scalar_at(EXEC), after);
    write_mask(wave, instruction->operands[0], before);
    wave->scc = after != 0;
}

static void wait_at_barrier(struct wave *wave, const struct instruction *) {
    wave->state = AT_BARRIER;
}

static void end(struct wave *wave, const struct instruction *) {
    wave->state = ENDED;
}

#define ROW(name, condition) {#name, name},
static const struct row {
    const char *name;
    void (*run)(struct wave *, const struct instruction *);
} ROWS[] = {
    BRANCHES(ROW) //
    {"s_getpc_b64", get_pc},
    {"s_setpc_b64", set_pc},
    {"s_and_saveexec_b32", narrow_lanes},
    {"s_and_saveexec_b64", narrow_lanes},
    {"s_barrier", wait_at_barrier},
    {"s_barrier_wait", wait_at_barrier},
    {"s_endpgm", end},
    {},
};

bool recognize_flow(struct instruction *instruction) {
    for (const struct row *row = ROWS; row->name; row++) {
        if (strcmp(instruction->name, row->name) == 0) {
            instruction->run = row->run;
            return true;
        }
    }
    return false;
}
