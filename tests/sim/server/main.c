// Reports what the server sees, handles one request, and with --serve stays until TERM.
#include "server.h"

#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DATA_FILE "/app/data/server.db"

static const char USAGE[] = "usage: sim-server [--serve] decoder FRAMES [DTYPE]\n"
                            "       sim-server [--serve] layers FILE [DTYPE]\n"
                            "       sim-server [--serve] devices\n";

static int report_gpus(void) {
    int count = 0;
    if (hipGetDeviceCount(&count) != hipSuccess)
        count = 0;
    printf("uid=%d gpus=%d arch=", getuid(), count);
    for (int i = 0; i < count; i++) {
        hipDeviceProp_t gpu;
        if (hipGetDeviceProperties(&gpu, i) != hipSuccess)
            errx(1, "hipGetDeviceProperties failed for GPU %d", i);
        printf("%s%s", i ? "," : "", gpu.gcnArchName);
    }
    puts(count ? "" : "none");
    return count;
}

static void handle_request(const struct model *model, int gpus) {
    const char *device = getenv("ROCM_INIT_DEVICE");
    if (gpus > 0)
        printf("layers=%d conv_ms=%.1f\n", model->count, run_model(model));
    else if (device && strcmp(device, "cpu") == 0)
        puts("running on the CPU");
    else
        errx(1, "no GPU: hipErrorNoDevice");
}

static void stop(int) {
    _exit(0);
}

static void serve(void) {
    FILE *data = fopen(DATA_FILE, "a");
    if (!data || fputs("started\n", data) < 0 || fclose(data) != 0)
        err(1, DATA_FILE);
    signal(SIGTERM, stop);
    signal(SIGINT, stop);
    puts("ready");
    for (;;)
        pause();
}

int main(int argc, char **argv) {
    static struct model model;
    setlinebuf(stdout);

    bool serving = false;
    const char *words[4] = {""};
    int count = 0;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--serve") == 0)
            serving = true;
        else if (count < 4)
            words[count++] = argv[i];
    }

    bool has_operand = count == 2 || count == 3;
    if (has_operand && strcmp(words[0], "decoder") == 0 && atoi(words[1]) > 0)
        build_decoder(&model, atoi(words[1]), words[2] ? words[2] : "bf16");
    else if (has_operand && strcmp(words[0], "layers") == 0)
        read_model(&model, words[1], words[2]);
    else if (count != 1 || strcmp(words[0], "devices") != 0) {
        fputs(USAGE, stderr);
        return 2;
    }

    int gpus = report_gpus();
    if (model.count > 0)
        handle_request(&model, gpus);
    if (serving)
        serve();
}
