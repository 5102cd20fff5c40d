// Lets a table state each instruction's result as an expression of a, b, c and old.
#pragma once

#include "registers.h"

#define U32(x) ((uint64_t)(uint32_t)(x))
#define I32(x) ((int64_t)(int32_t)(x))
#define F32(x) as_float(x)
#define MIN(x, y) ((x) < (y) ? (x) : (y))
#define MAX(x, y) ((x) > (y) ? (x) : (y))

#define DEFINE_FORMULA(name, expression, ...)                                                      \
    static uint64_t name(struct inputs inputs) {                                                   \
        [[maybe_unused]] uint64_t a = inputs.a, b = inputs.b, c = inputs.c, old = inputs.old;      \
        return expression;                                                                         \
    }
