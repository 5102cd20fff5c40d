// GPU memory: ranges of one huge sparse file, which cost nothing until they are touched.
#include "driver.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define FILE_BYTES (1ull << 60)
#define DOORBELLS_START (1ull << 20)
#define ALLOCATIONS_START (1ull << 21)

struct allocation {
    uint64_t address; // as the GPU sees it
    uint64_t offset, bytes;
    struct gpu *vram_of; // NULL for host memory
    char *programs_own;  // for a "userptr": memory of the program, which is not in the file
    char *view;          // of the file, mapped when a kernel first needs it
    struct allocation *next;
};

static int file = -1;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct allocation *allocations; // the last one used comes first
static uint64_t next_offset = ALLOCATIONS_START;

static void create_file(void) {
    file = memfd_create("simulated-gpu", MFD_CLOEXEC);
    if (file < 0 || ftruncate(file, FILE_BYTES) != 0) {
        perror("simulated GPU: cannot create its memory");
        abort();
    }
}

int memory_file(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_file);
    return file;
}

uint64_t doorbell_offset(uint32_t queue_id) {
    return DOORBELLS_START + queue_id * sizeof(uint64_t);
}

int get_apertures(struct kfd_ioctl_get_process_apertures_new_args *args) {
    struct kfd_process_device_apertures *out = (void *)args->kfd_process_device_apertures_ptr;
    unsigned room = args->num_of_nodes, count = 0;
    for (struct gpu *gpu; (gpu = gpu_at(count)) && (room == 0 || count < room); count++) {
        if (room == 0)
            continue; // the caller only asks how many there are
        out[count] = (struct kfd_process_device_apertures){
            .gpu_id = gpu->id,
            .lds_base = 1ull << 48,
            .lds_limit = (1ull << 48) + UINT32_MAX,
            .scratch_base = 2ull << 48,
            .scratch_limit = (2ull << 48) + UINT32_MAX,
            .gpuvm_base = 16 * PAGE,
            .gpuvm_limit = (1ull << 47) - 1,
        };
    }
    args->num_of_nodes = count;
    return 0;
}

int allocate_memory(struct kfd_ioctl_alloc_memory_of_gpu_args *args) {
    struct gpu *gpu = args->flags & KFD_IOC_ALLOC_MEM_FLAGS_VRAM ? gpu_with_id(args->gpu_id) : NULL;
    uint64_t bytes = (args->size + PAGE - 1) / PAGE * PAGE;
    bool is_userptr = args->flags & KFD_IOC_ALLOC_MEM_FLAGS_USERPTR;
    // The runtime's own host buffers are userptrs too, but have one address for the CPU and the GPU.
    if (is_userptr && args->mmap_offset != args->va_addr)
        log_line("pins", "pinned %" PRIu64 " bytes", bytes);

    pthread_mutex_lock(&lock);
    bool fits = !gpu || bytes <= gpu->vram_bytes - gpu->vram_used;
    struct allocation *allocation = fits ? malloc(sizeof *allocation) : NULL;
    if (allocation) {
        *allocation = (struct allocation){
            .address = args->va_addr,
            .offset = next_offset,
            .bytes = bytes,
            .vram_of = gpu,
            .programs_own = is_userptr ? (char *)args->mmap_offset : NULL,
            .next = allocations,
        };
        allocations = allocation;
        next_offset += bytes;
        if (gpu)
            gpu->vram_used += bytes;
        args->handle = (uintptr_t)allocation;
        args->mmap_offset = allocation->offset;
    }
    pthread_mutex_unlock(&lock);
    return allocation ? 0 : ENOMEM;
}

int free_memory(struct kfd_ioctl_free_memory_of_gpu_args *args) {
    struct allocation *allocation = (void *)args->handle;
    if (!allocation)
        return EINVAL;
    fallocate(memory_file(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)allocation->offset,
              (off_t)allocation->bytes);
    pthread_mutex_lock(&lock);
    struct allocation **link = &allocations;
    while (*link != allocation)
        link = &(*link)->next;
    *link = allocation->next;
    if (allocation->view)
        munmap(allocation->view, allocation->bytes);
    if (allocation->vram_of)
        allocation->vram_of->vram_used -= allocation->bytes;
    pthread_mutex_unlock(&lock);
    free(allocation);
    return 0;
}

int available_memory(struct kfd_ioctl_get_available_memory_args *args) {
    struct gpu *gpu = gpu_with_id(args->gpu_id);
    if (!gpu)
        return EINVAL;
    pthread_mutex_lock(&lock);
    args->available = gpu->vram_bytes - gpu->vram_used;
    pthread_mutex_unlock(&lock);
    return 0;
}

void lock_memory(void) {
    pthread_mutex_lock(&lock);
}

void unlock_memory(void) {
    pthread_mutex_unlock(&lock);
}

static struct allocation *allocation_with(uint64_t address, uint64_t bytes) {
    for (struct allocation **link = &allocations, *found; (found = *link); link = &found->next) {
        uint64_t at = address - found->address;
        if (at < found->bytes && bytes <= found->bytes - at) {
            *link = found->next;
            found->next = allocations;
            return allocations = found;
        }
    }
    crash("memory access fault: %" PRIu64 " bytes at %#" PRIx64, bytes, address);
}

uint64_t allocation_start(uint64_t address) {
    return allocation_with(address, 1)->address;
}

void *gpu_memory(uint64_t address, uint64_t bytes) {
    struct allocation *allocation = allocation_with(address, bytes);
    uint64_t at = address - allocation->address;
    if (allocation->programs_own)
        return allocation->programs_own + at;
    if (!allocation->view)
        allocation->view = mmap(NULL, allocation->bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
                                memory_file(), (off_t)allocation->offset);
    if (allocation->view == MAP_FAILED)
        crash("cannot map %" PRIu64 " bytes of its memory", allocation->bytes);
    return allocation->view + at;
}
