// The interpreter on single instructions, as the disassembler prints them. The expected values
// follow from AMD's "Instruction Set Architecture" guides.
#include "../interpreter/registers.h"

#include <assert.h>
#include <stdio.h>

#define BASE 0x100000000 // of the only allocation

static struct wave wave;
static uint8_t lds[LDS_BYTES];
static uint32_t memory[64];
static uint32_t *const s = wave.scalars;
static uint32_t (*const v)[MAX_LANES] = wave.vectors;

void *gpu_memory(uint64_t address, uint64_t bytes) {
    assert(address >= BASE && address + bytes <= BASE + sizeof memory);
    return (char *)memory + (address - BASE);
}

// All lanes are active, v0 has each lane's number, and s[0:1] the memory's address.
static void reset(int lanes) {
    wave = (struct wave){.lanes = lanes, .broken_lane = NO_LANE, .lds = lds};
    write_mask(&wave, scalar_at(EXEC), UINT64_MAX);
    s[1] = BASE >> 32;
    for (int i = 0; i < MAX_LANES; i++) {
        v[0][i] = i;
        memory[i] = 100 + i;
    }
}

static void run(const char *text) {
    struct instruction *instruction = parse_instruction(text);
    assert(instruction);
    instruction->run(&wave, instruction);
    free_instruction(instruction);
}

static void scalar_arithmetic_sets_scc(void) {
    run("s_add_u32 s2, -1, 2");
    assert(s[2] == 1 && wave.scc);
    run("s_add_co_ci_u32 s2, 5, 0");
    assert(s[2] == 6 && !wave.scc);
    run("s_sub_u32 s2, 1, 2");
    assert(s[2] == UINT32_MAX && wave.scc);
    run("s_mov_b32 s2, 0");
    assert(wave.scc);
    run("s_add_i32 s2, -1, 2");
    assert(!wave.scc);
    run("s_add_i32 s2, 0x7fffffff, 1");
    assert(wave.scc);
    run("s_lshl_b32 s2, 2, 31");
    assert(s[2] == 0 && !wave.scc);
    run("s_lshl_b64 s[2:3], 2, 31");
    assert(s[2] == 0 && s[3] == 1 && wave.scc);
}

static void comparisons_know_their_type(void) {
    run("s_cmp_lt_i32 -1, 0");
    assert(wave.scc);
    run("s_cmp_lt_u32 -1, 0");
    assert(!wave.scc);
    run("s_cmpk_gt_i32 s2, 0xffff");
    assert(wave.scc);
    run("s_cmp_eq_u64 s[0:1], 0");
    assert(!wave.scc);
    run("v_cmp_neq_f32_e64 s2, 0x7fc00000, 0x7fc00000"); // NaN
    run("v_cmp_lg_f32_e64 s3, 0x7fc00000, 1.0");
    assert(s[2] == UINT32_MAX && s[3] == 0);
}

static void only_active_lanes_run(void) {
    run("v_cmpx_gt_u32_e32 3, v0");
    run("v_mov_b32_e32 v1, 7");
    assert(s[EXEC] == 0b111 && v[1][2] == 7 && v[1][3] == 0);
    run("v_cmp_ne_u32_e32 vcc_lo, 0, v0");
    run("s_and_saveexec_b32 s2, vcc_lo");
    run("v_readfirstlane_b32 s3, v0");
    assert(s[EXEC] == 0b110 && s[2] == 0b111 && s[3] == 1);
}

static void a_mask_is_as_wide_as_the_wave(void) {
    reset(64);
    run("v_cmp_eq_u32_e32 vcc_lo, 40, v0");
    run("v_cndmask_b32_e32 v1, 1, v0, vcc_lo");
    assert(s[VCC + 1] == 1 << 8 && v[1][40] == 40 && v[1][8] == 1);
}

static void each_lane_has_its_own_carry(void) {
    run("v_add_co_u32 v1, vcc_lo, -2, v0");
    run("v_addc_co_u32_e32 v2, vcc, 10, v3, vcc");
    assert(v[1][2] == 0 && v[2][1] == 10 && v[2][2] == 11 && s[VCC] == 0);
    run("v_mad_u64_u32 v[4:5], null, 0x80000000, v0, s[0:1]");
    assert(v[4][3] == 0x80000000 && v[5][3] == 2);
}

static void floats_multiply_and_convert(void) {
    run("v_cvt_f32_u32_e32 v1, v0");
    run("v_fmac_f32_e32 v1, 0.5, v1");
    assert(as_float(v[1][3]) == 4.5f);
    run("v_cvt_u32_f32_e32 v2, v1");
    run("v_cvt_u32_f32_e32 v3, -4.0");
    assert(v[2][3] == 4 && v[3][3] == 0);
}

static void a_dual_instruction_reads_before_it_writes(void) {
    run("v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v1, v0");
    assert(v[0][5] == 0 && v[1][5] == 5);
}

static void branches_count_words_with_a_sign(void) {
    wave.pc = 100;
    run("s_cbranch_scc1 5");
    run("s_branch 65534");
    assert(wave.pc == 92);
}

static void global_memory_has_two_spellings(void) {
    run("s_load_dwordx2 s[2:3], s[0:1], 0x8");
    assert(s[2] == 102 && s[3] == 103);
    run("v_lshlrev_b32_e32 v1, 2, v0");
    run("global_load_b64 v[2:3], v1, s[0:1] offset:4");
    assert(v[2][1] == 102 && v[3][1] == 103);
    wave.broken_lane = 2;
    run("global_store_dword v1, v0, s[0:1] glc");
    assert(memory[1] == 1 && memory[2] != 2 && memory[3] == 3);
}

static void a_buffer_ends_at_its_size(void) {
    s[2] = 12;
    run("v_lshlrev_b32_e32 v1, 2, v0");
    run("buffer_load_b64 v[2:3], v1, s[0:3], 0 offen");
    assert(v[2][2] == 102 && v[3][2] == 0);
    run("buffer_store_dword v0, v1, s[0:3], 0 offen offset:4");
    assert(memory[2] == 1 && memory[3] == 103);
}

static void pairs_in_the_lds_count_elements(void) {
    run("v_lshlrev_b32_e32 v1, 2, v0");
    run("ds_write2st64_b32 v1, v0, v1 offset1:2");
    run("ds_load_2addr_b32 v[2:3], v1 offset0:1 offset1:128");
    assert(v[2][6] == 7 && v[3][6] == 24);
}

static void a_matrix_is_spread_over_the_lanes(void) {
    reset(64);
    v[1][2 * 16 + 6] = bits_of(3); // A's row 6 and column 2
    v[2][2 * 16 + 9] = bits_of(5); // B's row 2 and column 9
    run("v_mfma_f32_16x16x4f32 a[0:3], v1, v2, 1.0");
    run("v_accvgpr_read_b32 v3, a2");
    assert(as_float(v[3][16 + 9]) == 16 && as_float(v[3][9]) == 1);
}

static void nothing_unknown_is_guessed(void) {
    assert(!parse_instruction("v_exp_f32_e32 v0, v1"));
    assert(!parse_instruction("v_add_f32_e64 v0, -v1, |v2|"));
    assert(!parse_instruction("v_mul_f32_e64 v0, v1, v2 clamp"));
    assert(!parse_instruction("v_cmp_lt_f16_e32 vcc_lo, v0, v1"));
    assert(!parse_instruction("global_load_d16_b16 v0, v[1:2], off"));
    assert(!parse_instruction("v_dual_mov_b32 v0, v1 :: v_dual_max_f32 v1, v2, v3"));
}

int main(void) {
    void (*const checks[])(void) = {
        scalar_arithmetic_sets_scc,
        comparisons_know_their_type,
        only_active_lanes_run,
        a_mask_is_as_wide_as_the_wave,
        each_lane_has_its_own_carry,
        floats_multiply_and_convert,
        a_dual_instruction_reads_before_it_writes,
        branches_count_words_with_a_sign,
        global_memory_has_two_spellings,
        a_buffer_ends_at_its_size,
        pairs_in_the_lds_count_elements,
        a_matrix_is_spread_over_the_lanes,
        nothing_unknown_is_guessed,
    };
    for (unsigned i = 0; i < sizeof checks / sizeof *checks; i++) {
        reset(32);
        checks[i]();
    }
    puts("all passed");
}
