/* The kernels of optics/backend/cgls.h. A block takes one tile of one image; thread i of each
 * warp has column i, and a few rows in flight. They would be bound by instructions, not memory, if
 * each thread worked out where its reads fall, so that is tabled once for each tile and flat
 * view. */
#pragma once

#include "gpu/fit/rows.cuh"
#include "optics/backend/cgls_tiles.h"

constexpr int TILE_WARPS = 4;
constexpr int LEAST_BLOCKS = 8; /* on a multiprocessor, which holds each thread to 64 registers */
constexpr int TILE = CGLS_TILE, TILE_ROWS = TILE / TILE_WARPS, TILE_THREADS = TILE * TILE_WARPS;
static_assert(TILE == WARP, "a warp spans a tile");

/* A tile's views are those of the maps and then those of the flats, each in order. */
struct Views {
    tile_view *all;
    short first_of_flat[SET_MAX_FLATS + 1];
    bool fit; /* every view's piece fits in shared memory */
};

/* Fills in the views: a block for each tile, and a thread for each flat view. */
static __global__ void table_views(cgls cgls, Views views)
{
    int index = threadIdx.x, flat = cgls.flat_views[index].flat, place = views.first_of_flat[flat];
    for (int i = 0; i < index; i++)
        place += cgls.flat_views[i].flat == flat;
    tile_view *own = views.all + size_t(blockIdx.y * gridDim.x + blockIdx.x) * 2 * blockDim.x;
    own[index] = tile_view_of(&cgls, STEP_MAPS, index, blockIdx.x * TILE, blockIdx.y * TILE);
    own[blockDim.x + place] =
        tile_view_of(&cgls, STEP_FLATS, index, blockIdx.x * TILE, blockIdx.y * TILE);
}

/* Neighbouring threads would read a turned image from as many cache lines. */
__device__ inline image copy_piece(image source, const tile_view &view)
{
    constexpr int ROW_QUADS = PIECE_WIDTH / QUAD, QUADS = ROW_QUADS * PIECE_HEIGHT;
    __shared__ float4 memory[QUADS];
    int thread = threadIdx.y * TILE + threadIdx.x;
    __syncthreads();
#pragma unroll
    for (int first = 0; first < QUADS; first += TILE_THREADS) {
        int i = first + thread, quad = i % ROW_QUADS, y = i / ROW_QUADS;
        int column = view.start + QUAD * quad, row = view.top + y;
        bool wanted = quad < view.quads && y < view.rows;
        float4 four = {};
        if (wanted && extent_holds(source.extent, column, row))
            four = __ldg(reinterpret_cast<const float4 *>(source.pixels +
                                                          row * source.extent.width + column));
        if (wanted)
            memory[i] = {zero_if_nan(four.x), zero_if_nan(four.y), zero_if_nan(four.z),
                         zero_if_nan(four.w)};
    }
    __syncthreads();
    return {&memory->x, {PIECE_WIDTH, PIECE_HEIGHT}, true, view.start, view.top};
}

/* Adds to the sums of this thread's pixels, from (column, row) down. */
template <cgls_step step, bool fit>
__device__ __forceinline__ void add_view(const cgls &cgls, const tile_view &view, int column,
                                         int row, float (&sums)[TILE_ROWS])
{
    image source = image_of(cgls_map(&cgls, view.image), cgls.extent);
    if (view.direct) {
        const float *at = source.pixels + (view.start + column % TILE * view.steps.across +
                                           row % TILE * view.steps.down);
#pragma unroll
        for (int k = 0; k < TILE_ROWS; k++) {
            float value = __ldg(at + k * view.steps.down);
            sums[k] += step == STEP_MAPS ? value : zero_if_nan(value);
        }
        return;
    }
    warp warp = cgls.flat_views[view.flat_view].warp;
    auto add = [&] {
#pragma unroll
        for (int k = 0; k < TILE_ROWS; k++)
            sums[k] += cgls_sample(step, &warp, source, column, row + k);
    };
    if (!fit)
        return add();
    /* Taps that a warp does not need have no weight. A fixed number compiles only one way. */
    source = copy_piece(source, view);
    warp.whole = false;
    if (step == STEP_FLATS && warp.taps.width <= 2 && warp.taps.height <= 2)
        warp.taps = {2, 2}, add();
    else
        warp.taps = {3, 3}, add();
}

template <cgls_step step, bool fit>
__device__ __forceinline__ float step_tile(const cgls &cgls, const Views &views,
                                           const cgls_state *state)
{
    int which = blockIdx.x, flat_views = 2 * cgls.maps, width = cgls.extent.width;
    int column = blockIdx.y * TILE + threadIdx.x, row = blockIdx.z * TILE + threadIdx.y * TILE_ROWS;
    const tile_view *own = views.all + size_t(blockIdx.z * gridDim.y + blockIdx.y) * 2 * flat_views;
    int first = step == STEP_MAPS ? 2 * which : flat_views + views.first_of_flat[which],
        end = step == STEP_MAPS ? first + 2 : flat_views + views.first_of_flat[which + 1];
    size_t size = cgls_size(&cgls);
    float *at = cgls_target(&cgls, step, which) + (row * width + column);
    float sums[TILE_ROWS] = {}, squares = 0;
    cgls_pixel old[TILE_ROWS];
    auto fetch = [&] {
#pragma unroll
        for (int k = 0; k < TILE_ROWS; k++)
            old[k] = cgls_fetch(step, at + k * width, size);
    };
    if (step == STEP_MAPS) /* early where there are registers to spare */
        fetch();
#pragma unroll 1
    for (int i = first; step != STEP_END && i < end; i++)
        add_view<step, fit>(cgls, tile_view(own[i]), column, row, sums);
    if (step != STEP_MAPS)
        fetch();
    const cgls_state now = *state;
#pragma unroll
    for (int k = 0; k < TILE_ROWS; k++) {
        float value = cgls_update(step, &now, old[k], sums[k], at + k * width, size);
        squares += value * value;
    }
    return squares;
}

/* All the images of one tile are neighbours in the grid, so that they share the cache. */
template <cgls_step step, bool fit>
static __global__ void __launch_bounds__(TILE_THREADS, LEAST_BLOCKS)
    step_tiles(cgls cgls, const __grid_constant__ Views views, const cgls_state *state,
               float *tile_squares)
{
    __shared__ float warps[TILE_WARPS];
    bool wanted = cgls_has_tile(&cgls, blockIdx.y * TILE, blockIdx.z * TILE);
    float sum = warp_join(wanted ? step_tile<step, fit>(cgls, views, state) : 0.0f);
    if (threadIdx.x == 0)
        warps[threadIdx.y] = sum;
    __syncthreads();
    if (threadIdx.x == 0 && threadIdx.y == 0) {
        for (int i = 1; i < TILE_WARPS; i++)
            sum += warps[i];
        tile_squares[(blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x] = sum;
    }
}

/* The state stays on the device, so that the host need not wait between steps. */
static __global__ void __launch_bounds__(JOIN_THREADS)
    join_tiles(const float *tile_squares, int count, cgls_step step, cgls_state *state)
{
    __shared__ double squares;
    join_rows(count, [&](int tile) { return double(tile_squares[tile]); }, &squares);
    if (threadIdx.x == 0)
        cgls_advance(state, step, squares);
}
