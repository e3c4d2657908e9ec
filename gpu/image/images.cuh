/* The GPU's operations on whole images, and the loops that they share. */
#pragma once

#include "gpu/mask/measure.cuh"

extern "C" {
#include "optics/backend/formulas.h"
#include "optics/backend/waves.h"
}

#define DECLARE(name) IMAGE_OP_TYPE(name) gpu_##name;
IMAGE_OPS(DECLARE)
#undef DECLARE

/* A mask's copy on the device. The mask may change as soon as it has been sent. */
struct SentMask : bitmask {
    Scratch<uint64_t> memory;

    explicit SentMask(backend_lane *lane) : bitmask{}, memory(lane) {}

    bool send(const bitmask *mask, struct error *err)
    {
        bool ok =
            mask->on_device || memory.send(mask->words, bitmask_bytes(mask) / sizeof *words, err);
        bitmask::operator=(*mask);
        words = on_device ? on_device : +memory;
        return ok;
    }
};

/* A mask as a kernel writes it. Every thread of its size must vote, and no column beyond the mask's
 * width may hold. */
struct MaskWords {
    unsigned *words;
    extent size; /* with the padding of the rows */

    __device__ void vote(int row, int column, bool holds) const
    {
        unsigned word = __ballot_sync(WHOLE_WARP, holds);
        if (column % WARP == 0)
            words[(row * size.width + column) / WARP] = word;
    }
};

/* A mask of the host's, while the device makes it. */
struct MarkedMask {
    backend_lane *lane;
    bitmask *mask;
    Scratch<unsigned> memory;

    MarkedMask(backend_lane *lane, bitmask *mask) : lane(lane), mask(mask), memory(lane) {}
    bool take(struct error *err)
    {
        return memory.take(bitmask_bytes(mask) / sizeof(unsigned), err);
    }
    MaskWords words() const { return {memory, {64 * mask->stride, mask->height}}; }
    bool receive(struct error *err)
    {
        return lane_receive(lane, mask->words, memory, bitmask_bytes(mask), err);
    }
};

constexpr int TILE_ROWS = 8;

/* Keeps each launch short of a display's watchdog, even with a long filter on the largest frame. */
constexpr int LAUNCH_PIXELS = 1 << 24;

template <class Work>
__global__ void __launch_bounds__(WARP *TILE_ROWS) visit_pixels(extent size, int top, Work work)
{
    int column = blockIdx.x * WARP + threadIdx.x, row = top + blockIdx.y * TILE_ROWS + threadIdx.y;
    if (extent_holds(size, column, row))
        work(row, column);
}

/* Queues work(row, column) for each. A warp has 32 columns of a row, from a multiple of 32. */
template <class Work> void for_pixels(backend_lane *lane, extent size, Work work)
{
    int rows = TILE_ROWS * ceil_div(LAUNCH_PIXELS / TILE_ROWS, max_int(size.width, 1));
    for (int top = 0; top < size.height; top += rows) {
        dim3 tiles(ceil_div(size.width, WARP),
                   ceil_div(min_int(rows, size.height - top), TILE_ROWS));
        visit_pixels<<<tiles, dim3(WARP, TILE_ROWS), 0, lane->stream>>>(size, top, work);
    }
}

/* The types that fold_rows can join. A fold starts from a value that leaves any other unchanged. */

__host__ __device__ inline magnitudes join(magnitudes a, magnitudes b)
{
    return magnitudes_join(a, b);
}

__host__ __device__ inline extremes join(extremes a, extremes b)
{
    return {fminf(a.low, b.low), fmaxf(a.high, b.high)};
}

__host__ __device__ inline ring join(ring a, ring b)
{
    return {a.sum + b.sum, a.count + b.count};
}

template <class T, class Work>
__global__ void __launch_bounds__(ROW_THREADS) fold_row(extent size, T value, Work work, T *rows)
{
    int row = warp_row();
    if (row >= size.height)
        return;
#pragma unroll 4
    for (int column = thread_in_warp(); column < size.width; column += WARP)
        value = join(value, work(row, column));
    value = warp_join(value);
    if (thread_in_warp() == 0)
        rows[row] = value;
}

/* Joins work(row, column) along each row. The lane owns the results, until it next folds. */
template <class T, class Work>
const T *fold_rows(backend_lane *lane, extent size, T start, Work work, struct error *err)
{
    T *rows = lane_host_scratch<T>(lane, size.height, err);
    if (!rows)
        return nullptr;
    fold_row<<<row_blocks(size.height), ROW_THREADS, 0, lane->stream>>>(size, start, work, rows);
    return stream_wait(lane->stream, err) ? rows : nullptr;
}

/* Joins all of them to *total, which holds the starting value, in a fixed order. */
template <class T, class Work>
bool fold_pixels(backend_lane *lane, extent size, T *total, Work work, struct error *err)
{
    const T *rows = fold_rows(lane, size, *total, work, err);
    for (int row = 0; rows && row < size.height; row++)
        *total = join(*total, rows[row]);
    return rows != nullptr;
}
