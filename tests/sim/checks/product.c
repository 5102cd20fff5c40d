// usage: product M N K TRANSPOSE_A TRANSPOSE_B BETA
// Multiplies matrices of small whole numbers with rocBLAS, and prints how many results are wrong.
// With FREE_A set, it frees the first matrix too early.
#include <assert.h>
#include <hip/hip_runtime_api.h>
#include <rocblas/rocblas.h>
#include <stdio.h>
#include <stdlib.h>

struct matrix {
    int count;
    float *host, *device;
};

static struct matrix make_matrix(int count, int modulus) {
    struct matrix matrix = {.count = count, .host = malloc(count * sizeof(float))};
    for (int i = 0; i < count; i++)
        matrix.host[i] = i % modulus + 1;
    assert(hipMalloc((void **)&matrix.device, count * sizeof(float)) == 0);
    assert(hipMemcpyHtoD(matrix.device, matrix.host, count * sizeof(float)) == 0);
    return matrix;
}

static rocblas_operation operation(bool transposed) {
    return transposed ? rocblas_operation_transpose : rocblas_operation_none;
}

int main(int argc, char **argv) {
    assert(argc == 7);
    int m = atoi(argv[1]), n = atoi(argv[2]), k = atoi(argv[3]);
    bool turn_a = atoi(argv[4]), turn_b = atoi(argv[5]);
    float alpha = 1, beta = atoi(argv[6]);
    struct matrix a = make_matrix(m * k, 7), b = make_matrix(k * n, 5), c = make_matrix(m * n, 3);

    rocblas_handle handle;
    assert(rocblas_create_handle(&handle) == 0);
    if (getenv("FREE_A"))
        assert(hipFree(a.device) == 0);
    assert(rocblas_sgemm(handle, operation(turn_a), operation(turn_b), m, n, k, &alpha, a.device,
                         turn_a ? k : m, b.device, turn_b ? n : k, &beta, c.device, m) == 0);
    float *result = malloc(c.count * sizeof(float));
    assert(hipMemcpyDtoH(result, c.device, c.count * sizeof(float)) == 0);

    int wrong = 0;
    for (int i = 0; i < c.count; i++) {
        int row = i % m, column = i / m;
        float sum = beta * c.host[i];
        for (int j = 0; j < k; j++)
            sum += a.host[turn_a ? row * k + j : j * m + row] *
                   b.host[turn_b ? j * n + column : column * k + j];
        wrong += result[i] != sum;
    }
    printf("wrong=%d\n", wrong);
}
