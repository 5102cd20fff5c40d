// Loads and stores of whole words, whose names have three parts, as in global_load_b64.
#include "registers.h"

#include <stdio.h>

#define WORD 4
#define BROKEN_BIT (1u << 22) // the highest of a float's fraction

static void load(struct wave *wave, struct operand to, int word, int lane, const uint32_t *memory) {
    *word_of(wave, to, word, lane) = memory ? *memory : 0;
}

static void store(struct wave *wave, struct operand from, int word, int lane, uint32_t *memory) {
    if (memory)
        *memory = *word_of(wave, from, word, lane) ^ (lane == wave->broken_lane ? BROKEN_BIT : 0);
}

// s_load data, base, offset
static void load_scalars(struct wave *wave, const struct instruction *instruction) {
    const struct operand *operands = instruction->operands;
    uint64_t address = read_operand(wave, operands[1], 0) + read_operand(wave, operands[2], 0);
    size_t bytes = WORD * instruction->words;
    memcpy(word_of(wave, operands[0], 0, 0), gpu_memory(address + instruction->offset, bytes), bytes);
}

static uint32_t *global_words(struct wave *wave, const struct instruction *instruction,
                              struct operand address, int lane) {
    uint64_t base = read_operand(wave, instruction->operands[2], 0) + instruction->offset;
    return gpu_memory(base + read_operand(wave, address, lane), WORD * instruction->words);
}

// global_load data, address, base
static void load_global(struct wave *wave, const struct instruction *instruction) {
    FOR_ACTIVE_LANES(lane, wave) {
        uint32_t *memory = global_words(wave, instruction, instruction->operands[1], lane);
        for (int word = 0; word < instruction->words; word++)
            load(wave, instruction->operands[0], word, lane, memory + word);
    }
}

// global_store address, data, base
static void store_global(struct wave *wave, const struct instruction *instruction) {
    FOR_ACTIVE_LANES(lane, wave) {
        uint32_t *memory = global_words(wave, instruction, instruction->operands[0], lane);
        for (int word = 0; word < instruction->words; word++)
            store(wave, instruction->operands[1], word, lane, memory + word);
    }
}

// buffer_load or buffer_store data, the lane's offset, the buffer, the wave's offset
// A buffer is 48 bits of address, and a size in its third word. Past that, nothing is accessed.
static void access_buffer(struct wave *wave, const struct instruction *instruction) {
    const struct operand *operands = instruction->operands;
    bool stores = starts_with(instruction->name, "buffer_store");
    uint64_t base = read_operand(wave, operands[2], 0) & ((1ull << 48) - 1);
    uint64_t size = *word_of(wave, operands[2], 2, 0);
    uint64_t wave_offset = read_operand(wave, operands[3], 0) + instruction->offset;
    FOR_ACTIVE_LANES(lane, wave) {
        uint64_t at = wave_offset + read_operand(wave, operands[1], lane);
        for (int word = 0; word < instruction->words; word++, at += WORD) {
            uint32_t *memory = at + WORD <= size ? gpu_memory(base + at, WORD) : NULL;
            if (stores)
                store(wave, operands[0], word, lane, memory);
            else
                load(wave, operands[0], word, lane, memory);
        }
    }
}

// The "2addr" instructions access two places, whose offsets count elements, or 64 of them.
static int pair_stride(const struct instruction *instruction) {
    if (!strstr(instruction->name, "2addr"))
        return 0;
    return WORD * instruction->words * (strstr(instruction->name, "stride64") ? 64 : 1);
}

// ds_load data, address
// ds_store address, data, and for a pair the second data
static void access_lds(struct wave *wave, const struct instruction *instruction) {
    const struct operand *operands = instruction->operands;
    bool stores = starts_with(instruction->name, "ds_store");
    int stride = pair_stride(instruction), places = stride ? 2 : 1, words = instruction->words;
    FOR_ACTIVE_LANES(lane, wave) {
        uint32_t address = read_operand(wave, operands[stores ? 0 : 1], lane) + instruction->offset;
        for (int place = 0; place < places; place++) {
            uint32_t at = address + instruction->pair_offsets[place] * stride;
            for (int word = 0; word < words; word++, at += WORD) {
                uint32_t *memory = at <= LDS_BYTES - WORD ? (uint32_t *)(wave->lds + at) : NULL;
                if (!stores)
                    load(wave, operands[0], place * words + word, lane, memory);
                else if (memory)
                    *memory = *word_of(wave, operands[1 + place], word, lane);
            }
        }
    }
}

static const struct row {
    const char *name; // without the size
    void (*run)(struct wave *, const struct instruction *);
} ROWS[] = {
    {"s_load", load_scalars},
    {"global_load", load_global},
    {"global_store", store_global},
    {"buffer_load", access_buffer},
    {"buffer_store", access_buffer},
    {"ds_load", access_lds},
    {"ds_load_2addr", access_lds},
    {"ds_load_2addr_stride64", access_lds},
    {"ds_store", access_lds},
    {"ds_store_2addr", access_lds},
    {"ds_store_2addr_stride64", access_lds},
    {},
};

bool recognize_transfer(struct instruction *instruction) {
    for (const struct row *row = ROWS; row->name; row++) {
        int bits;
        if (starts_with(instruction->name, row->name) &&
            sscanf(instruction->name + strlen(row->name), "_b%d", &bits) == 1 && bits >= 32) {
            instruction->run = row->run;
            instruction->words = bits / 32;
            return true;
        }
    }
    return false;
}
