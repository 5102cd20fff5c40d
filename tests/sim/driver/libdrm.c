// The few libdrm_amdgpu calls with which the runtime asks a render node about its GPU.
#include "driver.h"

#include <errno.h>
#include <libdrm/amdgpu.h>
#include <libdrm/amdgpu_drm.h>
#include <stdlib.h>

struct amdgpu_device {
    const struct gpu *gpu;
};

EXPORT int amdgpu_device_initialize(int fd, uint32_t *major, uint32_t *minor,
                                    amdgpu_device_handle *device) {
    const struct gpu *gpu = gpu_behind(fd);
    if (!gpu)
        return -ENODEV;
    if (!(*device = malloc(sizeof **device)))
        return -ENOMEM;
    **device = (struct amdgpu_device){.gpu = gpu};
    *major = 3;
    *minor = 61;
    return 0;
}

EXPORT int amdgpu_device_deinitialize(amdgpu_device_handle device) {
    free(device);
    return 0;
}

// The runtime closes its own descriptor and goes on with this one.
EXPORT int amdgpu_device_get_fd(amdgpu_device_handle) {
    return memory_file();
}

EXPORT const char *amdgpu_get_marketing_name(amdgpu_device_handle device) {
    return device->gpu->integrated ? "Simulated integrated GPU" : "Simulated discrete GPU";
}

EXPORT int amdgpu_query_gpu_info(amdgpu_device_handle device, struct amdgpu_gpu_info *info) {
    *info = (struct amdgpu_gpu_info){
        .family_id = AMDGPU_FAMILY_GC_12_0_0, // only picks a texture layout, but must be known
        .gpu_counter_freq = 100000, // kHz
        .ids_flags = device->gpu->integrated ? AMDGPU_IDS_FLAGS_FUSION : 0,
    };
    return 0;
}
