/* The table of operations on masks, and those in which a thread makes one word. */
#include "gpu/mask/measure.cuh"

static void free_words(mask *mask)
{
    cudaSetDevice(mask->lane->device);
    cudaFreeAsync(mask->bits.on_device, mask->lane->stream);
}

static mask *create(backend_lane *lane, extent size, struct error *err)
{
    mask *made =
        cuda_ok(cudaSetDevice(lane->device), err) ? mask_without_words(size, err) : nullptr;
    if (!made)
        return nullptr;
    made->lane = lane;
    made->free_on_device = free_words;
    if ((made->bits.on_device =
             static_cast<uint64_t *>(lane_allocate(lane, bitmask_bytes(&made->bits), err))))
        return made;
    mask_release(made);
    return nullptr;
}

static bool fetch(backend_lane *lane, const bitmask *bits, uint64_t *words, struct error *err)
{
    return lane_receive(lane, words, bits->on_device, bitmask_bytes(bits), err);
}

struct Rays {
    ray each[MOST_RAYS];
};

/* A block for each ray. The lengths come back as the maxima of a reduction. */
static __global__ void __launch_bounds__(ROW_THREADS)
    trace_rays(bitmask bits, const __grid_constant__ Rays rays, GridReduce reduce)
{
    __shared__ int length;
    ray own = rays.each[blockIdx.x];
    if (threadIdx.x == 0)
        length = own.length;
    __syncthreads();
    for (int step = threadIdx.x; step < own.length; step += ROW_THREADS)
        if (ray_meets(&own, step, &bits)) {
            atomicMin(&length, step);
            break;
        }
    __syncthreads();
    if (threadIdx.x < gridDim.x)
        reduce.partial()[threadIdx.x] = threadIdx.x == blockIdx.x ? length : 0;
    reduce.deliver();
}

static bool trace(backend_lane *lane, const bitmask *given, ray *rays, int count, struct error *err)
{
    bitmask bits;
    GridReduce reduce;
    Rays sent = {};
    std::copy_n(rays, count, sent.each);
    if (!lane_mask(lane, given, &bits, err) ||
        !reduce_open(lane, &lane->result, count, count, count, &reduce, err))
        return false;
    trace_rays<<<count, ROW_THREADS, 0, lane->stream>>>(bits, sent, reduce);
    const double *lengths = reduce_wait(lane, &lane->result, err);
    for (int i = 0; lengths && i < count; i++)
        rays[i].length = int(lengths[i]);
    return lengths;
}

template <class Make>
__global__ void __launch_bounds__(ROW_THREADS) make_words(bitmask to, Make make)
{
    int at = blockIdx.x * ROW_THREADS + threadIdx.x, row = at / to.stride, word = at % to.stride;
    if (row < to.height)
        to.words[at] = make(row, word) & span_word({0, to.width - 1}, word);
}

/* Queues the writing of make(row, word) to each word, less any bits beyond the width. */
template <class Make> void for_words(backend_lane *lane, bitmask to, Make make)
{
    make_words<<<ceil_div(size_t(to.stride) * to.height, ROW_THREADS), ROW_THREADS, 0,
                 lane->stream>>>(to, make);
}

bool gpu_mask_combine(backend_lane *lane, const bitmask *first, combination how,
                      const bitmask *second, mask *to, struct error *err)
{
    bitmask a, b;
    if (!lane_mask(lane, first, &a, err) || !lane_mask(lane, second, &b, err))
        return false;
    for_words(lane, device_bits(to), [=] __device__(int row, int word) {
        return words_combined(bitmask_row(&a, row)[word], how, bitmask_row(&b, row)[word]);
    });
    return true;
}

bool gpu_mask_move(backend_lane *lane, const bitmask *given, shift by, mask *to, struct error *err)
{
    bitmask from;
    if (!lane_mask(lane, given, &from, err))
        return false;
    for_words(lane, device_bits(to), [=] __device__(int row, int word) {
        return bitmask_word_from(&from, row - by.rows, 64 * word - by.columns);
    });
    return true;
}

bool gpu_mask_keep(backend_lane *lane, const bitmask *given, const region *within, mask *to,
                   struct error *err)
{
    bitmask from = {};
    if (given && !lane_mask(lane, given, &from, err))
        return false;
    region kept = *within;
    int width = to->bits.width;
    for_words(lane, device_bits(to), [=] __device__(int row, int word) {
        return (from.words ? bitmask_row(&from, row)[word] : UINT64_MAX) &
               span_word(region_span(&kept, row, width), word) &
               ~span_word(region_hole(&kept, row, width), word);
    });
    return true;
}

/* Calls step(i, from, to) for each i, from the given mask to the last, by way of a spare one. */
template <class Step>
static bool in_steps(backend_lane *lane, const bitmask *given, int count, mask *last,
                     struct error *err, Step step)
{
    bitmask from, turns[] = {device_bits(last), device_bits(last)};
    Scratch<uint64_t> spare(lane);
    if (!lane_mask(lane, given, &from, err) ||
        (count > 1 && !spare.take(bitmask_bytes(given) / sizeof(uint64_t), err)))
        return false;
    turns[1].words = spare;
    for (int i = 0; i < count; i++) {
        bitmask to = turns[(count - 1 - i) % 2];
        step(i, from, to);
        from = to;
    }
    return true;
}

/* A thread holds its word with half a word to each side, and each pass spoils one pixel at each
 * end. */
constexpr int PASSES_AT_ONCE = 32;

/* A row that is i rows away joins in at pass i, and so spreads as far as the passes that are left.
 */
void spread_diamond(backend_lane *lane, bitmask from, int passes, bool grow, bitmask to)
{
    for_words(lane, to, [=] __device__(int row, int word) {
        using Wide = unsigned __int128;
        auto around = [&](int at) {
            return Wide(bitmask_word_from(&from, at, 64 * word + PASSES_AT_ONCE)) << 64 |
                   bitmask_word_from(&from, at, 64 * word - PASSES_AT_ONCE);
        };
        Wide bits = around(row);
#pragma unroll 4
        for (int i = 1; i <= passes; i++) {
            Wide above = around(row - i), below = around(row + i);
            bits = grow ? bits | bits << 1 | bits >> 1 | above | below
                        : bits & bits << 1 & bits >> 1 & above & below;
        }
        return uint64_t(bits >> PASSES_AT_ONCE);
    });
}

static bool by_neighbours(backend_lane *lane, const bitmask *given, int passes, bool grow, mask *to,
                          struct error *err)
{
    return in_steps(lane, given, ceil_div(passes, PASSES_AT_ONCE), to, err,
                    [&](int i, bitmask from, bitmask next) {
                        spread_diamond(lane, from,
                                       min_int(passes - i * PASSES_AT_ONCE, PASSES_AT_ONCE), grow,
                                       next);
                    });
}

/* Joins each pixel with those that lie 0, `apart`, twice that and so on in one direction, and last
 * `reach`. */
struct Stretch {
    shift direction;
    int apart, reach;
};

void join_stretch(backend_lane *lane, bitmask from, Stretch stretch, bool grow, bitmask to)
{
    int count = ceil_div(stretch.reach, stretch.apart);
    for_words(lane, to, [=] __device__(int row, int word) {
        uint64_t bits = bitmask_row(&from, row)[word];
#pragma unroll 4
        for (int i = 1; i <= count; i++) {
            int away = min(i * stretch.apart, stretch.reach);
            bits = words_combined(bits, grow ? IN_EITHER : IN_BOTH,
                                  bitmask_word_from(&from, row + away * stretch.direction.rows,
                                                    64 * word + away * stretch.direction.columns));
        }
        return bits;
    });
}

/* Each of the four directions by itself. At each step, a pixel comes to stand for 24 times as many.
 */
static bool by_boxes(backend_lane *lane, const bitmask *given, extent box, bool grow, mask *to,
                     struct error *err)
{
    constexpr int TIMES = 24, MOST_STEPS = 4;
    int way = grow ? -1 : 1, count = 0;
    const Stretch sides[] = {{{way, 0}, 0, box.width / 2},
                             {{-way, 0}, 0, (box.width - 1) / 2},
                             {{0, way}, 0, box.height / 2},
                             {{0, -way}, 0, (box.height - 1) / 2}};
    Stretch steps[MOST_STEPS * COUNT_OF(sides)] = {
        {{0, 0}, 1, 0}}; /* a box of one pixel is a copy */
    for (const Stretch &side : sides)
        for (int done = 1; done <= side.reach; done *= TIMES)
            steps[count++] = {side.direction, done, min_int(done * TIMES, side.reach + 1) - done};
    return in_steps(
        lane, given, max_int(count, 1), to, err,
        [&](int i, bitmask from, bitmask next) { join_stretch(lane, from, steps[i], grow, next); });
}

const mask_ops gpu_mask_ops = {
    create,        fetch,         gpu_mask_measure, trace,    gpu_mask_combine,
    gpu_mask_move, gpu_mask_keep, by_neighbours,    by_boxes, gpu_choose_islands,
    gpu_find_holes};
