// A stand-in for the amdgpu kernel driver, linked into the real HSA runtime by install.sh.
// It hands out memory and completes queued work. dispatch.c says which kernels execute.
#pragma once

#include <hsa/hsa.h>
#include <linux/kfd_ioctl.h>
#include <stdbool.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))
#define PAGE 4096ull
#define NS_PER_SECOND 1000000000ull
#define COUNT(array) (sizeof(array) / sizeof *(array))

// Each ioctl handler returns 0 or an errno value.

// ioctl.c
uint64_t now_ns(void);

// topology.c
#define MAX_GPUS 128
struct gpu {
    uint32_t id;
    uint32_t target; // gfx_target_version: 120001 is gfx1201
    int render_minor;
    uint64_t vram_bytes;
    uint64_t vram_used;
    bool integrated;
};
struct gpu *gpu_at(unsigned index); // NULL past the last one
struct gpu *gpu_with_id(uint32_t id);
struct gpu *gpu_with_render_minor(int minor);

// nodes.c
struct gpu *gpu_behind(int render_fd);

// memory.c
#define EVENT_PAGE_START (1ull << 19) // where the events' mailboxes are in the memory file
int memory_file(void);
uint64_t doorbell_offset(uint32_t queue_id);
int get_apertures(struct kfd_ioctl_get_process_apertures_new_args *args);
int allocate_memory(struct kfd_ioctl_alloc_memory_of_gpu_args *args);
int free_memory(struct kfd_ioctl_free_memory_of_gpu_args *args);
int available_memory(struct kfd_ioctl_get_available_memory_args *args);
// While the memory is locked, nothing is freed, and these two can be called. Both stop the process,
// as a page fault does, for an address outside every allocation.
void lock_memory(void);
void unlock_memory(void);
void *gpu_memory(uint64_t address, uint64_t bytes);
uint64_t allocation_start(uint64_t address);

// events.c
int create_event(struct kfd_ioctl_create_event_args *args);
int destroy_event(uint32_t id);
int set_event(uint32_t id);
int reset_event(uint32_t id);
int wait_for_events(struct kfd_ioctl_wait_events_args *args);

// barriers.c
bool is_held_back(const void *packet);

// queues.c
int create_queue(struct kfd_ioctl_create_queue_args *args);
int destroy_queue(uint32_t id);
bool retire_packets(void);

// dispatch.c: returns false if the kernel hangs.
typedef hsa_kernel_dispatch_packet_t dispatch_packet;
bool dispatch(const struct gpu *gpu, const dispatch_packet *packet);

// code_object.c
struct kernel {
    const char *name;    // NULL if it is in no code object
    unsigned generation; // 11 for gfx1100
};
struct kernel kernel_at(uint64_t descriptor);

// copies.c
bool run_if_copy(const char *name, const dispatch_packet *packet);

// controls.c
enum fault { NO_FAULT, SKIP, WRONG_LANE, HANG, STRAY_ADDRESS };
enum fault fault_of(const struct gpu *gpu);
[[gnu::format(printf, 2, 3)]] void log_line(const char *topic, const char *format, ...);
[[noreturn, gnu::format(printf, 1, 2)]] void crash(const char *format, ...);
