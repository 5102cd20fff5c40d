// A stand-in for the amdgpu kernel driver, linked into the real HSA runtime by install.sh.
// It hands out memory and completes queued work, but executes no kernel.
#pragma once

#include <linux/kfd_ioctl.h>
#include <stdbool.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))
#define NS_PER_SECOND 1000000000ull
#define COUNT(array) (sizeof(array) / sizeof *(array))

// Each ioctl handler returns 0 or an errno value.

// ioctl.c
uint64_t now_ns(void);

// topology.c
#define MAX_GPUS 128
struct gpu {
    uint32_t id;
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
