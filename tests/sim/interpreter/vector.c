// Arithmetic on vector registers, once for each active lane.
#include "formulas.h"

#include <math.h>

enum form {
    PLAIN,     // destination, a, b, c
    SELECTING, // destination, a, b, and a mask whose bit is c; VCC if it is left out
    CARRYING,  // destination, a mask for the carries, a, b, and a mask whose bit is c
    WIDENING,  // destination, a mask for the carries, a, b, and c of 64 bits
};

#define OPERATIONS(X)                                                                              \
    X(v_mov_b32, a, PLAIN)                                                                         \
    X(v_mov_b64, a, PLAIN)                                                                         \
    X(v_cndmask_b32, c ? b : a, SELECTING)                                                         \
    X(v_add_nc_u32, a + b, PLAIN)                                                                  \
    X(v_add_nc_i32, a + b, PLAIN)                                                                  \
    X(v_add3_u32, a + b + c, PLAIN)                                                                \
    X(v_sub_nc_u32, a - b, PLAIN)                                                                  \
    X(v_subrev_nc_u32, b - a, PLAIN)                                                               \
    X(v_add_co_u32, U32(a) + U32(b), CARRYING)                                                     \
    X(v_add_co_ci_u32, U32(a) + U32(b) + c, CARRYING)                                              \
    X(v_sub_co_u32, U32(a) - U32(b), CARRYING)                                                     \
    X(v_min_i32, MIN(I32(a), I32(b)), PLAIN)                                                       \
    X(v_min_u32, MIN(U32(a), U32(b)), PLAIN)                                                       \
    X(v_mul_lo_u32, (a * b), PLAIN)                                                                \
    X(v_mul_hi_u32, U32(a) * U32(b) >> 32, PLAIN)                                                  \
    X(v_mul_u32_u24, (a & 0xffffff) * (b & 0xffffff), PLAIN)                                       \
    X(v_mul_i32_i24, (I32(a << 8) >> 8) * (I32(b << 8) >> 8), PLAIN)                               \
    X(v_mad_u32_u24, (a & 0xffffff) * (b & 0xffffff) + c, PLAIN)                                   \
    X(v_mad_co_u64_u32, U32(a) * U32(b) + c, WIDENING)                                             \
    X(v_and_b32, (a & b), PLAIN)                                                                   \
    X(v_or_b32, a | b, PLAIN)                                                                      \
    X(v_xor_b32, a ^ b, PLAIN)                                                                     \
    X(v_and_or_b32, (a & b) | c, PLAIN)                                                            \
    X(v_bfe_u32, U32(a) >> (b & 31) & ((1u << (c & 31)) - 1), PLAIN)                               \
    X(v_lshlrev_b32, b << (a & 31), PLAIN)                                                         \
    X(v_lshlrev_b64, b << (a & 63), PLAIN)                                                         \
    X(v_lshrrev_b32, U32(b) >> (a & 31), PLAIN)                                                    \
    X(v_lshrrev_b64, b >> (a & 63), PLAIN)                                                         \
    X(v_add_lshl_u32, (a + b) << (c & 31), PLAIN)                                                  \
    X(v_lshl_add_u32, (a << (b & 31)) + c, PLAIN)                                                  \
    X(v_lshl_or_b32, a << (b & 31) | c, PLAIN)                                                     \
    X(v_add_f32, bits_of(F32(a) + F32(b)), PLAIN)                                                  \
    X(v_mul_f32, bits_of(F32(a) * F32(b)), PLAIN)                                                  \
    X(v_fma_f32, bits_of(fmaf(F32(a), F32(b), F32(c))), PLAIN)                                     \
    X(v_fmac_f32, bits_of(fmaf(F32(a), F32(b), F32(old))), PLAIN)                                  \
    X(v_mac_f32, bits_of(F32(a) * F32(b) + F32(old)), PLAIN)                                       \
    X(v_rcp_iflag_f32, bits_of(1 / F32(a)), PLAIN)                                                 \
    X(v_cvt_f32_u32, bits_of(U32(a)), PLAIN)                                                       \
    X(v_cvt_u32_f32, float_to_unsigned(F32(a)), PLAIN)

OPERATIONS(DEFINE_FORMULA)

#define ROW(name, result, form) {#name, name, form},
static const struct row {
    const char *name;
    uint64_t (*formula)(struct inputs);
    enum form form;
} ROWS[] = {OPERATIONS(ROW){}};

static uint64_t result_in_lane(struct wave *wave, const struct instruction *instruction, int lane) {
    const struct row *row = instruction->row;
    const struct operand *operands = instruction->operands;
    struct inputs inputs = {.old = read_operand(wave, operands[0], lane),
                            .a = read_operand(wave, operands[1], lane),
                            .b = read_operand(wave, operands[2], lane)};
    if (row->form == PLAIN) {
        inputs.c = read_operand(wave, operands[3], lane);
    } else {
        struct operand mask = instruction->operand_count > 3 ? operands[3] : scalar_at(VCC);
        inputs.c = read_mask(wave, mask) >> lane & 1;
    }
    return row->formula(inputs);
}

static void compute(struct wave *wave, const struct instruction *instruction) {
    const struct instruction *dual = instruction->dual;
    FOR_ACTIVE_LANES(lane, wave) {
        // Both halves of a dual instruction read before either writes.
        uint64_t result = result_in_lane(wave, instruction, lane);
        if (dual)
            write_operand(wave, dual->operands[0], lane, result_in_lane(wave, dual, lane));
        write_operand(wave, instruction->operands[0], lane, result);
    }
}

static void compute_with_carry(struct wave *wave, const struct instruction *instruction) {
    const struct row *row = instruction->row;
    const struct operand *operands = instruction->operands;
    bool widens = row->form == WIDENING;
    uint64_t carries = 0;
    FOR_ACTIVE_LANES(lane, wave) {
        struct inputs inputs = {.a = read_operand(wave, operands[2], lane),
                                .b = read_operand(wave, operands[3], lane),
                                .c = widens ? read_operand(wave, operands[4], lane)
                                            : read_mask(wave, operands[4]) >> lane & 1};
        uint64_t result = row->formula(inputs);
        bool carry = widens ? result < inputs.c : result > UINT32_MAX;
        carries |= (uint64_t)carry << lane;
        write_operand(wave, operands[0], lane, result);
    }
    write_mask(wave, operands[1], carries);
}

static void read_first_lane(struct wave *wave, const struct instruction *instruction) {
    uint64_t active = read_mask(wave, scalar_at(EXEC));
    int lane = active ? __builtin_ctzll(active) : 0;
    uint64_t value = read_operand(wave, instruction->operands[1], lane);
    write_operand(wave, instruction->operands[0], 0, value);
}

bool recognize_vector(struct instruction *instruction) {
    if (strcmp(instruction->name, "v_readfirstlane_b32") == 0) {
        instruction->run = read_first_lane;
        return true;
    }
    for (const struct row *row = ROWS; row->name; row++) {
        if (strcmp(instruction->name, row->name) == 0) {
            bool carries = row->form == CARRYING || row->form == WIDENING;
            instruction->run = carries ? compute_with_carry : compute;
            instruction->row = row;
            return true;
        }
    }
    return false;
}
