// Stands in for rocBLAS and HIP. It computes on the CPU, or fails as /control/fault-DEVICE says.
// Each hipInit adds a line to /control/runs.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char fault[32];

static int is(const char *name) { return strcmp(fault, name) == 0; }

int hipInit(unsigned flags) {
    FILE *runs = fopen("/control/runs", "a");
    const char *override = getenv("HSA_OVERRIDE_GFX_VERSION");
    fprintf(runs, "uid %d, override %s\n", getuid(), override ? override : "none");
    return fclose(runs);
}

int hipGetDeviceCount(int *count) {
    *count = 64;
    return 0;
}

int hipSetDevice(int device) {
    char path[32];
    snprintf(path, sizeof path, "/control/fault-%d", device);
    FILE *file = fopen(path, "r");
    return file && (!fgets(fault, sizeof fault, file) || fclose(file));
}

int hipMemGetInfo(size_t *free, size_t *total) {
    *free = *total = 1 << 30;
    return 0;
}

int hipMalloc(void **address, size_t bytes) {
    *address = is("full") ? NULL : malloc(bytes);
    return *address ? 0 : 2;
}

int hipFree(void *address) {
    free(address);
    return 0;
}

int hipMemcpy(void *to, const void *from, size_t bytes, int kind) {
    memcpy(to, from, bytes);
    return 0;
}

int hipDeviceSynchronize(void) {
    while (is("hang"))
        pause();
    return is("invalid-image") ? 200 : 0;
}

int hipModuleLoadData(void **module, const void *image) { return is("refuse") ? 209 : is("unsure") ? 999 : 0; }

int rocblas_create_handle(void **handle) {
    if (is("abort")) {
        fputs("rocBLAS error: Cannot read TensileLibrary.dat\n", stderr);
        abort();
    }
    return is("segfault") && *(volatile int *)NULL;
}

int rocblas_sgemm(void *handle, int transpose_a, int transpose_b, int m, int n, int k, const float *alpha,
                  const float *a, int lda, const float *b, int ldb, const float *beta, float *c, int ldc) {
    for (int column = 0; column < n; column++)
        for (int row = 0; row < m; row++) {
            float sum = 0, *element = &c[row + column * ldc];
            for (int i = 0; i < k; i++)
                sum += a[row + i * lda] * b[i + column * ldb];
            *element = *alpha * sum + *beta * *element;
        }
    c[m * n - 1] += is("wrong");
    return 0;
}
