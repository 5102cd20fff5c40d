// Machine code to text, by ROCm's own compiler library, comgr.
#include "interpreter.h"

#include <amd_comgr/amd_comgr.h>
#include <dlfcn.h>
#include <err.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

#define LONGEST_INSTRUCTION 12

static typeof(amd_comgr_create_disassembly_info) *create_disassembler;
static typeof(amd_comgr_destroy_disassembly_info) *destroy_disassembler;
static typeof(amd_comgr_disassemble_instruction) *disassemble_instruction;

static int keep_if_comgr(struct dl_phdr_info *library, size_t, void *path) {
    if (!strstr(library->dlpi_name, "libamd_comgr"))
        return 0;
    *(const char **)path = library->dlpi_name;
    return 1;
}

// Uses the copy that HIP has loaded, since a second one would mix two ROCm stacks in the process.
static void find_comgr(void) {
    const char *path = NULL;
    dl_iterate_phdr(keep_if_comgr, &path);
    void *comgr = path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!comgr)
        errx(1, "simulated GPU: the program has not loaded comgr");
    create_disassembler = dlsym(comgr, "amd_comgr_create_disassembly_info");
    destroy_disassembler = dlsym(comgr, "amd_comgr_destroy_disassembly_info");
    disassemble_instruction = dlsym(comgr, "amd_comgr_disassemble_instruction");
}

static uint64_t read_code(uint64_t address, char *to, uint64_t bytes, void *) {
    bytes = bytes < LONGEST_INSTRUCTION ? bytes : LONGEST_INSTRUCTION;
    memcpy(to, gpu_memory(address, bytes), bytes);
    return bytes;
}

static void keep_text(const char *text, void *to) {
    snprintf(to, MAX_TEXT, "%s", text + strspn(text, " \t"));
}

static void ignore_address(uint64_t, void *) {}

static amd_comgr_disassembly_info_t disassembler_for(uint32_t target) {
    static amd_comgr_disassembly_info_t disassembler;
    static uint32_t its_target;
    if (target == its_target)
        return disassembler;

    if (its_target == 0)
        find_comgr();
    else
        destroy_disassembler(disassembler);
    char isa[64];
    snprintf(isa, sizeof isa, "amdgcn-amd-amdhsa--gfx%u%x%x", target / 10000, target / 100 % 100,
             target % 100);
    if (create_disassembler(isa, read_code, keep_text, ignore_address, &disassembler) != 0)
        errx(1, "simulated GPU: comgr does not know %s", isa);
    its_target = target;
    return disassembler;
}

int disassemble(uint32_t target, uint64_t address, char text[MAX_TEXT]) {
    amd_comgr_disassembly_info_t disassembler = disassembler_for(target);
    uint64_t bytes;
    return disassemble_instruction(disassembler, address, text, &bytes) == 0 ? bytes : 0;
}
