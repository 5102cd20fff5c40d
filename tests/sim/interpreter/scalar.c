// Arithmetic on scalar registers, once for the whole wave.
#include "formulas.h"

enum scc_rule { KEEPS_SCC, IF_NONZERO, IF_CARRY, IF_OVERFLOW, IF_FIRST_CHOSEN };

// The name, the result, and when SCC is set. In a result, c is the SCC from before.
#define OPERATIONS(X)                                                                              \
    X(s_mov_b32, a, KEEPS_SCC)                                                                     \
    X(s_mov_b64, a, KEEPS_SCC)                                                                     \
    X(s_movk_i32, (int16_t)a, KEEPS_SCC)                                                           \
    X(s_cmov_b32, c ? a : old, KEEPS_SCC)                                                          \
    X(s_cselect_b32, c ? a : b, KEEPS_SCC)                                                         \
    X(s_cselect_b64, c ? a : b, KEEPS_SCC)                                                         \
    X(s_add_u32, U32(a) + U32(b), IF_CARRY)                                                        \
    X(s_addc_u32, U32(a) + U32(b) + c, IF_CARRY)                                                   \
    X(s_sub_u32, U32(a) - U32(b), IF_CARRY)                                                        \
    X(s_subb_u32, U32(a) - U32(b) - c, IF_CARRY)                                                   \
    X(s_add_i32, I32(a) + I32(b), IF_OVERFLOW)                                                     \
    X(s_sub_i32, I32(a) - I32(b), IF_OVERFLOW)                                                     \
    X(s_add_nc_u64, a + b, KEEPS_SCC)                                                              \
    X(s_sub_nc_u64, a - b, KEEPS_SCC)                                                              \
    X(s_min_u32, MIN(U32(a), U32(b)), IF_FIRST_CHOSEN)                                             \
    X(s_mul_i32, (a * b), KEEPS_SCC)                                                               \
    X(s_mul_u64, (a * b), KEEPS_SCC)                                                               \
    X(s_mul_hi_u32, U32(a) * U32(b) >> 32, KEEPS_SCC)                                              \
    X(s_and_b32, (a & b), IF_NONZERO)                                                              \
    X(s_and_b64, (a & b), IF_NONZERO)                                                              \
    X(s_and_not1_b32, a & ~b, IF_NONZERO)                                                          \
    X(s_and_not1_b64, a & ~b, IF_NONZERO)                                                          \
    X(s_or_b32, a | b, IF_NONZERO)                                                                 \
    X(s_or_b64, a | b, IF_NONZERO)                                                                 \
    X(s_xor_b32, a ^ b, IF_NONZERO)                                                                \
    X(s_xor_b64, a ^ b, IF_NONZERO)                                                                \
    X(s_lshl_b32, a << (b & 31), IF_NONZERO)                                                       \
    X(s_lshl_b64, a << (b & 63), IF_NONZERO)                                                       \
    X(s_lshr_b32, U32(a) >> (b & 31), IF_NONZERO)                                                  \
    X(s_lshr_b64, a >> (b & 63), IF_NONZERO)                                                       \
    X(s_mul_f32, bits_of(F32(a) * F32(b)), KEEPS_SCC)                                              \
    X(s_cvt_f32_u32, bits_of(U32(a)), KEEPS_SCC)                                                   \
    X(s_cvt_u32_f32, float_to_unsigned(F32(a)), KEEPS_SCC)

OPERATIONS(DEFINE_FORMULA)

#define ROW(name, result, rule) {#name, name, rule},
static const struct row {
    const char *name;
    uint64_t (*formula)(struct inputs);
    enum scc_rule rule;
} ROWS[] = {OPERATIONS(ROW){}};

static void compute(struct wave *wave, const struct instruction *instruction) {
    const struct row *row = instruction->row;
    const struct operand *operands = instruction->operands;
    struct inputs inputs = {.old = read_operand(wave, operands[0], 0),
                            .a = read_operand(wave, operands[1], 0),
                            .b = read_operand(wave, operands[2], 0),
                            .c = wave->scc};
    uint64_t result = row->formula(inputs);
    write_operand(wave, operands[0], 0, result);

    switch (row->rule) {
    case KEEPS_SCC:
        break;
    case IF_NONZERO:
        wave->scc = operands[0].words > 1 ? result : U32(result);
        break;
    case IF_CARRY:
        wave->scc = result >> 32;
        break;
    case IF_OVERFLOW:
        wave->scc = (int64_t)result != I32(result);
        break;
    case IF_FIRST_CHOSEN:
        wave->scc = result != U32(inputs.b);
        break;
    }
}

bool recognize_scalar(struct instruction *instruction) {
    for (const struct row *row = ROWS; row->name; row++) {
        if (strcmp(instruction->name, row->name) == 0) {
            instruction->run = compute;
            instruction->row = row;
            return true;
        }
    }
    return false;
}
