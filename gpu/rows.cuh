/*
 * How kernels cross a frame. A warp takes a row, 256 pixels at a time: thread i has columns i,
 * i + 32, ... so that loads coalesce at any width, and bit i of each 32-bit mask word is its own.
 * Where there are too few rows to fill the device, several warps take a row's groups in turn.
 * Sums are reduced in a fixed order, without atomics, so the bits never depend on scheduling.
 */
#pragma once

#include "gpu/lane.cuh"

#include <string.h>

constexpr int WARP = 32;
constexpr unsigned WHOLE_WARP = 0xFFFFFFFFU;
constexpr int WAYS = BITMASK_ROW_BITS / WARP; /* pixels that a thread has in flight */
constexpr int ROWS_PER_BLOCK = 4;
constexpr int ROW_THREADS = ROWS_PER_BLOCK * WARP;
constexpr int JOIN_THREADS = 1024; /* in a block that reduces over the rows */

inline int row_blocks(int height)
{
    return (height + ROWS_PER_BLOCK - 1) / ROWS_PER_BLOCK;
}

inline dim3 row_grid(const backend_lane *lane)
{
    return dim3(row_blocks(lane->heights.height), lane->pieces);
}

/* Where this warp's result goes, among those for one quantity. */
__device__ inline int piece_index(int row, int height)
{
    return blockIdx.y * height + row;
}

__device__ inline int thread_in_warp()
{
    return threadIdx.x % WARP;
}

__device__ inline int warp_row()
{
    return blockIdx.x * ROWS_PER_BLOCK + threadIdx.x / WARP;
}

__host__ __device__ inline double join(double a, double b)
{
    return a + b;
}

__device__ inline float join(float a, float b)
{
    return a + b;
}

__device__ inline spread join(spread a, spread b)
{
    return spread_join(a, b);
}

template <class T> __device__ T from_neighbour(T value, int distance)
{
    unsigned words[sizeof value / sizeof(unsigned)];
    memcpy(words, &value, sizeof value);
#pragma unroll
    for (unsigned &word : words)
        word = __shfl_xor_sync(WHOLE_WARP, word, distance);
    memcpy(&value, words, sizeof value);
    return value;
}

/* Every thread gets the result. */
template <class T> __device__ T warp_join(T value)
{
#pragma unroll
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        value = join(value, from_neighbour(value, distance));
    return value;
}

/* Joins of_row(0) to of_row(height - 1) in a block of JOIN_THREADS, and stores the result. */
template <class T, class OfRow> __device__ void join_rows(int height, OfRow of_row, T *result)
{
    __shared__ T warps[JOIN_THREADS / WARP];
    T value{};
#pragma unroll 4
    for (int row = threadIdx.x; row < height; row += JOIN_THREADS)
        value = join(value, of_row(row));
    value = warp_join(value);
    if (thread_in_warp() == 0)
        warps[threadIdx.x / WARP] = value;
    __syncthreads();
    if (threadIdx.x < WARP) {
        value = warp_join(warps[threadIdx.x]);
        if (threadIdx.x == 0)
            *result = value;
    }
}

template <class Real> __device__ Real sum_ways(const Real (&values)[WAYS])
{
    return ((values[0] + values[1]) + (values[2] + values[3])) +
           ((values[4] + values[5]) + (values[6] + values[7]));
}

/* Steps through P(k, k), P(k + 1, k), ... for one row; see harmonics.h. */
struct RowFactors {
    const harmonic_step *steps;
    int n, k;
    double y, before, now;

    __device__ RowFactors(const harmonic_step *steps, chord row, int k)
        : steps(steps), n(k), k(k), y(row.y), before(0), now(steps[harmonic_index(k, k)].rise)
    {
        for (int i = 0; i < k; i++)
            now *= row.s;
    }

    __device__ void advance()
    {
        harmonic_step step = steps[harmonic_index(++n, k)];
        double next = step.rise * y * now - step.fall * before;
        before = now;
        now = next;
    }
};

/* One thread's share of 256 pixels. */
template <class Real> struct Group {
    int column; /* of way 0 */
    bool inside[WAYS];
    Real t[WAYS];
    Real height[WAYS]; /* pixel - pivot, or 1 when heights are not read; 0 off the mask */
};

/* Which of 32 pixels, from this column on, lie in a span. */
__device__ inline unsigned bits_within(span span, int column)
{
    auto below = [](int count) { return count >= WARP ? WHOLE_WARP : (1U << max(count, 0)) - 1; };
    return below(span.last + 1 - column) & ~below(span.first - column);
}

/* Calls visit(group) for each stretch of the row that has a pixel on the mask. */
template <class Real, bool reads_heights, class Visit>
__device__ void walk_row(const Scene &scene, int row, chord chord, Visit visit)
{
    /* A column to spare on each side allows for the host having rounded differently. */
    double half_chord = chord.s * scene.disc.radius + 1;
    int first = max(int(scene.disc.cx - half_chord), 0) / BITMASK_ROW_BITS + blockIdx.y,
        pieces = gridDim.y;
    int last = min(int(scene.disc.cx + half_chord), scene.mask.width - 1) / BITMASK_ROW_BITS;
    if (first > last)
        return;

    /* The step is split in two so that its rounding does not stretch the whole row one way. */
    double exact_step = chord_t_per_column(&scene.disc, chord);
    Real step = Real(exact_step), rest = Real(exact_step - step);
    Real start = Real(first * BITMASK_ROW_BITS + thread_in_warp() - scene.disc.cx);

    const float *pixels = frame_row(&scene.heights, row);
    const uint4 *words = reinterpret_cast<const uint4 *>(bitmask_row(&scene.mask, row));
    uint4 low = __ldg(&words[2 * first]), high = __ldg(&words[2 * first + 1]);
    span whole =
        !reads_heights && scene.missing ? chord_span(&scene.disc, row, scene.mask.width) : span{};
    for (int i = first; i <= last; i += pieces, start += pieces * BITMASK_ROW_BITS) {
        unsigned bits[WAYS] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
        if (i + pieces <= last) { /* a turn ahead, since the pixel loads depend on it */
            low = __ldg(&words[2 * (i + pieces)]);
            high = __ldg(&words[2 * (i + pieces) + 1]);
        }
        if (!reads_heights && scene.missing) {
#pragma unroll
            for (int way = 0; way < WAYS; way++)
                bits[way] = ~bits[way] & bits_within(whole, i * BITMASK_ROW_BITS + way * WARP);
        }
        if (!(bits[0] | bits[1] | bits[2] | bits[3] | bits[4] | bits[5] | bits[6] | bits[7]))
            continue;

        Group<Real> group;
        group.column = i * BITMASK_ROW_BITS + thread_in_warp();
        float loaded[WAYS];
#pragma unroll
        for (int way = 0; way < WAYS; way++) {
            group.inside[way] = bits[way] & 1U << thread_in_warp();
            loaded[way] = scene.pivot;
            if (reads_heights && group.inside[way])
                loaded[way] = __ldg(pixels + group.column + way * WARP);
        }
#pragma unroll
        for (int way = 0; way < WAYS; way++) {
            Real offset = start + way * WARP;
            group.t[way] =
                sizeof(Real) < sizeof(double) ? fma(offset, step, offset * rest) : offset * step;
            group.height[way] =
                reads_heights ? Real(loaded[way]) - scene.pivot : Real(group.inside[way]);
        }
        visit(group);
    }
}

/* One thread's running spread. */
template <class Real> struct Tally {
    Real low = 0, high = 0, squares = 0;

    __device__ void stretch(Real value)
    {
        low = fmin(low, value);
        high = fmax(high, value);
    }

    __device__ void store_for_warp(spread *row) const
    {
        spread whole = warp_join(spread{low, high, squares});
        if (thread_in_warp() == 0)
            *row = whole;
    }
};
