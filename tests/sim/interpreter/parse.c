// Turns a line of the disassembler, such as "ds_read_b64 v[2:3], v7 offset:16", into an instruction.
#include "registers.h"

#include <stdio.h>
#include <stdlib.h>

// Parts of names that say nothing here, or that older chips spell otherwise. Applied in this order.
static const struct {
    const char *from, *to;
} SPELLINGS[] = {
    {"_e32", ""},
    {"_e64", ""},
    {"v_dual_", "v_"},
    {"dwordx16", "b512"},
    {"dwordx8", "b256"},
    {"dwordx4", "b128"},
    {"dwordx3", "b96"},
    {"dwordx2", "b64"},
    {"dword", "b32"},
    {"flat_", "global_"},
    {"ds_read", "ds_load"},
    {"ds_write", "ds_store"},
    {"2st64", "_2addr_stride64"},
    {"load2", "load_2addr"},
    {"store2", "store_2addr"},
    {"andn2", "and_not1"},
    {"s_add_co_ci", "s_addc"},
    {"s_sub_co_ci", "s_subb"},
    {"s_add_co", "s_add"},
    {"s_sub_co", "s_sub"},
    {"v_add_u32", "v_add_nc_u32"},
    {"v_add_i32", "v_add_nc_i32"},
    {"v_sub_u32", "v_sub_nc_u32"},
    {"v_subrev_u32", "v_subrev_nc_u32"},
    {"v_addc_co", "v_add_co_ci"},
    {"v_mad_u64", "v_mad_co_u64"},
    {"v_accvgpr_read", "v_mov"},
    {"v_accvgpr_write", "v_mov"},
    {"x4f32", "x4_f32"},
    {"x2f32", "x2_f32"},
    {},
};

// Here each instruction is over before the next begins, so timing and caches do not matter.
static const char *const WITHOUT_EFFECT[] = {
    "s_wait", "s_nop", "s_sleep", "s_clause", "s_delay_alu", "s_setprio", "s_sendmsg",
    "s_barrier_signal", "s_inst_prefetch", "s_set_inst_prefetch", "global_inv", "global_wb",
    "buffer_gl", NULL,
};
// The same goes for these words after the operands. With `offen`, the operands say it all.
static const char *const HINTS[] = {
    "offen", "glc", "slc", "dlc", "sc0", "sc1", "nt", "scope:", "th:", NULL,
};

static const struct {
    const char *name;
    struct operand operand;
} NAMED_OPERANDS[] = {
    {"vcc", {SCALAR, VCC, 2, 0}},
    {"vcc_lo", {SCALAR, VCC, 1, 0}},
    {"vcc_hi", {SCALAR, VCC + 1, 1, 0}},
    {"exec", {SCALAR, EXEC, 2, 0}},
    {"exec_lo", {SCALAR, EXEC, 1, 0}},
    {"exec_hi", {SCALAR, EXEC + 1, 1, 0}},
    {"m0", {SCALAR, M0, 1, 0}},
    {"null", {}},
    {"off", {}},
    {},
};

static const struct bank {
    const char *prefix;
    struct operand first;
} BANKS[] = {
    {"s", {SCALAR, 0, 0, 0}},
    {"ttmp", {SCALAR, TTMP, 0, 0}},
    {"v", {VECTOR, 0, 0, 0}},
    {"a", {VECTOR, FIRST_ACCUMULATOR, 0, 0}},
    {},
};

static bool starts_with_any(const char *text, const char *const *starts) {
    while (*starts && !starts_with(text, *starts))
        starts++;
    return *starts;
}

static void respell(char *name) {
    for (int i = 0; SPELLINGS[i].from; i++) {
        char *found = strstr(name, SPELLINGS[i].from);
        if (found) {
            const char *rest = found + strlen(SPELLINGS[i].from);
            size_t length = strlen(SPELLINGS[i].to);
            memmove(found + length, rest, strlen(rest) + 1);
            memcpy(found, SPELLINGS[i].to, length);
        }
    }
}

// One register, as in v7, or a range, as in s[4:7].
static bool parse_registers(const char *word, const struct bank *bank, struct operand *operand) {
    if (!starts_with(word, bank->prefix))
        return false;
    const char *numbers = word + strlen(bank->prefix);
    int first, last;
    if (sscanf(numbers, "%d", &first) == 1)
        last = first;
    else if (sscanf(numbers, "[%d:%d]", &first, &last) != 2)
        return false;
    *operand = bank->first;
    operand->index += first;
    operand->words = last - first + 1;
    return true;
}

static bool parse_operand(const char *word, struct operand *operand) {
    for (int i = 0; NAMED_OPERANDS[i].name; i++) {
        if (strcmp(word, NAMED_OPERANDS[i].name) == 0) {
            *operand = NAMED_OPERANDS[i].operand;
            return true;
        }
    }
    for (const struct bank *bank = BANKS; bank->prefix; bank++)
        if (parse_registers(word, bank, operand))
            return true;

    char *end;
    if (strchr(word, '.'))
        operand->value = bits_of(strtof(word, &end));
    else
        operand->value = strtoll(word, &end, 0);
    return *end == '\0';
}

static bool parse_word(const char *word, struct instruction *instruction) {
    if (starts_with_any(word, HINTS) || sscanf(word, "offset:%i", &instruction->offset) == 1 ||
        sscanf(word, "offset0:%i", &instruction->pair_offsets[0]) == 1 ||
        sscanf(word, "offset1:%i", &instruction->pair_offsets[1]) == 1)
        return true;
    return instruction->operand_count < MAX_OPERANDS &&
           parse_operand(word, &instruction->operands[instruction->operand_count++]);
}

static void do_nothing(struct wave *, const struct instruction *) {}

static bool parse_into(struct instruction *instruction, char *line) {
    char *second_half = strstr(line, "::");
    if (second_half) {
        *second_half = '\0';
        if (!(instruction->dual = parse_instruction(second_half + 2)))
            return false;
    }

    char *rest;
    // Half the room is kept for respelling.
    snprintf(instruction->name, sizeof instruction->name / 2, "%s", strtok_r(line, " \t", &rest));
    respell(instruction->name);
    if (starts_with_any(instruction->name, WITHOUT_EFFECT)) {
        instruction->run = do_nothing;
        return true;
    }
    for (char *word; (word = strtok_r(NULL, " ,", &rest));)
        if (!parse_word(word, instruction))
            return false;
    return recognize_scalar(instruction) || recognize_vector(instruction) ||
           recognize_comparison(instruction) || recognize_transfer(instruction) ||
           recognize_matrix(instruction) || recognize_flow(instruction);
}

struct instruction *parse_instruction(const char *text) {
    char line[MAX_TEXT];
    snprintf(line, sizeof line, "%s", text);
    struct instruction *instruction = calloc(1, sizeof *instruction);
    if (parse_into(instruction, line))
        return instruction;
    free_instruction(instruction);
    return NULL;
}

void free_instruction(struct instruction *instruction) {
    if (instruction)
        free(instruction->dual);
    free(instruction);
}
