/* Rebuilds surfaces from basis images, takes the residuals' stats, and projects the residuals on
 * the images again, all in one read of them. A block takes a tile at a time. Each of its warps
 * takes every eighth image, and holds the first few in registers from the rebuilding to the
 * projection. */
#include "gpu/dense/images.cuh"

constexpr int RESIDUALS = BACKEND_POLYNOMIALS;

/* How many images each warp holds in registers. In Halves, a block then holds all of 40 images. */
template <class Stored> constexpr int HELD = sizeof(Stored) == sizeof(Halves) ? 5 : 3;

/* One thread's eight values of a line of a tile, in loads of 16 bytes. */
template <class T> struct ThreadValues {
    static constexpr int LOADS = WAYS * sizeof(T) / sizeof(uint4);
    T values[WAYS];

    __device__ void load(const T *line)
    {
        uint4 words[LOADS];
#pragma unroll
        for (int i = 0; i < LOADS; i++)
            words[i] = reinterpret_cast<const uint4 *>(line)[i * WARP + thread_in_warp()];
        memcpy(values, words, sizeof words);
    }

    __device__ void store(T *line) const
    {
        uint4 words[LOADS];
        memcpy(words, values, sizeof words);
#pragma unroll
        for (int i = 0; i < LOADS; i++)
            reinterpret_cast<uint4 *>(line)[i * WARP + thread_in_warp()] = words[i];
    }
};

/* Calls visit(image, values) for each of this warp's images. */
template <class Stored, class Visit>
static __device__ void each_image(Tiles<Stored> tiles, int tile,
                                  const ThreadValues<Stored> (&held)[HELD<Stored>], Visit visit)
{
    int image = threadIdx.x / WARP;
#pragma unroll
    for (int i = 0; i < HELD<Stored>; i++, image += TILE_STRIPS)
        if (image < tiles.images)
            visit(image, held[i]);
#pragma unroll 2
    for (; image < tiles.images; image += TILE_STRIPS) {
        ThreadValues<Stored> values;
        values.load(tiles.line(tile, image));
        visit(image, values);
    }
}

/* This thread's pixel of the strip, or NaN beyond the frame. It is loaded whatever the mask
 * says, so that it need not wait for the mask. */
static __device__ float my_pixel(const frame &heights, strip strip)
{
    int column = strip.column + thread_in_warp();
    return strip.row != NO_ROW && column < heights.width
               ? __ldg(frame_row(&heights, strip.row) + column)
               : NAN;
}

/* Prefetches a tile into L2 while the block works on the one before. Large tiles are skipped, as
 * it slows them down. */
template <class Stored> static __device__ void prefetch_tile(Tiles<Stored> tiles, int tile)
{
    constexpr int SECTOR = 32 / sizeof(Stored);
    bool small = sizeof(Stored) == sizeof(Halves) && tiles.images <= HELD<Stored> * TILE_STRIPS;
    int values = small && tiles.has(tile) ? tiles.images * TILE_PIXELS : 0;
    for (int i = threadIdx.x * SECTOR; i < values; i += TILE_PIXELS * SECTOR)
        asm volatile("prefetch.global.L2 [%0];" ::"l"(tiles.line(tile, 0) + i));
}

/* Adds to sums[residual][image][block], and writes warp_stats[residual][block][warp]. */
template <class Stored>
static __global__ void __launch_bounds__(TILE_PIXELS, 2)
    residuals_tiles(Tiles<Stored> tiles, DeviceArgs device_args, const double *__restrict__ coeffs,
                    double *sums, stats *warp_stats, bool backward)
{
    using Real = decltype(value_of(Stored{}));
    __shared__ alignas(uint4) Real parts[RESIDUALS][TILE_STRIPS][TILE_PIXELS];
    __shared__ alignas(uint4) Real lefts[RESIDUALS][TILE_PIXELS];
    int warp = threadIdx.x / WARP;
    RunningStats<double> running[RESIDUALS];
    int first = backward ? tiles.count - 1 - blockIdx.x : blockIdx.x,
        step = backward ? -int(gridDim.x) : int(gridDim.x);
    strip next = tiles.my_strip(first);
    for (int tile = first; tiles.has(tile); tile += step) {
        ThreadValues<Stored> held[HELD<Stored>];
#pragma unroll
        for (int i = 0; i < HELD<Stored>; i++)
            if (warp + i * TILE_STRIPS < tiles.images)
                held[i].load(tiles.line(tile, warp + i * TILE_STRIPS));
        float pixel = my_pixel(device_args.heights, next);
        unsigned bits = strip_bits(&device_args.mask, next);
        next = tiles.my_strip(tiles.has(tile + step) ? tile + step : tile);
        prefetch_tile(tiles, tile + step);

        ThreadValues<Real> mine[RESIDUALS] = {};
        each_image(tiles, tile, held, [&](int image, const ThreadValues<Stored> &values) {
#pragma unroll
            for (int which = 0; which < RESIDUALS; which++) {
                Real coeff = Real(coeffs[which * tiles.images + image]);
#pragma unroll
                for (int way = 0; way < WAYS; way++)
                    mine[which].values[way] =
                        fma(coeff, value_of(values.values[way]), mine[which].values[way]);
            }
        });
#pragma unroll
        for (int which = 0; which < RESIDUALS; which++)
            mine[which].store(parts[which][warp]);
        __syncthreads();

#pragma unroll
        for (int which = 0; which < RESIDUALS; which++) {
            Real left = Real(pixel) - device_args.pivot;
#pragma unroll
            for (int i = 0; i < TILE_STRIPS; i++)
                left -= parts[which][i][threadIdx.x];
            left = lefts[which][threadIdx.x] = bits >> thread_in_warp() & 1 ? left : 0;
            running[which].widen(left);
            running[which].squares += double(left) * left;
        }
        __syncthreads();

#pragma unroll
        for (int which = 0; which < RESIDUALS; which++)
            mine[which].load(lefts[which]);
        each_image(tiles, tile, held, [&](int image, const ThreadValues<Stored> &values) {
#pragma unroll
            for (int which = 0; which < RESIDUALS; which++) {
                Real sum = 0;
#pragma unroll
                for (int way = 0; way < WAYS; way++)
                    sum = fma(value_of(values.values[way]), mine[which].values[way], sum);
                sum = warp_join(sum);
                /* One thread alone adds here, so the order is fixed. An atomic needs no wait. */
                if (thread_in_warp() == 0)
                    atomicAdd(&sums[(which * tiles.images + image) * gridDim.x + blockIdx.x],
                              double(sum));
            }
        });
    }
#pragma unroll
    for (int which = 0; which < RESIDUALS; which++) {
        stats whole = running[which].of_warp();
        if (thread_in_warp() == 0)
            warp_stats[(which * gridDim.x + blockIdx.x) * TILE_STRIPS + warp] = whole;
    }
}

/* For each residual, one block adds up each image's sums, and one more joins the stats. */
static __global__ void __launch_bounds__(JOIN_THREADS)
    join_blocks(int blocks, const double *sums, const stats *warp_stats, residual *residuals)
{
    int images = gridDim.x - 1, image = blockIdx.x, which = blockIdx.y;
    if (image < images)
        join_rows(
            blocks, [&](int i) { return sums[(which * images + image) * blocks + i]; },
            &residuals[which].sums[image]);
    else
        join_rows(
            blocks * TILE_STRIPS,
            [&](int i) { return warp_stats[which * blocks * TILE_STRIPS + i]; },
            &residuals[which].stats);
}

template <class Stored>
static bool find_residuals(backend_lane *lane, Tiles<Stored> tiles, const DeviceArgs &device_args,
                           residual *residuals, int count, struct error *err)
{
    int size = tiles.images,
        blocks = min_int(blocks_at_once(lane, residuals_tiles<Stored>, TILE_PIXELS), tiles.count);
    double packed[RESIDUALS * TERM_LIST_MAX];
    for (int i = 0; i < RESIDUALS * size; i++)
        packed[i] = i / size < count ? residuals[i / size].coeffs[i % size] : 0;
    Scratch<double> coeffs(lane), sums(lane);
    Scratch<stats> warp_stats(lane);
    residual *found = lane_host_scratch<residual>(lane, count, err);
    if (!found || !coeffs.send(packed, RESIDUALS * size, err) ||
        !sums.take_zeros(RESIDUALS * size * blocks, err) ||
        !warp_stats.take(RESIDUALS * blocks * TILE_STRIPS, err))
        return false;
    /* The rebuilding starts where the projection ended, with tiles that are still in the cache. */
    residuals_tiles<<<blocks, TILE_PIXELS, 0, lane->stream>>>(tiles, device_args, coeffs, sums,
                                                              warp_stats, count > 1);
    join_blocks<<<dim3(size + 1, count), JOIN_THREADS, 0, lane->stream>>>(blocks, sums, warp_stats,
                                                                          found);
    if (!stream_wait(lane->stream, err))
        return false;
    for (int i = 0; i < count; i++) {
        residuals[i].stats = found[i].stats;
        memcpy(residuals[i].sums, found[i].sums, size * sizeof(double));
    }
    return true;
}

bool cuda_images_residuals(const workspace *ws, const basis_images *images, const pass_args *args,
                           residual *residuals, int count, struct error *err)
{
    DeviceArgs device_args;
    return lane_device_args(ws->lane, args, &device_args, err) && images->visit([&](auto tiles) {
        return find_residuals(ws->lane, tiles, device_args, residuals, count, err);
    });
}

template <class Stored>
static __global__ void __launch_bounds__(TILE_PIXELS)
    render_tiles(Tiles<Stored> tiles, DeviceArgs device_args, double weight,
                 const double *__restrict__ coeffs, float *map)
{
    strip strip = tiles.my_strip(blockIdx.x);
    if (!(strip_bits(&device_args.mask, strip) >> thread_in_warp() & 1))
        return;
    double value = weight * (double(my_pixel(device_args.heights, strip)) - device_args.pivot);
    for (int image = 0; image < tiles.images; image++)
        value -= coeffs[image] * value_of(tiles.line(blockIdx.x, image)[threadIdx.x]);
    map[size_t(strip.row) * device_args.mask.width + strip.column + thread_in_warp()] =
        float(value);
}

bool cuda_images_render(const workspace *ws, const basis_images *images, const pass_args *args,
                        double weight, const double *coeffs, float *map, struct error *err)
{
    backend_lane *lane = ws->lane;
    DeviceArgs device_args;
    Scratch<double> sent(lane);
    return lane_device_args(lane, args, &device_args, err) &&
           sent.send(coeffs, images->shape.count, err) &&
           lane_draw(lane, map, err, [&](float *drawn) {
               images->visit([&](auto tiles) {
                   render_tiles<<<tiles.count, TILE_PIXELS, 0, lane->stream>>>(tiles, device_args,
                                                                               weight, sent, drawn);
                   return true;
               });
           });
}
