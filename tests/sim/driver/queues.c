// Compute queues. Each queue's packets are carried out in order, and then reported as done.
#include "driver.h"

#include <errno.h>
#include <hsa/amd_hsa_signal.h>
#include <pthread.h>
#include <signal.h>
#include <time.h>

#define MAX_QUEUES 1024
#define KERNEL_NS 1000
#define SHORTEST_NAP_NS 20000ull
#define LONGEST_NAP_NS 100000000ull

// All packet types have the same size, and the header and completion signal at the same place.
typedef dispatch_packet packet;

struct queue {
    packet *ring; // NULL if the slot is free
    const struct gpu *gpu;
    uint64_t capacity;
    uint64_t *read_index, *write_index;
};

static struct queue queues[MAX_QUEUES];
static uint32_t slots_used;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void complete(amd_signal_t *signal) {
    // Once the value drops, the signal may be freed.
    bool has_event = signal->event_mailbox_ptr != 0;
    uint32_t event = signal->event_id;
    signal->end_ts = now_ns();
    signal->start_ts = signal->end_ts - KERNEL_NS;
    __atomic_fetch_sub(&signal->value, 1, __ATOMIC_RELEASE);
    if (has_event)
        set_event(event);
}

static bool retire_one(struct queue *queue) {
    uint64_t index = *queue->read_index;
    if (index >= __atomic_load_n(queue->write_index, __ATOMIC_ACQUIRE))
        return false;
    packet *next = &queue->ring[index % queue->capacity];
    uint8_t type = __atomic_load_n(&next->header, __ATOMIC_ACQUIRE) & 0xff;
    if (type == HSA_PACKET_TYPE_INVALID)
        return false; // reserved, but still being written
    if (is_held_back(next))
        return false;
    if (type == HSA_PACKET_TYPE_KERNEL_DISPATCH && !dispatch(queue->gpu, next))
        return false;

    amd_signal_t *signal = (void *)next->completion_signal.handle;
    __atomic_store_n(&next->header, HSA_PACKET_TYPE_INVALID, __ATOMIC_RELEASE);
    __atomic_store_n(queue->read_index, index + 1, __ATOMIC_RELEASE);
    if (signal)
        complete(signal);
    return true;
}

bool retire_packets(void) {
    bool any = false;
    pthread_mutex_lock(&lock);
    // One queue's packet may release a barrier in a queue that has had its turn.
    for (bool again = true; again; any |= again) {
        again = false;
        for (uint32_t id = 0; id < slots_used; id++)
            while (queues[id].ring && retire_one(&queues[id]))
                again = true;
    }
    pthread_mutex_unlock(&lock);
    return any;
}

// A doorbell is a plain write to memory, so the queues must be polled. Napping for 1% of the time
// spent idle adds at most 1% to a measurement, and lets a waiting server use next to no CPU.
static void *poll_queues(void *) {
    uint64_t last_work = now_ns();
    for (;;) {
        if (retire_packets())
            last_work = now_ns();
        uint64_t nap = SHORTEST_NAP_NS + (now_ns() - last_work) / 100;
        nanosleep(&(struct timespec){.tv_nsec = nap < LONGEST_NAP_NS ? nap : LONGEST_NAP_NS}, NULL);
    }
    return NULL;
}

static void start_poller(void) {
    // The thread stands for hardware, so it must not receive the program's signals.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    if (pthread_create(&thread, NULL, poll_queues, NULL) == 0)
        pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

int create_queue(struct kfd_ioctl_create_queue_args *args) {
    // Without DMA queues the runtime copies through compute queues.
    if (args->queue_type != KFD_IOC_QUEUE_TYPE_COMPUTE_AQL)
        return ENOSYS;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_poller);

    pthread_mutex_lock(&lock);
    uint32_t id = 0;
    while (id < MAX_QUEUES && queues[id].ring)
        id++;
    if (id < MAX_QUEUES) {
        queues[id] = (struct queue){
            .ring = (packet *)args->ring_base_address,
            .gpu = gpu_with_id(args->gpu_id),
            .capacity = args->ring_size / sizeof(packet),
            .read_index = (uint64_t *)args->read_pointer_address,
            .write_index = (uint64_t *)args->write_pointer_address,
        };
        slots_used += id == slots_used;
        args->queue_id = id;
        args->doorbell_offset = doorbell_offset(id);
    }
    pthread_mutex_unlock(&lock);
    return id < MAX_QUEUES ? 0 : ENOMEM;
}

int destroy_queue(uint32_t id) {
    if (id >= MAX_QUEUES)
        return EINVAL;
    pthread_mutex_lock(&lock);
    queues[id].ring = NULL;
    pthread_mutex_unlock(&lock);
    return 0;
}
