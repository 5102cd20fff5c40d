// Reads layers from lines such as
//   conv       in=3 out=64 size=224x224 kernel=7 stride=2 pad=3 dtype=fp16 batch=8
//   transposed in=512 out=256 size=100 kernel=16 stride=8 pad=4
// The other keys are dilation, groups and output-pad. `size` has one number for each dimension;
// the other sizes have as many, or one for all. `#` starts a comment.
#include "server.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static miopenDataType_t parse_dtype(const char *name) {
    if (strcmp(name, "fp32") == 0)
        return miopenFloat;
    if (strcmp(name, "fp16") == 0)
        return miopenHalf;
    if (strcmp(name, "bf16") == 0)
        return miopenBFloat16;
    errx(2, "the dtype must be fp32, fp16 or bf16, not %s", name);
}

// Returns how many numbers there were. A single one fills every dimension.
static int parse_sizes(const char *text, int sizes[MAX_DIMS]) {
    int count = sscanf(text, "%dx%dx%d", &sizes[0], &sizes[1], &sizes[2]);
    if (count < 1)
        errx(2, "not a size: %s", text);
    if (count == 1)
        sizes[1] = sizes[2] = sizes[0];
    return count;
}

static void parse_field(struct layer *layer, char *field) {
    const char *key = strsep(&field, "="), *value = field ? field : "";
    if (strcmp(key, "dtype") == 0)
        layer->dtype = parse_dtype(value);
    else if (strcmp(key, "batch") == 0)
        layer->batch = atoi(value);
    else if (strcmp(key, "in") == 0)
        layer->in_channels = atoi(value);
    else if (strcmp(key, "out") == 0)
        layer->out_channels = atoi(value);
    else if (strcmp(key, "groups") == 0)
        layer->groups = atoi(value);
    else if (strcmp(key, "size") == 0)
        layer->dims = parse_sizes(value, layer->size);
    else if (strcmp(key, "kernel") == 0)
        parse_sizes(value, layer->kernel);
    else if (strcmp(key, "stride") == 0)
        parse_sizes(value, layer->stride);
    else if (strcmp(key, "dilation") == 0)
        parse_sizes(value, layer->dilation);
    else if (strcmp(key, "pad") == 0)
        parse_sizes(value, layer->pad);
    else if (strcmp(key, "output-pad") == 0)
        parse_sizes(value, layer->output_pad);
    else
        errx(2, "unknown key in a layer: %s", key);
}

static void give_height_of_one(struct layer *layer) {
    layer->dims = 2;
    layer->size[0] = layer->kernel[0] = layer->stride[0] = layer->dilation[0] = 1;
    layer->pad[0] = layer->output_pad[0] = 0;
}

void add_layer(struct model *model, const char *line, const char *dtype) {
    char text[512];
    snprintf(text, sizeof text, "%.*s", (int)strcspn(line, "#\r\n"), line);
    const char *kind = strtok(text, " \t");
    if (!kind)
        return;

    struct layer layer = {
        .transposed = strcmp(kind, "transposed") == 0,
        .dtype = miopenFloat,
        .batch = 1,
        .groups = 1,
        .stride = {1, 1, 1},
        .dilation = {1, 1, 1},
    };
    if (!layer.transposed && strcmp(kind, "conv") != 0)
        errx(2, "a layer starts with conv or transposed: %s", line);
    for (char *field; (field = strtok(NULL, " \t"));)
        parse_field(&layer, field);
    if (!layer.dims || !layer.kernel[0] || layer.in_channels < 1 || layer.out_channels < 1 ||
        layer.groups < 1)
        errx(2, "a layer needs in, out, size and kernel: %s", line);
    if (layer.dims == 1)
        give_height_of_one(&layer);
    if (dtype)
        layer.dtype = parse_dtype(dtype);

    if (model->count == MAX_LAYERS)
        errx(2, "more than %d layers", MAX_LAYERS);
    model->layers[model->count++] = layer;
}

void read_model(struct model *model, const char *path, const char *dtype) {
    FILE *file = fopen(path, "r");
    if (!file)
        err(2, "%s", path);
    for (char line[512]; fgets(line, sizeof line, file);)
        add_layer(model, line, dtype);
    fclose(file);
}
