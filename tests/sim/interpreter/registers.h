// Reading and writing a wave's registers.
#pragma once

#include "interpreter.h"

#define FOR_ACTIVE_LANES(lane, wave)                                                               \
    for (uint64_t rest = read_mask(wave, scalar_at(EXEC)), lane;                                   \
         rest && (lane = __builtin_ctzll(rest), true); rest &= rest - 1)

static inline float as_float(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

// As the hardware converts: a NaN becomes 0, and what does not fit becomes the nearest that does.
static inline uint32_t float_to_unsigned(float value) {
    if (!(value > 0))
        return 0;
    return value >= 0x1p32f ? UINT32_MAX : (uint32_t)value;
}

static inline struct operand scalar_at(int index) {
    return (struct operand){.kind = SCALAR, .index = index, .words = 1};
}

static inline uint32_t *word_of(struct wave *wave, struct operand operand, int word, int lane) {
    int index = operand.index + word;
    return operand.kind == SCALAR ? &wave->scalars[index] : &wave->vectors[index][lane];
}

// Reads at most two words. The lane matters only to a vector register.
static inline uint64_t read_operand(struct wave *wave, struct operand operand, int lane) {
    if (operand.kind == CONSTANT)
        return operand.value;
    uint64_t high = operand.words > 1 ? *word_of(wave, operand, 1, lane) : 0;
    return high << 32 | *word_of(wave, operand, 0, lane);
}

// What is written to `null`, a constant of no words, is dropped.
static inline void write_operand(struct wave *wave, struct operand operand, int lane,
                                 uint64_t value) {
    for (int word = 0; word < operand.words; word++, value >>= 32)
        *word_of(wave, operand, word, lane) = value;
}

// A mask has a bit for each lane, whatever size of wave the disassembler assumed.
static inline struct operand as_mask(const struct wave *wave, struct operand operand) {
    if (operand.kind == SCALAR)
        operand.words = wave->lanes / 32;
    return operand;
}

static inline uint64_t read_mask(struct wave *wave, struct operand operand) {
    return read_operand(wave, as_mask(wave, operand), 0);
}

static inline void write_mask(struct wave *wave, struct operand operand, uint64_t mask) {
    write_operand(wave, as_mask(wave, operand), 0, mask);
}
