// An interpreter for AMD GPU kernels. It runs the text that ROCm's disassembler prints for each
// instruction, so no encoding is written down here. It knows the instructions of rocBLAS's fp32
// matrix products, as AMD's "Instruction Set Architecture" guides for RDNA and CDNA define them.
//
// A kernel runs as workgroups, and a workgroup as waves. A wave is 32 or 64 lanes that execute each
// instruction together. They share the scalar registers, and each lane has its own vector ones.
#pragma once

#include <hsa/hsa.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define MAX_LANES 64
#define MAX_OPERANDS 5
#define MAX_TEXT 200
#define LDS_BYTES 65536 // the local data share: memory that a workgroup's waves have in common
#define NO_LANE -1

// Scalar registers with a name. VCC takes carries and comparisons, and EXEC says which lanes run.
enum { VCC = 106, TTMP = 108, M0 = 124, EXEC = 126, SCALAR_REGISTERS = 128 };
// CDNA's accumulation registers are kept after the ordinary vector registers.
enum { FIRST_ACCUMULATOR = 256, VECTOR_REGISTERS = 512 };

struct operand {
    enum { CONSTANT, SCALAR, VECTOR } kind;
    int index, words; // the first register, and how many
    uint64_t value;   // of a constant
};

struct wave {
    uint32_t scalars[SCALAR_REGISTERS];
    uint32_t vectors[VECTOR_REGISTERS][MAX_LANES];
    int lanes;
    int broken_lane; // stores wrong numbers; or NO_LANE
    bool scc;        // the scalar condition code
    enum { RUNNING, AT_BARRIER, ENDED } state;
    uint64_t pc; // the address of the next instruction
    uint8_t *lds;
};

// What a formula computes from: up to three sources, and the destination's old value.
struct inputs {
    uint64_t a, b, c, old;
};

struct instruction {
    char name[64]; // as the newest chips spell it
    struct operand operands[MAX_OPERANDS];
    int operand_count;
    int offset, pair_offsets[2]; // printed as offset:, offset0: and offset1:
    int bytes;
    struct instruction *dual; // executes at the same time

    // Set by whichever file recognizes the name.
    void (*run)(struct wave *, const struct instruction *);
    const void *row; // of that file's table
    int words;       // that it loads, stores or compares
};

// From the driver. Stops the process if any of the range is outside the GPU's allocations.
void *gpu_memory(uint64_t address, uint64_t bytes);

// launch.c
struct launch {
    const hsa_kernel_dispatch_packet_t *packet;
    uint32_t target; // the chip, as KFD's gfx_target_version
    int broken_lane;
    uint64_t max_steps; // instructions, summed over all waves
};
enum ending { FINISHED, TOO_LONG, UNKNOWN_INSTRUCTION, ILLEGAL_INSTRUCTION };
enum ending interpret(const struct launch *launch, char last_instruction[MAX_TEXT]);

// disassemble.c: returns the instruction's size, or 0 if the chip has no such instruction.
int disassemble(uint32_t target, uint64_t address, char text[MAX_TEXT]);

// parse.c: returns NULL for an instruction that the interpreter does not know.
struct instruction *parse_instruction(const char *text);
void free_instruction(struct instruction *instruction);

// Each of these files knows one family of instructions.
bool recognize_scalar(struct instruction *instruction);
bool recognize_vector(struct instruction *instruction);
bool recognize_comparison(struct instruction *instruction);
bool recognize_transfer(struct instruction *instruction);
bool recognize_matrix(struct instruction *instruction);
bool recognize_flow(struct instruction *instruction);

static inline bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}
