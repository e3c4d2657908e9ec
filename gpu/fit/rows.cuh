/* The loop over a frame's pixels that the fit's kernels share, and their reductions. A warp
 * takes a row, 256 pixels at a time: thread i has columns i, i + 32, ... so that loads coalesce at
 * any width, and bit i of each 32-bit mask word is its own. Where there are too few rows to fill
 * the device, several warps take a row's groups in turn. Sums are reduced in a fixed order, without
 * atomics, so the bits never depend on scheduling. */
#pragma once

#include "gpu/device/lane.cuh"

#include <cuda_pipeline_primitives.h>
#include <string.h>

constexpr int WARP = 32;
constexpr unsigned WHOLE_WARP = 0xFFFFFFFFU;
constexpr int WAYS = BITMASK_ROW_BITS / WARP; /* pixels that a thread has in flight */
constexpr int ROWS_PER_BLOCK = 8;
constexpr int ROW_THREADS = ROWS_PER_BLOCK * WARP;
constexpr int JOIN_THREADS = 1024; /* in a block that reduces over the rows */

/* For __launch_bounds__, by the bytes of a thread's running values. Few leave room for more warps.
 */
constexpr int blocks_together(size_t bytes)
{
    return bytes <= 40 ? 4 : bytes <= 160 ? 2 : 1;
}

inline int row_blocks(int height)
{
    return ceil_div(height, ROWS_PER_BLOCK);
}

/*
 * Starting a row costs as much as a group or two, so rows are shared only while they are too few,
 * and each warp keeps at least so many groups.
 */
inline dim3 row_grid(const backend_lane *lane, int least_groups)
{
    constexpr int WARPS_WANTED = 8; /* for each processor */
    const frame &heights = lane->heights;
    int pieces = min_int(WARPS_WANTED * lane->processors / heights.height,
                         heights.width / BITMASK_ROW_BITS / least_groups);
    return dim3(row_blocks(heights.height), max_int(pieces, 1));
}

__device__ inline int thread_in_warp()
{
    return threadIdx.x % WARP;
}

__device__ inline int warp_row()
{
    /* The shuffle tells the compiler that a warp has one row, and so takes its branches as one. */
    return blockIdx.x * ROWS_PER_BLOCK + __shfl_sync(WHOLE_WARP, threadIdx.x / WARP, 0);
}

__host__ __device__ inline double join(double a, double b)
{
    return a + b;
}

__device__ inline float join(float a, float b)
{
    return a + b;
}

__device__ inline int join(int a, int b)
{
    return a + b;
}

__device__ inline stats join(stats a, stats b)
{
    return stats_join(a, b);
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

/* Over each run of so many threads, all of which get the result. */
template <int threads = WARP, class T> __device__ T warp_join(T value)
{
#pragma unroll
    for (int distance = threads / 2; distance > 0; distance /= 2)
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

/* A copy in shared memory of the first harmonic steps. Each load from that table waits for the
 * one before, so the copy is fetched while the block does other work. */
struct SharedSteps {
    static constexpr int MOST_DEGREE = 20;
    alignas(16) harmonic_step steps[(MOST_DEGREE + 1) * (MOST_DEGREE + 2) / 2];

    /* Returns the table to use, once the block has called wait(). */
    __device__ const harmonic_step *fetch(const harmonic_step *all, int degree)
    {
        if (degree > MOST_DEGREE)
            return all;
        static_assert(sizeof steps / sizeof *steps <= ROW_THREADS, "a thread brings one step");
        if (threadIdx.x < harmonics_count(degree))
            __pipeline_memcpy_async(&steps[threadIdx.x], &all[threadIdx.x], sizeof *all);
        __pipeline_commit();
        return steps;
    }

    static __device__ void wait()
    {
        __pipeline_wait_prior(0);
        __syncthreads();
    }
};

/* Steps through P(k, k), P(k + 1, k), ... for one row; see harmonics.h. */
struct RowFactors {
    const harmonic_step *step;
    int n, k;
    double y, before, now;

    __device__ RowFactors(const harmonic_step *steps, chord row, int k)
        : step(steps + harmonic_index(k, k)), n(k), k(k), y(row.y), before(0), now(step->rise)
    {
        double power = row.s; /* s^k, by squaring */
#pragma unroll 1
        for (int bits = k; bits; bits /= 2, power *= power)
            now *= bits % 2 ? power : 1;
    }

    __device__ void advance()
    {
        step += ++n;
        double next = step->rise * y * now - step->fall * before;
        before = now;
        now = next;
    }
};

/* One thread's eight of a group of 256 pixels. */
template <class Real> struct Group {
    int column;   /* of way 0 */
    bool is_full; /* all 256 are on the mask, as most groups are; the same for the whole warp */
    unsigned bits[WAYS]; /* of the mask, for the whole warp */
    Real t[WAYS];
    Real height[WAYS]; /* pixel - pivot, or 1 when heights are not read; 0 off the mask */

    __device__ bool is_inside(int way) const { return bits[way] >> thread_in_warp() & 1; }

    __device__ void clear_outside(Real (&values)[WAYS]) const
    {
        if (is_full)
            return;
#pragma unroll
        for (int way = 0; way < WAYS; way++)
            values[way] = is_inside(way) ? values[way] : 0;
    }
};

/* Which of 32 pixels, from this column on, lie in a span. */
__device__ inline unsigned bits_within(span span, int column)
{
    auto below = [](int count) { return count >= WARP ? WHOLE_WARP : (1U << max(count, 0)) - 1; };
    return below(span.last + 1 - column) & ~below(span.first - column);
}

/* Loads `count` x 32 pixels of a row from this column on, with NaN past its end. */
template <int count>
__device__ void load_pixels(const frame &heights, int row, int first, float (&loaded)[count])
{
    const float *pixels = frame_row(&heights, row) + first + thread_in_warp();
    if (first + count * WARP <= heights.width) {
#pragma unroll
        for (int i = 0; i < count; i++)
            loaded[i] = __ldg(pixels + i * WARP);
    } else {
#pragma unroll
        for (int i = 0; i < count; i++)
            loaded[i] = first + i * WARP + thread_in_warp() < heights.width
                            ? __ldg(pixels + i * WARP)
                            : NAN;
    }
}

/* Asks for a group of a row's pixels to be brought into the L2 cache. */
__device__ inline void prefetch_group(const frame &heights, int row, int group)
{
    const float *pixel = frame_row(&heights, row) +
                         min(group * BITMASK_ROW_BITS + thread_in_warp() * WAYS, heights.width - 1);
    asm volatile("prefetch.global.L2 [%0];" ::"l"(pixel));
}

/* Thread i gets the i-th word of the bits that say which of them have data. */
template <int count> __device__ unsigned valid_words(const float (&loaded)[count], float marker)
{
    unsigned mine = 0;
#pragma unroll
    for (int i = 0; i < count; i++) {
        unsigned word = __ballot_sync(WHOLE_WARP, pixel_has_data(loaded[i], marker));
        mine = i == thread_in_warp() ? word : mine;
    }
    return mine;
}

/* Whether this thread sees a group's valid words differ from those that the first threads have. */
__device__ inline bool group_differs(const float (&loaded)[WAYS], float marker, unsigned before)
{
    bool was_and_is_full = thread_in_warp() >= WAYS || before == WHOLE_WARP;
#pragma unroll
    for (float pixel : loaded)
        was_and_is_full &= pixel_has_data(pixel, marker);
    return !__all_sync(WHOLE_WARP, was_and_is_full) && valid_words(loaded, marker) != before;
}

enum class Reads { mask, heights, heights_and_mask };

/* Calls visit(group) for each stretch of the row that has a pixel on the mask. Returns whether
 * this thread saw the row differ from args.old_valid, which has no effect on the groups. */
template <class Real, Reads reads, class Visit>
__device__ bool walk_row(const DeviceArgs &args, int row, chord chord, Visit visit)
{
    constexpr bool reads_heights = reads != Reads::mask;
    if (row >= args.mask.height)
        return false;
    /* A column to spare on each side allows for the host having rounded differently. */
    double half_chord = chord.s * args.disc.radius + 1;
    int origin = max(int(args.disc.cx - half_chord), 0) / BITMASK_ROW_BITS + blockIdx.y,
        pieces = gridDim.y, width = args.mask.width;
    bool checks = reads == Reads::heights_and_mask && args.old_valid, differs = false;
    int first = checks ? origin % pieces : origin,
        last = min(checks ? width : int(args.disc.cx + half_chord), width - 1) / BITMASK_ROW_BITS;
    if (first > last)
        return false;

    /* The step is split in two so that its rounding does not stretch the whole row one way. */
    double exact_step = chord_t_per_column(&args.disc, chord);
    Real step = Real(exact_step), rest = Real(exact_step - step);
    Real start = Real(origin * BITMASK_ROW_BITS + thread_in_warp() - args.disc.cx);

    const uint4 *words = reinterpret_cast<const uint4 *>(bitmask_row(&args.mask, row));
    const unsigned *old_words =
        args.old_valid + (checks ? row * 2 * args.mask.stride + thread_in_warp() : 0);
    uint4 low = __ldg(&words[2 * first]), high = __ldg(&words[2 * first + 1]);
    span whole = !reads_heights && args.missing ? chord_span(&args.disc, row, width) : span{};
    for (int i = first; i <= last; i += pieces) {
        unsigned bits[WAYS] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}, any = 0,
                 all = WHOLE_WARP;
#pragma unroll
        for (int way = 0; way < WAYS; way++) {
            if (!reads_heights && args.missing)
                bits[way] = ~bits[way] & bits_within(whole, i * BITMASK_ROW_BITS + way * WARP);
            any |= bits[way], all &= bits[way];
        }
        float loaded[WAYS];
        if (reads_heights && (checks || any))
            load_pixels(args.heights, row, i * BITMASK_ROW_BITS, loaded);
        if (i + pieces <= last) { /* a turn ahead, since the pixel loads depend on it */
            low = __ldg(&words[2 * (i + pieces)]);
            high = __ldg(&words[2 * (i + pieces) + 1]);
            if (reads_heights)
                prefetch_group(args.heights, row, i + pieces);
        }
        if (checks)
            differs |= group_differs(loaded, args.heights.marker,
                                     thread_in_warp() < WAYS ? __ldg(old_words + i * WAYS) : 0);
        if (!any)
            continue;

        Group<Real> group;
        group.column = i * BITMASK_ROW_BITS + thread_in_warp();
        group.is_full = all == WHOLE_WARP;
        Real leftmost = start + Real((i - origin) * BITMASK_ROW_BITS);
#pragma unroll
        for (int way = 0; way < WAYS; way++) {
            Real offset = leftmost + way * WARP;
            group.bits[way] = bits[way];
            group.height[way] = reads_heights ? Real(loaded[way]) - args.pivot : 1;
            group.t[way] =
                sizeof(Real) < sizeof(double) ? fma(offset, step, offset * rest) : offset * step;
        }
        group.clear_outside(group.height);
        visit(group);
    }
    return differs;
}

/* One thread's running extremes and sum of squares. */
template <class Real> struct RunningStats {
    Real low = 0, high = 0, squares = 0;

    __device__ void widen(Real value)
    {
        low = fmin(low, value);
        high = fmax(high, value);
    }

    __device__ stats of_warp() const
    {
        RunningStats whole = *this;
        double sum = warp_join(double(squares));
#pragma unroll
        for (int distance = WARP / 2; distance > 0; distance /= 2) {
            whole.low = fmin(whole.low, from_neighbour(whole.low, distance));
            whole.high = fmax(whole.high, from_neighbour(whole.high, distance));
        }
        return {whole.low, whole.high, sum};
    }
};
