// Barrier packets, which hold their queue back until other signals have some value.
#include "driver.h"

#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa_ext_amd.h>

static int64_t value_of(hsa_signal_t signal) {
    return __atomic_load_n(&((amd_signal_t *)signal.handle)->value, __ATOMIC_ACQUIRE);
}

// An AND barrier and an OR barrier have the same layout.
static bool awaits_signals(const hsa_barrier_and_packet_t *barrier, bool needs_all) {
    unsigned pending = 0, done = 0;
    for (unsigned i = 0; i < COUNT(barrier->dep_signal); i++) {
        if (barrier->dep_signal[i].handle == 0)
            continue;
        if (value_of(barrier->dep_signal[i]) == 0)
            done++;
        else
            pending++;
    }
    return pending > 0 && (needs_all || done == 0);
}

static bool awaits_value(const hsa_amd_barrier_value_packet_t *barrier) {
    if (barrier->header.AmdFormat != HSA_AMD_PACKET_TYPE_BARRIER_VALUE || !barrier->signal.handle)
        return false;
    int64_t value = value_of(barrier->signal) & barrier->mask;
    switch (barrier->cond) {
    case HSA_SIGNAL_CONDITION_EQ:
        return value != barrier->value;
    case HSA_SIGNAL_CONDITION_NE:
        return value == barrier->value;
    case HSA_SIGNAL_CONDITION_LT:
        return value >= barrier->value;
    default:
        return value < barrier->value;
    }
}

bool is_held_back(const void *packet) {
    switch (*(const uint8_t *)packet) {
    case HSA_PACKET_TYPE_BARRIER_AND:
        return awaits_signals(packet, true);
    case HSA_PACKET_TYPE_BARRIER_OR:
        return awaits_signals(packet, false);
    case HSA_PACKET_TYPE_VENDOR_SPECIFIC:
        return awaits_value(packet);
    default:
        return false;
    }
}
