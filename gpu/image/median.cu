/* The median filter. A block sorts its tile and margins once. Each thread then goes through them
 * in order, and counts those within its own window. */
#include "gpu/image/images.cuh"

#include <cub/block/block_radix_sort.cuh>

constexpr int TILE = 16, THREADS = TILE * TILE;

/* The work of one launch, in pixels times the values that each goes through. */
constexpr size_t BAND_WORK = size_t(1) << 33;

/* Where a value lies in the tile and its margins. */
using Spot = uchar2;

__host__ __device__ constexpr int items_for(int side)
{
    return ((TILE + side - 1) * (TILE + side - 1) + THREADS - 1) / THREADS;
}

template <int items>
static __global__ void __launch_bounds__(THREADS)
    filter_tile(patch from, extent window, patch to, int first_tile_row)
{
    using Sort = cub::BlockRadixSort<uint32_t, THREADS, items, Spot>;
    __shared__ union {
        typename Sort::TempStorage sorting;
        Spot sorted[THREADS * items];
    } shared;
    extent reached = {TILE + window.width - 1, TILE + window.height - 1}, size = extent_of(&from);
    int tile_row = first_tile_row + blockIdx.y;
    int left = blockIdx.x * TILE - window.width / 2, top = tile_row * TILE - window.height / 2;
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
    int column = blockIdx.x * TILE + x, row = tile_row * TILE + y;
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

bool gpu_median(const workspace *ws, const patch *from, extent window, const patch *to,
                struct error *err)
{
    int side = max_int(window.width, window.height);
    auto kernel = side <= 7    ? filter_tile<items_for(7)>
                  : side <= 23 ? filter_tile<items_for(23)>
                               : filter_tile<items_for(MEDIAN_MAX_SIDE)>;
    backend_lane *lane = ws->lane;
    int across = ceil_div(from->window.width, TILE), down = ceil_div(from->window.height, TILE);
    size_t row_work = size_t(across) * THREADS * THREADS * items_for(side);
    return lane_bands(lane, down, ceil_div(BAND_WORK, row_work), err, [&](int first, int count) {
        kernel<<<dim3(across, count), THREADS, 0, lane->stream>>>(*from, window, *to, first);
    });
}
