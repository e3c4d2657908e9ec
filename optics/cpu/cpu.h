/* The CPU back end. */
#pragma once

#include "optics/backend/backend.h"
#include "optics/base/parallel.h"

enum simd { SIMD_AUTO, SIMD_PLAIN, SIMD_AVX2, SIMD_AVX512, SIMD_COUNT };

extern const char *const simd_names[SIMD_COUNT];

/*
 * A large frame's rows are shared between `threads` threads, its lane's among them. NULL on
 * failure, which includes a processor without the instructions asked for.
 */
struct backend *cpu_backend_new(enum simd simd, int threads, struct error *err);

const struct backend *cpu_lane_backend(struct backend_lane *lane);

extern const struct cgls_ops cpu_cgls_ops;
