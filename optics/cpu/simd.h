/*
 * The vector kernels, written once. The file that includes this supplies an instruction set:
 *
 *   vector_ps, vector_pd   float32 and float64 vectors
 *   WAYS                   how many vectors to work on at once, to hide the recurrence's latency
 *   load_ps, load_pd       the pixels whose bits are set, and a fallback for the rest, which are
 *                          not touched
 *   store_pd               the reverse
 *   keep_ps, keep_pd       zero where the bit is clear
 *   widen_ps               the two halves of a vector, added in float64
 *   has_data               one bit for each pixel
 */
#pragma once

#include <string.h>

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares the variable */
#define EACH_WAY(way) _Pragma("GCC unroll 8") for (int way = 0; (way) < WAYS; (way)++)
/* NOLINTNEXTLINE(bugprone-macro-parentheses): so does this */
#define EACH_POLYNOMIAL(i) _Pragma("GCC unroll 2") for (int i = 0; (i) < BACKEND_POLYNOMIALS; (i)++)
#define ALWAYS_INLINE static inline __attribute__((always_inline))

ALWAYS_INLINE vector_pd widen_pd(vector_pd values)
{
    return values;
}

ALWAYS_INLINE double total(vector_pd values)
{
    double sum = 0;
    for (size_t i = 0; i < sizeof values / sizeof sum; i++)
        sum += values[i];
    return sum;
}

#define REAL float
#define TYPED(name) name##_ps
#define OP(name) INTRINSIC(name##_ps)
#include "optics/cpu/simd_typed.h"
#undef REAL
#undef TYPED
#undef OP

#define REAL double
#define TYPED(name) name##_pd
#define OP(name) INTRINSIC(name##_pd)
#include "optics/cpu/simd_typed.h"

static uint64_t valid_mask(const float *pixels, float marker)
{
    uint64_t bits = 0;
    for (int i = 0; i < 64; i += lanes_ps)
        bits |= (uint64_t)has_data(INTRINSIC(loadu_ps)(pixels + i), marker) << i;
    return bits;
}

static void mask_sums(const struct row *row, int degree, double *sums)
{
    chebyshev_sums_pd(row, degree, sums, NULL);
}

static void render(const struct row *row, double weight, const struct series *series, float *map)
{
    for (int column = next_group_pd(row, row->span.first); column <= row->span.last;
         column = next_group_pd(row, column + group_pd)) {
        vector_pd t[WAYS], values[WAYS];
        coordinates_pd(row, column, t);
        clenshaw_pd(series->coefficients, series->degree, t, values);
        EACH_WAY (way) {
            int at = column + way * lanes_pd;
            store_pd(map + at, bits_pd(row, at), weight * heights_pd(row, at) - values[way]);
        }
    }
}

const struct kernels KERNELS = {
    .valid_mask = valid_mask,
    .mask_sums = mask_sums,
    .render = render,
    .in_double = {height_sums_pd, deviations_pd},
    .in_single = {height_sums_ps, deviations_ps},
};
