// Comparisons, whose names have three parts, as in v_cmp_lt_u32: the kind, the test and the type.
#include "formulas.h"

#include <stdio.h>

enum order { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

static const struct test {
    const char *name;
    unsigned passing_orders;
} TESTS[] = {
    {"eq", EQUAL},
    {"lt", LESS},
    {"le", LESS | EQUAL},
    {"gt", GREATER},
    {"ge", GREATER | EQUAL},
    {"lg", LESS | GREATER},
    {"ne", LESS | GREATER},
    {"neq", LESS | GREATER | UNORDERED},
    {},
};

#define ORDER(a, b) ((a) < (b) ? LESS : (a) > (b) ? GREATER : (a) == (b) ? EQUAL : UNORDERED)

static bool passes(const struct instruction *instruction, uint64_t a, uint64_t b) {
    const struct test *test = instruction->row;
    char type = strrchr(instruction->name, '_')[1];
    enum order order = instruction->words == 2 ? ORDER(a, b)
                       : type == 'f'           ? ORDER(F32(a), F32(b))
                       : type == 'i'           ? ORDER(I32(a), I32(b))
                                               : ORDER(U32(a), U32(b));
    return test->passing_orders & order;
}

static void compare_scalars(struct wave *wave, const struct instruction *instruction) {
    const struct operand *operands = instruction->operands;
    wave->scc =
        passes(instruction, read_operand(wave, operands[0], 0), read_operand(wave, operands[1], 0));
}

// The sources come last, after the mask to write if there is one.
static void compare_lanes(struct wave *wave, const struct instruction *instruction) {
    const struct operand *sources = instruction->operands + instruction->operand_count - 2;
    uint64_t mask = 0;
    FOR_ACTIVE_LANES(lane, wave) {
        uint64_t a = read_operand(wave, sources[0], lane), b = read_operand(wave, sources[1], lane);
        mask |= (uint64_t)passes(instruction, a, b) << lane;
    }
    if (instruction->operand_count == 3)
        write_mask(wave, instruction->operands[0], mask);
    if (starts_with(instruction->name, "v_cmpx"))
        write_mask(wave, scalar_at(EXEC), mask);
}

bool recognize_comparison(struct instruction *instruction) {
    char unit, kind[8], name[8], type;
    int bits;
    if (sscanf(instruction->name, "%c_%7[cmpkx]_%7[a-z]_%c%d", &unit, kind, name, &type, &bits) != 5)
        return false;
    if (!starts_with(kind, "cmp") || !(bits == 32 || (bits == 64 && type == 'u')))
        return false;
    // This kind has a constant of 16 bits, which the disassembler prints without its sign.
    if (strcmp(kind, "cmpk") == 0 && type == 'i')
        instruction->operands[1].value = (int16_t)instruction->operands[1].value;

    for (const struct test *test = TESTS; test->name; test++) {
        if (strcmp(name, test->name) == 0) {
            instruction->run = unit == 's' ? compare_scalars : compare_lanes;
            instruction->row = test;
            instruction->words = bits / 32;
            return true;
        }
    }
    return false;
}
