// A thread that is already asleep on a signal must wake when a packet completes that signal, and a
// barrier packet must wait for the signal that it depends on.
#include <assert.h>
#include <hsa/hsa.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define ROUNDS 5
#define PATIENCE_SECONDS 60
#define FALL_ASLEEP_US 50000
#define MUST(call) assert((call) == HSA_STATUS_SUCCESS)

static hsa_status_t keep_gpu(hsa_agent_t agent, void *gpu) {
    hsa_device_type_t type;
    MUST(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
    if (type == HSA_DEVICE_TYPE_GPU)
        *(hsa_agent_t *)gpu = agent;
    return HSA_STATUS_SUCCESS;
}

static void *sleep_on(void *signal) {
    hsa_signal_wait_scacquire(*(hsa_signal_t *)signal, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX,
                              HSA_WAIT_STATE_BLOCKED);
    return NULL;
}

static void submit_barrier(hsa_queue_t *queue, hsa_signal_t after, hsa_signal_t done) {
    uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
    hsa_barrier_and_packet_t *packet = (hsa_barrier_and_packet_t *)queue->base_address + index;
    *packet = (hsa_barrier_and_packet_t){
        .header = HSA_PACKET_TYPE_INVALID, .dep_signal = {after}, .completion_signal = done};
    __atomic_store_n(&packet->header, HSA_PACKET_TYPE_BARRIER_AND, __ATOMIC_RELEASE);
    hsa_signal_store_screlease(queue->doorbell_signal, index);
}

int main(void) {
    alarm(PATIENCE_SECONDS);
    hsa_agent_t gpu;
    hsa_queue_t *queue;
    MUST(hsa_init());
    MUST(hsa_iterate_agents(keep_gpu, &gpu));
    MUST(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_SINGLE, NULL, NULL, 0, 0, &queue));

    for (int round = 0; round < ROUNDS; round++) {
        hsa_signal_t gate, done;
        pthread_t sleeper;
        MUST(hsa_signal_create(1, 0, NULL, &gate));
        MUST(hsa_signal_create(1, 0, NULL, &done));
        assert(pthread_create(&sleeper, NULL, sleep_on, &done) == 0);
        usleep(FALL_ASLEEP_US);

        submit_barrier(queue, gate, done);
        usleep(FALL_ASLEEP_US);
        assert(hsa_signal_load_scacquire(done) == 1);
        hsa_signal_store_screlease(gate, 0);
        pthread_join(sleeper, NULL);
    }
    printf("woken=%d\n", ROUNDS);
}
