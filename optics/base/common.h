/* Small things that every layer uses. */
#pragma once

#include <stddef.h>
#include <time.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer) - offsetof(type, member)))
#define MIB ((size_t)1 << 20)

/* An inline function that the host and GPU kernels both call. */
#ifdef __CUDACC__
#define SHARED_INLINE static inline __host__ __device__
#else
#define SHARED_INLINE static inline
#endif

/*
 * Compiled for wider vectors too, and chosen as the program loads, which is too early for one
 * sanitizer.
 */
#if defined __x86_64__ && !defined __SANITIZE_THREAD__ && __GNUC__ >= 12
#define VECTORISED __attribute__((target_clones("arch=x86-64-v4", "avx2", "default"), flatten))
#elif defined __x86_64__ && !defined __SANITIZE_THREAD__ && !defined __clang__
#define VECTORISED __attribute__((target_clones("avx2", "default"), flatten))
#else
#define VECTORISED
#endif

/* Before a short loop within one that is to be vectorised. */
#ifdef __CUDACC__
#define UNROLLED /* nvcc does it unasked */
#else
#define UNROLLED _Pragma("GCC unroll 16")
#endif

/* Before a loop in which no round reads what another writes, so that it can be vectorised. */
#ifdef __clang__
#define INDEPENDENT
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

SHARED_INLINE int min_int(int a, int b)
{
    return a < b ? a : b;
}

SHARED_INLINE int max_int(int a, int b)
{
    return a > b ? a : b;
}

SHARED_INLINE size_t round_up(size_t value, size_t step)
{
    return (value + step - 1) / step * step;
}

/* How many pieces of `each` it takes to hold `count`. */
SHARED_INLINE int ceil_div(size_t count, size_t each)
{
    return (int)((count + each - 1) / each);
}

/* For qsort, in rising order. */
static inline int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static inline double monotonic_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* The moment at which monotonic_ms will read this. */
static inline struct timespec timespec_at(double ms)
{
    struct timespec moment = {(time_t)(ms / 1e3), 0};
    moment.tv_nsec = (long)((ms / 1e3 - (double)moment.tv_sec) * 1e9);
    return moment;
}
