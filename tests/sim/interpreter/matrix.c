// CDNA's matrix instructions: D = A * B + C, with each matrix spread over the lanes of a wave.
#include "registers.h"

#include <math.h>

#define ROWS_TOGETHER 4 // a lane holds this many neighbouring rows of a column of C and D
#define MAX_RESULT_WORDS 16

static const struct shape {
    const char *name;
    int side, depth; // D is side by side, and A is side by depth
} SHAPES[] = {
    {"v_mfma_f32_16x16x4_f32", 16, 4},
    {"v_mfma_f32_32x32x2_f32", 32, 2},
    {},
};

// Element (row, k) of A is in lane k * side + row, and (k, column) of B in k * side + column.
static void multiply(struct wave *wave, const struct instruction *instruction) {
    const struct shape *shape = instruction->row;
    const struct operand d = instruction->operands[0], a = instruction->operands[1],
                         b = instruction->operands[2], c = instruction->operands[3];
    int side = shape->side, lane_groups = MAX_LANES / side;
    float result[MAX_RESULT_WORDS][MAX_LANES];

    for (int word = 0; word < d.words; word++) {
        for (int lane = 0; lane < MAX_LANES; lane++) {
            int row_group = word / ROWS_TOGETHER * lane_groups + lane / side;
            int row = row_group * ROWS_TOGETHER + word % ROWS_TOGETHER, column = lane % side;
            float sum = as_float(c.kind == CONSTANT ? c.value : *word_of(wave, c, word, lane));
            for (int k = 0; k < shape->depth; k++)
                sum = fmaf(as_float(read_operand(wave, a, k * side + row)),
                           as_float(read_operand(wave, b, k * side + column)), sum);
            result[word][lane] = sum;
        }
    }
    memcpy(word_of(wave, d, 0, 0), result, d.words * sizeof *result);
}

bool recognize_matrix(struct instruction *instruction) {
    for (const struct shape *shape = SHAPES; shape->name; shape++) {
        if (strcmp(instruction->name, shape->name) == 0) {
            instruction->run = multiply;
            instruction->row = shape;
            return true;
        }
    }
    return false;
}
