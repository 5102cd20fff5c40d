// Routes the runtime's KFD ioctls to their handlers.
#include "driver.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <time.h>

uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static int get_version(struct kfd_ioctl_get_version_args *args) {
    args->major_version = 1;
    args->minor_version = 14; // the first with event ages
    return 0;
}

static int get_clocks(struct kfd_ioctl_get_clock_counters_args *args) {
    args->gpu_clock_counter = args->cpu_clock_counter = args->system_clock_counter = now_ns();
    args->system_clock_freq = NS_PER_SECOND;
    return 0;
}

// Unmapping takes the same arguments.
static int map_memory(struct kfd_ioctl_map_memory_to_gpu_args *args) {
    args->n_success = args->n_devices;
    return 0;
}

// A request encodes the size of its arguments, which grow from kernel to kernel.
#define NUMBER(name) _IOC_NR(AMDKFD_IOC_##name)

static int handle(unsigned number, void *args) {
    switch (number) {
    case NUMBER(GET_VERSION):
        return get_version(args);
    case NUMBER(GET_CLOCK_COUNTERS):
        return get_clocks(args);
    case NUMBER(GET_PROCESS_APERTURES_NEW):
        return get_apertures(args);
    case NUMBER(ALLOC_MEMORY_OF_GPU):
        return allocate_memory(args);
    case NUMBER(FREE_MEMORY_OF_GPU):
        return free_memory(args);
    case NUMBER(AVAILABLE_MEMORY):
        return available_memory(args);
    case NUMBER(MAP_MEMORY_TO_GPU):
    case NUMBER(UNMAP_MEMORY_FROM_GPU):
        return map_memory(args);
    case NUMBER(CREATE_QUEUE):
        return create_queue(args);
    case NUMBER(DESTROY_QUEUE):
        return destroy_queue(((struct kfd_ioctl_destroy_queue_args *)args)->queue_id);
    case NUMBER(CREATE_EVENT):
        return create_event(args);
    case NUMBER(DESTROY_EVENT):
        return destroy_event(((struct kfd_ioctl_destroy_event_args *)args)->event_id);
    case NUMBER(SET_EVENT):
        return set_event(((struct kfd_ioctl_set_event_args *)args)->event_id);
    case NUMBER(RESET_EVENT):
        return reset_event(((struct kfd_ioctl_reset_event_args *)args)->event_id);
    case NUMBER(WAIT_EVENTS):
        return wait_for_events(args);
    default:
        return 0; // the rest configure hardware that is not there
    }
}

EXPORT int sim_ioctl(int fd, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void *args = va_arg(rest, void *);
    va_end(rest);

    if (_IOC_TYPE(request) != AMDKFD_IOCTL_BASE)
        return ioctl(fd, request, args);
    int error = handle(_IOC_NR(request), args);
    if (error == 0)
        return 0;
    errno = error;
    return -1;
}
