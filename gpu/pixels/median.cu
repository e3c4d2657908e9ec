/*
 * A block sorts its tile and margins once. Each thread then goes through them in order, and counts
 * those within its own window.
 */
#include "gpu/pixels/images.cuh"

#include <cub/block/block_radix_sort.cuh>

constexpr int TILE = 16, THREADS = TILE * TILE;

/* Where a value lies in the tile and its margins. */
using Spot = uchar2;

__host__ __device__ constexpr int items_for(int side)
{
    return ((TILE + side - 1) * (TILE + side - 1) + THREADS - 1) / THREADS;
}

template <int items>
static __global__ void __launch_bounds__(THREADS) filter_tile(patch from, extent window, patch to)
{
    using Sort = cub::BlockRadixSort<uint32_t, THREADS, items, Spot>;
    __shared__ union {
        typename Sort::TempStorage sorting;
        Spot sorted[THREADS * items];
    } shared;
    extent reached = {TILE + window.width - 1, TILE + window.height - 1}, size = extent_of(&from);
    int left = blockIdx.x * TILE - window.width / 2, top = blockIdx.y * TILE - window.height / 2;
    auto value_at = [&](int x, int y) { return patch_row(&from, top + y)[left + x]; };

    uint32_t ranks[items];
    Spot spots[items];
#pragma unroll
    for (int i = 0; i < items; i++) {
        int index = i * THREADS + threadIdx.x, x = index % reached.width, y = index / reached.width;
        float value =
            y < reached.height && extent_holds(size, left + x, top + y) ? value_at(x, y) : NAN;
        ranks[i] = isnan(value) ? UINT32_MAX : sort_rank(value);
        spots[i] = isnan(value) ? make_uchar2(UINT8_MAX, UINT8_MAX) : make_uchar2(x, y);
    }
    Sort(shared.sorting).Sort(ranks, spots);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < items; i++)
        shared.sorted[threadIdx.x * items + i] = spots[i];
    __syncthreads();

    int x = threadIdx.x % TILE, y = threadIdx.x / TILE;
    int column = blockIdx.x * TILE + x, row = blockIdx.y * TILE + y;
    if (!extent_holds(size, column, row))
        return;
    if (isnan(patch_row(&from, row)[column])) {
        patch_row(&to, row)[column] = NAN;
        return;
    }
    auto mine = [&](int i) {
        return extent_holds(window, shared.sorted[i].x - x, shared.sorted[i].y - y);
    };
    int count = 0, next = 0, seen = 0;
    for (int i = 0; i < reached.width * reached.height; i++)
        count += mine(i);
    auto nth = [&](int n) {
        while (seen <= n)
            seen += mine(next++);
        return value_at(shared.sorted[next - 1].x, shared.sorted[next - 1].y);
    };
    float lower = nth((count - 1) / 2);
    patch_row(&to, row)[column] = count % 2 ? lower : (nth(count / 2) + lower) / 2;
}

bool gpu_median(const workshop *shop, const patch *from, extent window, const patch *to,
                struct error *)
{
    int side = max_int(window.width, window.height);
    auto kernel = side <= 7    ? filter_tile<items_for(7)>
                  : side <= 23 ? filter_tile<items_for(23)>
                               : filter_tile<items_for(MEDIAN_MAX_SIDE)>;
    dim3 tiles(pieces_of(from->window.width, TILE), pieces_of(from->window.height, TILE));
    kernel<<<tiles, THREADS, 0, lane_of(shop)->stream>>>(*from, window, *to);
    return true;
}
