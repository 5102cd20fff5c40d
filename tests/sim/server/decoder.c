// The 27 distinct convolutions of Qwen3-TTS's 12 Hz speech decoder, which Voicebox runs.
#include "server.h"

#include <stdio.h>

struct decoder {
    struct model *model;
    const char *dtype;
    int channels, length; // of the signal so far
};

// The model pads its input itself, so that the length stays the same.
static void convolve(struct decoder *d, int channels, int kernel, int dilation, int groups) {
    char line[128];
    snprintf(line, sizeof line, "conv in=%d out=%d size=%d kernel=%d dilation=%d groups=%d",
             d->channels, channels, d->length + (kernel - 1) * dilation, kernel, dilation, groups);
    add_layer(d->model, line, d->dtype);
    d->channels = channels;
}

static void upsample(struct decoder *d, int channels, int kernel, int stride) {
    char line[128];
    snprintf(line, sizeof line, "transposed in=%d out=%d size=%d kernel=%d stride=%d", d->channels,
             channels, d->length, kernel, stride);
    add_layer(d->model, line, d->dtype);
    d->channels = channels;
    d->length *= stride;
}

void build_decoder(struct model *model, int frames, const char *dtype) {
    static const int block_strides[] = {8, 5, 4, 3};
    struct decoder d = {.model = model, .dtype = dtype, .channels = 512, .length = frames};

    convolve(&d, 1024, 3, 1, 1);
    for (int i = 0; i < 2; i++) {
        upsample(&d, d.channels, 2, 2);
        convolve(&d, d.channels, 7, 1, d.channels);
    }
    convolve(&d, 1536, 7, 1, 1);
    for (int block = 0; block < 4; block++) {
        upsample(&d, d.channels / 2, 2 * block_strides[block], block_strides[block]);
        for (int dilation = 1; dilation <= 9; dilation *= 3)
            convolve(&d, d.channels, 7, dilation, 1);
        convolve(&d, d.channels, 1, 1, 1);
    }
    convolve(&d, 1, 7, 1, 1);
}
