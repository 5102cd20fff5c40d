// A stand-in inference server that uses MIOpen the way PyTorch does.
#pragma once

#include <hip/hip_runtime_api.h>
#include <stdbool.h>
typedef struct miopenTensorArgument_t miopenTensorArgument_t; // miopen.h lacks this for C
#include <miopen/miopen.h>

#define MAX_DIMS 3
#define MAX_LAYERS 1024

// One convolution, in the terms of torch.nn.ConvNd and ConvTransposeNd.
struct layer {
    int transposed;
    miopenDataType_t dtype;
    int batch, in_channels, out_channels, groups;
    int dims; // 2 or 3: as in PyTorch, a 1D layer has a height of 1
    int size[MAX_DIMS], kernel[MAX_DIMS], stride[MAX_DIMS], dilation[MAX_DIMS];
    int pad[MAX_DIMS], output_pad[MAX_DIMS];
};

struct model {
    struct layer layers[MAX_LAYERS];
    int count;
};

// layers.c. A dtype that is not NULL replaces that of every layer.
void add_layer(struct model *model, const char *line, const char *dtype);
void read_model(struct model *model, const char *path, const char *dtype);

// decoder.c
void build_decoder(struct model *model, int frames, const char *dtype);

// convolve.c. Returns the milliseconds spent in the convolutions.
double run_model(const struct model *model);
