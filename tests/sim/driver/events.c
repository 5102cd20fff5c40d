// KFD events, on which the runtime's threads sleep until the GPU has finished something.
#include "driver.h"

#include <errno.h>
#include <pthread.h>
#include <time.h>

struct event {
    bool in_use, auto_reset, is_set;
    uint64_t age; // counts the sets, so that each of several waiters sees every one
};

static struct event events[KFD_SIGNAL_EVENT_LIMIT];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

int create_event(struct kfd_ioctl_create_event_args *args) {
    pthread_mutex_lock(&lock);
    uint32_t id = 1;
    while (id < KFD_SIGNAL_EVENT_LIMIT && events[id].in_use)
        id++;
    if (id < KFD_SIGNAL_EVENT_LIMIT) {
        events[id] = (struct event){.in_use = true, .auto_reset = args->auto_reset, .age = 1};
        args->event_id = args->event_slot_index = args->event_trigger_data = id;
        // Without this the runtime gives its signal no mailbox, and so asks for no interrupt.
        args->event_page_offset = EVENT_PAGE_START;
    }
    pthread_mutex_unlock(&lock);
    return id < KFD_SIGNAL_EVENT_LIMIT ? 0 : ENOSPC;
}

enum change { DESTROY, SET, RESET };

static int change_event(uint32_t id, enum change change) {
    if (id >= KFD_SIGNAL_EVENT_LIMIT)
        return EINVAL;
    pthread_mutex_lock(&lock);
    events[id].in_use &= change != DESTROY;
    events[id].is_set = change == SET;
    events[id].age += change == SET;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    return 0;
}

int destroy_event(uint32_t id) {
    return change_event(id, DESTROY);
}

int set_event(uint32_t id) {
    return change_event(id, SET);
}

int reset_event(uint32_t id) {
    return change_event(id, RESET);
}

static bool has_fired(const struct kfd_event_data *waiter) {
    const struct event *event = &events[waiter->event_id];
    uint64_t age_seen = waiter->signal_event_data.last_event_age;
    return event->is_set || !event->in_use || (age_seen != 0 && age_seen != event->age);
}

static bool is_satisfied(const struct kfd_ioctl_wait_events_args *args) {
    const struct kfd_event_data *waiters = (void *)args->events_ptr;
    uint32_t fired = 0;
    for (uint32_t i = 0; i < args->num_events; i++)
        fired += has_fired(&waiters[i]);
    return args->wait_for_all ? fired == args->num_events : fired > 0;
}

static void consume(struct kfd_event_data *waiter) {
    struct event *event = &events[waiter->event_id];
    if (event->auto_reset)
        event->is_set = false;
    if (waiter->signal_event_data.last_event_age != 0)
        waiter->signal_event_data.last_event_age = event->age;
}

int wait_for_events(struct kfd_ioctl_wait_events_args *args) {
    struct kfd_event_data *waiters = (void *)args->events_ptr;
    for (uint32_t i = 0; i < args->num_events; i++)
        if (waiters[i].event_id >= KFD_SIGNAL_EVENT_LIMIT)
            return EINVAL;

    retire_packets(); // what is awaited is probably queued, and the poller may be asleep

    uint64_t end = now_ns() + args->timeout * 1000000ull; // "forever" is 49 days
    struct timespec deadline = {.tv_sec = end / NS_PER_SECOND, .tv_nsec = end % NS_PER_SECOND};
    pthread_mutex_lock(&lock);
    while (!is_satisfied(args) &&
           pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC, &deadline) == 0) {}
    bool satisfied = is_satisfied(args);
    for (uint32_t i = 0; satisfied && i < args->num_events; i++)
        consume(&waiters[i]);
    pthread_mutex_unlock(&lock);
    args->wait_result = satisfied ? KFD_IOC_WAIT_RESULT_COMPLETE : KFD_IOC_WAIT_RESULT_TIMEOUT;
    return 0;
}
