// The GPUs, read from the same sysfs files as the runtime reads.
#include "driver.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static struct gpu gpus[MAX_GPUS];
static unsigned gpu_count;

static FILE *open_node_file(unsigned node, const char *name) {
    char path[128];
    snprintf(path, sizeof path, "/sys/devices/virtual/kfd/kfd/topology/nodes/%u/%s", node, name);
    return fopen(path, "re");
}

static uint64_t property(unsigned node, const char *file_name, const char *wanted) {
    FILE *file = open_node_file(node, file_name);
    if (!file)
        return 0;
    char key[64];
    uint64_t value, found = 0;
    while (fscanf(file, "%63s %" SCNu64, key, &value) == 2)
        if (strcmp(key, wanted) == 0)
            found = value;
    fclose(file);
    return found;
}

static bool has_own_board(int render_minor) {
    char path[128];
    snprintf(path, sizeof path, "/sys/class/drm/renderD%d/device/board_info", render_minor);
    return access(path, F_OK) == 0;
}

static void read_topology(void) {
    FILE *id_file;
    for (unsigned node = 0; gpu_count < MAX_GPUS && (id_file = open_node_file(node, "gpu_id"));
         node++) {
        uint32_t id;
        if (fscanf(id_file, "%" SCNu32, &id) == 1 && id != 0) {
            int minor = (int)property(node, "properties", "drm_render_minor");
            gpus[gpu_count++] = (struct gpu){
                .id = id,
                .target = property(node, "properties", "gfx_target_version"),
                .render_minor = minor,
                .vram_bytes = property(node, "mem_banks/0/properties", "size_in_bytes"),
                .integrated = !has_own_board(minor),
            };
        }
        fclose(id_file);
    }
}

struct gpu *gpu_at(unsigned index) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_topology);
    return index < gpu_count ? &gpus[index] : NULL;
}

struct gpu *gpu_with_id(uint32_t id) {
    struct gpu *gpu;
    for (unsigned i = 0; (gpu = gpu_at(i)) && gpu->id != id; i++) {}
    return gpu;
}

struct gpu *gpu_with_render_minor(int minor) {
    struct gpu *gpu;
    for (unsigned i = 0; (gpu = gpu_at(i)) && gpu->render_minor != minor; i++) {}
    return gpu;
}
