/*
 * Rebuilds surfaces from basis images, reduces what they leave, and projects that on the images
 * again, all in one read of them. A block takes a tile at a time. Each of its warps takes every
 * eighth image, and holds the first few in registers from the rebuilding to the projection.
 */
#include "gpu/dense/images.cuh"

constexpr int TRIALS = BACKEND_POLYNOMIALS;

/* By each warp, as far as its registers go: in halves, all of 40 images. */
template <class Stored> constexpr int HELD = sizeof(Stored) == sizeof(Halves) ? 5 : 3;

/* One thread's eight values of a line of a tile, in loads of 16 bytes. */
template <class T> struct Share {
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

/* Calls visit(image, share) for each of this warp's images. */
template <class Stored, class Visit>
static __device__ void each_image(Tiles<Stored> tiles, int tile,
                                  const Share<Stored> (&held)[HELD<Stored>], Visit visit)
{
    int image = threadIdx.x / WARP;
#pragma unroll
    for (int i = 0; i < HELD<Stored>; i++, image += TILE_STRIPS)
        if (image < tiles.images)
            visit(image, held[i]);
#pragma unroll 2
    for (; image < tiles.images; image += TILE_STRIPS) {
        Share<Stored> share;
        share.load(tiles.line(tile, image));
        visit(image, share);
    }
}

/* NaN beyond the frame. It need not wait for the mask. */
static __device__ float my_pixel(const frame &heights, strip strip)
{
    int column = strip.column + thread_in_warp();
    return strip.row != NO_ROW && column < heights.width
               ? __ldg(frame_row(&heights, strip.row) + column)
               : NAN;
}

/* Keeps the memory busy while the block works on the tile before. Larger tiles lose by it. */
template <class Stored> static __device__ void fetch_ahead(Tiles<Stored> tiles, int tile)
{
    constexpr int SECTOR = 32 / sizeof(Stored);
    bool small = sizeof(Stored) == sizeof(Halves) && tiles.images <= HELD<Stored> * TILE_STRIPS;
    int values = small && tiles.has(tile) ? tiles.images * TILE_PIXELS : 0;
    for (int i = threadIdx.x * SECTOR; i < values; i += TILE_PIXELS * SECTOR)
        asm volatile("prefetch.global.L2 [%0];" ::"l"(tiles.line(tile, 0) + i));
}

/* Adds to sums[trial][image][block], and writes spreads[trial][block][warp]. */
template <class Stored>
static __global__ void __launch_bounds__(TILE_PIXELS, 2)
    attempt_tiles(Tiles<Stored> tiles, Scene scene, const double *__restrict__ amounts,
                  double *sums, spread *spreads, bool backward)
{
    using Real = decltype(value_of(Stored{}));
    __shared__ alignas(uint4) Real parts[TRIALS][TILE_STRIPS][TILE_PIXELS];
    __shared__ alignas(uint4) Real lefts[TRIALS][TILE_PIXELS];
    int warp = threadIdx.x / WARP;
    Tally<double> tallies[TRIALS];
    int first = backward ? tiles.count - 1 - blockIdx.x : blockIdx.x,
        step = backward ? -int(gridDim.x) : int(gridDim.x);
    strip next = tiles.my_strip(first);
    for (int tile = first; tiles.has(tile); tile += step) {
        Share<Stored> held[HELD<Stored>];
#pragma unroll
        for (int i = 0; i < HELD<Stored>; i++)
            if (warp + i * TILE_STRIPS < tiles.images)
                held[i].load(tiles.line(tile, warp + i * TILE_STRIPS));
        float pixel = my_pixel(scene.heights, next);
        unsigned bits = strip_bits(&scene.mask, next);
        next = tiles.my_strip(tiles.has(tile + step) ? tile + step : tile);
        fetch_ahead(tiles, tile + step);

        Share<Real> mine[TRIALS] = {};
        each_image(tiles, tile, held, [&](int image, const Share<Stored> &share) {
#pragma unroll
            for (int trial = 0; trial < TRIALS; trial++) {
                Real amount = Real(amounts[trial * tiles.images + image]);
#pragma unroll
                for (int way = 0; way < WAYS; way++)
                    mine[trial].values[way] =
                        fma(amount, value_of(share.values[way]), mine[trial].values[way]);
            }
        });
#pragma unroll
        for (int trial = 0; trial < TRIALS; trial++)
            mine[trial].store(parts[trial][warp]);
        __syncthreads();

#pragma unroll
        for (int trial = 0; trial < TRIALS; trial++) {
            Real left = Real(pixel) - scene.pivot;
#pragma unroll
            for (int i = 0; i < TILE_STRIPS; i++)
                left -= parts[trial][i][threadIdx.x];
            left = lefts[trial][threadIdx.x] = bits >> thread_in_warp() & 1 ? left : 0;
            tallies[trial].stretch(left);
            tallies[trial].squares += double(left) * left;
        }
        __syncthreads();

#pragma unroll
        for (int trial = 0; trial < TRIALS; trial++)
            mine[trial].load(lefts[trial]);
        each_image(tiles, tile, held, [&](int image, const Share<Stored> &share) {
#pragma unroll
            for (int trial = 0; trial < TRIALS; trial++) {
                Real sum = 0;
#pragma unroll
                for (int way = 0; way < WAYS; way++)
                    sum = fma(value_of(share.values[way]), mine[trial].values[way], sum);
                sum = warp_join(sum);
                /* One thread alone adds here, so the order is fixed. An atomic needs no wait. */
                if (thread_in_warp() == 0)
                    atomicAdd(&sums[(trial * tiles.images + image) * gridDim.x + blockIdx.x],
                              double(sum));
            }
        });
    }
#pragma unroll
    for (int trial = 0; trial < TRIALS; trial++)
        tallies[trial].store_for_warp(
            &spreads[(trial * gridDim.x + blockIdx.x) * TILE_STRIPS + warp]);
}

/* For each trial, one block for each image, and one more for the spread. */
static __global__ void __launch_bounds__(JOIN_THREADS)
    join_blocks(int blocks, const double *sums, const spread *spreads, trial *trials)
{
    int images = gridDim.x - 1, image = blockIdx.x, which = blockIdx.y;
    if (image < images)
        join_rows(
            blocks, [&](int i) { return sums[(which * images + image) * blocks + i]; },
            &trials[which].sums[image]);
    else
        join_rows(
            blocks * TILE_STRIPS, [&](int i) { return spreads[which * blocks * TILE_STRIPS + i]; },
            &trials[which].spread);
}

template <class Stored>
static bool attempt(backend_lane *lane, Tiles<Stored> tiles, const Scene &scene, trial *trials,
                    int count, struct error *err)
{
    int size = tiles.images,
        blocks = min_int(blocks_at_once(lane, attempt_tiles<Stored>, TILE_PIXELS), tiles.count);
    double packed[TRIALS * TERM_LIST_MAX];
    for (int i = 0; i < TRIALS * size; i++)
        packed[i] = i / size < count ? trials[i / size].amounts[i % size] : 0;
    Scratch<double> amounts(lane), sums(lane);
    Scratch<spread> spreads(lane);
    trial *found = lane_notes<trial>(lane, count, err);
    if (!found || !amounts.send(packed, TRIALS * size, err) ||
        !sums.take_zeros(TRIALS * size * blocks, err) ||
        !spreads.take(TRIALS * blocks * TILE_STRIPS, err))
        return false;
    /* The rebuilding starts where the projection ended, with tiles that are still in the cache. */
    attempt_tiles<<<blocks, TILE_PIXELS, 0, lane->stream>>>(tiles, scene, amounts, sums, spreads,
                                                            count > 1);
    join_blocks<<<dim3(size + 1, count), JOIN_THREADS, 0, lane->stream>>>(blocks, sums, spreads,
                                                                          found);
    if (!stream_wait(lane->stream, err))
        return false;
    for (int i = 0; i < count; i++) {
        trials[i].spread = found[i].spread;
        memcpy(trials[i].sums, found[i].sums, size * sizeof(double));
    }
    return true;
}

bool cuda_images_attempt(const engine *engine, const images *images, const sweep *sweep,
                         trial *trials, int count, struct error *err)
{
    Scene scene;
    return lane_scene(engine->lane, sweep, &scene, err) && images->visit([&](auto tiles) {
        return attempt(engine->lane, tiles, scene, trials, count, err);
    });
}

template <class Stored>
static __global__ void __launch_bounds__(TILE_PIXELS)
    render_tiles(Tiles<Stored> tiles, Scene scene, double weight,
                 const double *__restrict__ amounts, float *map)
{
    strip strip = tiles.my_strip(blockIdx.x);
    if (!(strip_bits(&scene.mask, strip) >> thread_in_warp() & 1))
        return;
    double value = weight * (double(my_pixel(scene.heights, strip)) - scene.pivot);
    for (int image = 0; image < tiles.images; image++)
        value -= amounts[image] * value_of(tiles.line(blockIdx.x, image)[threadIdx.x]);
    map[size_t(strip.row) * scene.mask.width + strip.column + thread_in_warp()] = float(value);
}

bool cuda_images_render(const engine *engine, const images *images, const sweep *sweep,
                        double weight, const double *amounts, float *map, struct error *err)
{
    backend_lane *lane = engine->lane;
    Scene scene;
    Scratch<double> sent(lane);
    return lane_scene(lane, sweep, &scene, err) && sent.send(amounts, images->shape.count, err) &&
           lane_draw(lane, map, err, [&](float *drawn) {
               images->visit([&](auto tiles) {
                   render_tiles<<<tiles.count, TILE_PIXELS, 0, lane->stream>>>(tiles, scene, weight,
                                                                               sent, drawn);
                   return true;
               });
           });
}
