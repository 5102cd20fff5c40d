// Opening /dev/kfd and the render nodes.
#include "driver.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MAX_FDS 65536

static struct gpu *gpu_by_fd[MAX_FDS];

struct gpu *gpu_behind(int render_fd) {
    return render_fd >= 0 && render_fd < MAX_FDS ? gpu_by_fd[render_fd] : NULL;
}

// The node is really opened, so that its mode, its group and the device cgroup all count. Only
// then does the descriptor become one for the simulated memory, which the runtime maps through it.
static int open_node(const char *path, int flags, struct gpu *gpu) {
    int fd = open(path, flags);
    if (fd < 0)
        return -1;
    if (fd >= MAX_FDS || dup3(memory_file(), fd, O_CLOEXEC) < 0) {
        close(fd);
        return -1;
    }
    gpu_by_fd[fd] = gpu;
    return fd;
}

EXPORT int sim_open(const char *path, int flags, ...) {
    int minor;
    if (strcmp(path, "/dev/kfd") == 0)
        return open_node(path, flags, NULL);
    if (sscanf(path, "/dev/dri/renderD%d", &minor) == 1)
        return open_node(path, flags, gpu_with_render_minor(minor));

    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return open(path, flags, mode);
}

EXPORT int drmOpenRender(int minor) {
    char path[32];
    snprintf(path, sizeof path, "/dev/dri/renderD%d", minor);
    return sim_open(path, O_RDWR | O_CLOEXEC);
}
