// Copies and fills GPU memory through HIP and HSA, and checks every byte.
#include <assert.h>
#include <hip/hip_runtime_api.h>
#include <hsa/hsa_ext_amd.h>
#include <stdio.h>
#include <string.h>

#define BYTES (8 << 20) // enough for HIP to pin the host's memory

static unsigned char expected[BYTES], found[BYTES];
static unsigned char *device;

static void compare(void) {
    assert(hipMemcpyDtoH(found, device, BYTES) == 0);
    assert(memcmp(found, expected, BYTES) == 0);
}

static void fill(size_t at, int value, size_t bytes) {
    assert(hipMemset(device + at, value, bytes) == 0);
    memset(expected + at, value, bytes);
    compare();
}

static void copy(size_t to, size_t from, size_t bytes) {
    assert(hipMemcpyDtoD(device + to, device + from, bytes) == 0);
    memcpy(expected + to, expected + from, bytes);
    compare();
}

int main(void) {
    assert(hipMalloc((void **)&device, BYTES) == 0);
    for (int i = 0; i < BYTES; i++)
        expected[i] = i % 251 + 1;
    assert(hipMemcpyHtoD(device, expected, BYTES) == 0);
    compare();

    copy(1 << 20, 0, 1 << 19);
    copy(5000001, 2, 70003);
    fill(3, 0xab, 1001);
    fill(4001, 0, 100000);
    fill(200000, 0, 10);

    assert(hsa_amd_memory_fill(device + 8, 0x07070707, 1000) == HSA_STATUS_SUCCESS);
    memset(expected + 8, 7, 4000);
    compare();
    assert(hsa_memory_copy(device + 1, expected + 300002, 999) == HSA_STATUS_SUCCESS);
    memcpy(expected + 1, expected + 300002, 999);
    compare();

    puts("all passed");
}
