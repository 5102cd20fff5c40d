// Finds out which kernel a dispatch means, from the code object that the runtime has loaded: an
// ELF file, whose segments lie in GPU memory from the start of a page.
#include "driver.h"

#include <elf.h>
#include <string.h>

// The chips of each generation, by their numbers in an ELF header: EF_AMDGPU_MACH in LLVM's
// AMDGPUUsage. The generic targets are among them.
static const struct {
    unsigned generation;
    uint8_t chips[20];
} GENERATIONS[] = {
    {8, {0x28, 0x29, 0x2a, 0x2b, 0x3c}},
    {9, {0x2c, 0x2d, 0x2e, 0x2f, 0x30, 0x31, 0x32, 0x3f, 0x40, 0x4b, 0x4c, 0x4f, 0x51, 0x5f}},
    {10, {0x33, 0x34, 0x35, 0x36, 0x37, 0x38, 0x39, 0x3d, 0x3e, 0x42, 0x45, 0x52, 0x53}},
    {11, {0x41, 0x43, 0x44, 0x46, 0x47, 0x4a, 0x54, 0x55, 0x58}},
    {12, {0x48, 0x4e, 0x59}},
};

static unsigned generation_of(const Elf64_Ehdr *header) {
    for (unsigned i = 0; i < COUNT(GENERATIONS); i++)
        if (memchr(GENERATIONS[i].chips, header->e_flags & 0xff, sizeof GENERATIONS[i].chips))
            return GENERATIONS[i].generation;
    return 0;
}

static const void *dynamic_table(const Elf64_Ehdr *header, int64_t tag) {
    const char *base = (const char *)header;
    const Elf64_Phdr *segments = (const void *)(base + header->e_phoff);
    for (int i = 0; i < header->e_phnum; i++) {
        if (segments[i].p_type != PT_DYNAMIC)
            continue;
        const Elf64_Dyn *entry = (const void *)(base + segments[i].p_vaddr);
        for (; entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == tag)
                return base + entry->d_un.d_ptr;
    }
    return NULL;
}

static const char *symbol_at(const Elf64_Ehdr *header, uint64_t offset) {
    const Elf64_Sym *symbols = dynamic_table(header, DT_SYMTAB);
    const char *names = dynamic_table(header, DT_STRTAB);
    const uint32_t *hash_table = dynamic_table(header, DT_HASH);
    uint32_t count = hash_table ? hash_table[1] : 0;
    for (uint32_t i = 0; i < count; i++)
        if (symbols[i].st_value == offset)
            return names + symbols[i].st_name;
    return NULL;
}

struct kernel kernel_at(uint64_t descriptor) {
    uint64_t first_page = allocation_start(descriptor);
    for (uint64_t page = descriptor / PAGE * PAGE; page >= first_page; page -= PAGE) {
        const Elf64_Ehdr *header = gpu_memory(page, sizeof *header);
        if (memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 && header->e_machine == EM_AMDGPU)
            return (struct kernel){symbol_at(header, descriptor - page), generation_of(header)};
    }
    return (struct kernel){};
}
