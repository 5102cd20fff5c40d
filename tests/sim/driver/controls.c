// What a test can ask of the driver, through the variables that docs/simulator.md lists.
#include "driver.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const FAULT_NAMES[] = {
    [NO_FAULT] = "", [SKIP] = "skip", [WRONG_LANE] = "lane", [HANG] = "hang",
    [STRAY_ADDRESS] = "address",
};

enum fault fault_of(const struct gpu *gpu) {
    const char *name = getenv("SIM_FAULT"), *only = getenv("SIM_FAULT_GPU");
    if (!name || (only && gpu != gpu_at(atoi(only))))
        return NO_FAULT;
    for (enum fault fault = 0; fault < COUNT(FAULT_NAMES); fault++)
        if (strcmp(name, FAULT_NAMES[fault]) == 0)
            return fault;
    crash("SIM_FAULT=%s is none of skip, lane, hang and address", name);
}

static void print_line(const char *format, va_list values) {
    char line[1024];
    vsnprintf(line, sizeof line, format, values);
    fprintf(stderr, "simulated GPU: %s\n", line);
}

void log_line(const char *topic, const char *format, ...) {
    const char *topics = getenv("SIM_LOG");
    if (!topics || !strstr(topics, topic))
        return;
    va_list values;
    va_start(values, format);
    print_line(format, values);
    va_end(values);
}

void crash(const char *format, ...) {
    va_list values;
    va_start(values, format);
    print_line(format, values);
    va_end(values);
    abort();
}
