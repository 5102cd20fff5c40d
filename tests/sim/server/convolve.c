// Runs layers with the calls that PyTorch makes the first time it meets a shape.
#include "server.h"

#include <err.h>
#include <string.h>
#include <time.h>

#define MIOPEN(function, ...) check_miopen(#function, function(__VA_ARGS__))
#define HIP(function, ...) check_hip(#function, function(__VA_ARGS__))

static void check_miopen(const char *function, miopenStatus_t status) {
    if (status != miopenStatusSuccess)
        errx(1, "%s: %s", function, miopenGetErrorString(status));
}

static void check_hip(const char *function, hipError_t error) {
    if (error != hipSuccess)
        errx(1, "%s: %s", function, hipGetErrorName(error));
}

static double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

struct tensor {
    miopenTensorDescriptor_t shape;
    void *data;
};

struct problem {
    miopenHandle_t handle;
    miopenConvolutionDescriptor_t conv;
    struct tensor in, weights, out;
};

static const float ONE = 1, ZERO = 0;

static void *allocate(size_t bytes) {
    void *memory = NULL;
    if (bytes > 0)
        HIP(hipMalloc, &memory, bytes);
    return memory;
}

static struct tensor new_tensor(const struct layer *layer, int outer, int inner, const int *size) {
    int rank = 2 + layer->dims, lengths[2 + MAX_DIMS] = {outer, inner}, strides[2 + MAX_DIMS];
    memcpy(&lengths[2], size, layer->dims * sizeof *size);
    size_t elements = 1;
    for (int i = rank - 1; i >= 0; i--) {
        strides[i] = (int)elements;
        elements *= lengths[i];
    }
    struct tensor tensor = {.data = allocate(elements * (layer->dtype == miopenFloat ? 4 : 2))};
    MIOPEN(miopenCreateTensorDescriptor, &tensor.shape);
    MIOPEN(miopenSetTensorDescriptor, tensor.shape, layer->dtype, rank, lengths, strides);
    return tensor;
}

static void free_tensor(struct tensor tensor) {
    HIP(hipFree, tensor.data);
    MIOPEN(miopenDestroyTensorDescriptor, tensor.shape);
}

static int output_size(const struct layer *l, int dim) {
    int reach = l->dilation[dim] * (l->kernel[dim] - 1) + 1;
    if (l->transposed)
        return (l->size[dim] - 1) * l->stride[dim] - 2 * l->pad[dim] + reach + l->output_pad[dim];
    return (l->size[dim] + 2 * l->pad[dim] - reach) / l->stride[dim] + 1;
}

static struct problem new_problem(miopenHandle_t handle, const struct layer *l) {
    int out_size[MAX_DIMS];
    for (int dim = 0; dim < l->dims; dim++)
        out_size[dim] = output_size(l, dim);
    struct problem p = {
        .handle = handle,
        .in = new_tensor(l, l->batch, l->in_channels, l->size),
        .out = new_tensor(l, l->batch, l->out_channels, out_size),
        .weights = l->transposed
                       ? new_tensor(l, l->in_channels, l->out_channels / l->groups, l->kernel)
                       : new_tensor(l, l->out_channels, l->in_channels / l->groups, l->kernel),
    };
    MIOPEN(miopenCreateConvolutionDescriptor, &p.conv);
    MIOPEN(miopenInitConvolutionNdDescriptor, p.conv, l->dims, l->pad, l->stride, l->dilation,
           miopenConvolution);
    MIOPEN(miopenSetConvolutionGroupCount, p.conv, l->groups);
    MIOPEN(miopenSetConvolutionAttribute, p.conv, MIOPEN_CONVOLUTION_ATTRIB_DETERMINISTIC, 0);
    return p;
}

static void free_problem(struct problem *p) {
    free_tensor(p->in);
    free_tensor(p->weights);
    free_tensor(p->out);
    MIOPEN(miopenDestroyConvolutionDescriptor, p->conv);
}

static miopenConvAlgoPerf_t find(const struct problem *p, bool transposed) {
    size_t bytes;
    if (transposed)
        MIOPEN(miopenConvolutionBackwardDataGetWorkSpaceSize, p->handle, p->in.shape,
               p->weights.shape, p->conv, p->out.shape, &bytes);
    else
        MIOPEN(miopenConvolutionForwardGetWorkSpaceSize, p->handle, p->weights.shape, p->in.shape,
               p->conv, p->out.shape, &bytes);

    void *workspace = allocate(bytes);
    miopenConvAlgoPerf_t best;
    int found;
    if (transposed)
        MIOPEN(miopenFindConvolutionBackwardDataAlgorithm, p->handle, p->in.shape, p->in.data,
               p->weights.shape, p->weights.data, p->conv, p->out.shape, p->out.data, 1, &found,
               &best, workspace, bytes, false);
    else
        MIOPEN(miopenFindConvolutionForwardAlgorithm, p->handle, p->in.shape, p->in.data,
               p->weights.shape, p->weights.data, p->conv, p->out.shape, p->out.data, 1, &found,
               &best, workspace, bytes, false);
    HIP(hipFree, workspace);
    return best;
}

static void execute(const struct problem *p, bool transposed, miopenConvAlgoPerf_t best) {
    void *workspace = allocate(best.memory);
    if (transposed)
        MIOPEN(miopenConvolutionBackwardData, p->handle, &ONE, p->in.shape, p->in.data,
               p->weights.shape, p->weights.data, p->conv, best.bwd_data_algo, &ZERO, p->out.shape,
               p->out.data, workspace, best.memory);
    else
        MIOPEN(miopenConvolutionForward, p->handle, &ONE, p->in.shape, p->in.data, p->weights.shape,
               p->weights.data, p->conv, best.fwd_algo, &ZERO, p->out.shape, p->out.data, workspace,
               best.memory);
    check_hip("hipDeviceSynchronize", hipDeviceSynchronize());
    HIP(hipFree, workspace);
}

double run_model(const struct model *model) {
    miopenHandle_t handle;
    MIOPEN(miopenCreate, &handle);
    double spent = 0;
    for (const struct layer *l = model->layers; l < model->layers + model->count; l++) {
        struct problem problem = new_problem(handle, l);
        double start = now_ms();
        execute(&problem, l->transposed, find(&problem, l->transposed));
        spent += now_ms() - start;
        free_problem(&problem);
    }
    MIOPEN(miopenDestroy, handle);
    return spent;
}
