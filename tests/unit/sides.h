/* Opens the two back ends that a unit test compares, plain C and the tested one, and draws their
 * random numbers. */
#pragma once

#include "tests/unit/check.h"

#include "gpu/device/gpu.h"
#include "optics/base/random.h"
#include "optics/cpu/cpu.h"
#include "optics/fit/solver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SKIPPED = 77 };
enum { PLAIN, TESTED, SIDES };

static struct backend *backends[SIDES];
static uint64_t seed = 1;
static size_t rounds = 3;

static inline double between(double low, double high)
{
    return low + (high - low) * random_uniform(&seed);
}

static inline int pick(size_t count)
{
    return (int)(random_next(&seed) % count);
}

static inline struct backend *backend_named(const char *name, struct error *err)
{
    for (int simd = 0; simd < SIMD_COUNT; simd++)
        if (strcmp(name, simd_names[simd]) == 0)
            return cpu_backend_new(simd, 3, err);
    return cuda_backend_new(0, err);
}

/* From the arguments auto|avx2|avx512|cuda [SEED [ROUNDS]]. False if that path cannot run here. */
static inline bool sides_open(int argc, char **argv)
{
    struct error err;
    solver_init();
    if (argc > 2)
        seed = strtoull(argv[2], NULL, 10);
    if (argc > 3)
        rounds = strtoull(argv[3], NULL, 10);
    backends[TESTED] = backend_named(argc > 1 ? argv[1] : "auto", &err);
    if (!backends[TESTED]) {
        printf("%s\n", err.message);
        return false;
    }
    backends[PLAIN] = cpu_backend_new(SIMD_PLAIN, 1, &err);
    printf("%s against plain C, seed %llu\n", backends[TESTED]->device, (unsigned long long)seed);
    return true;
}

static inline void sides_close(void)
{
    for (int side = 0; side < SIDES; side++)
        backends[side]->destroy(backends[side]);
}
