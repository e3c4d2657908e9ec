/* One pass that makes a mask, or reads one, and tells the host its count, its hash and its outline.
 */
#pragma once

#include "gpu/fit/grid_reduce.cuh"

#include "optics/base/random.h"

/* What the pass hands back. The halves of the hash are sums of whole numbers so small that they are
 * exact for any frame. */
enum { MASK_DIFFERS, MASK_PIXELS, MASK_RUNS, MASK_HASH_LOW, MASK_HASH_HIGH, MASK_VALUES };

/* What a thread or a warp has seen of a row. */
struct RowStats {
    span extent;
    int pixels, runs;
    uint64_t hash_low, hash_high;
};

__device__ inline RowStats join(RowStats a, RowStats b)
{
    return {{min(a.extent.first, b.extent.first), max(a.extent.last, b.extent.last)},
            a.pixels + b.pixels,
            a.runs + b.runs,
            a.hash_low + b.hash_low,
            a.hash_high + b.hash_high};
}

/* Masks are taken here in words of 32 bits. */
struct Measuring {
    extent size;
    unsigned *words;        /* to be written, or null */
    const unsigned *before; /* to be compared, or null */
    span *host_extents;
};

/* A warp calls source(row, first) together. Thread i gets word first + i of the row, or 0. */
template <class Source>
__global__ void __launch_bounds__(ROW_THREADS)
    measure_rows(Measuring job, Source source, GridReduce reduce)
{
    __shared__ span extents[ROWS_PER_BLOCK];
    int row = warp_row(), row_words = 2 * bitmask_stride(job.size.width);
    RowStats seen = {{job.size.width, -1}, 0, 0, 0, 0};
    bool differs = false;
    unsigned carried = 0; /* the last word of the turn before */
    for (int first = 0; row < job.size.height && first < row_words; first += WARP) {
        int word = first + thread_in_warp(), at = row * row_words + word;
        unsigned before = job.before && word < row_words ? job.before[at] : 0,
                 bits = source(row, first);
        if (job.words && word < row_words)
            job.words[at] = bits;
        differs |= bits != before;
        unsigned left = __shfl_up_sync(WHOLE_WARP, bits, 1);
        left = thread_in_warp() == 0 ? carried : left;
        carried = __shfl_sync(WHOLE_WARP, bits, WARP - 1);
        uint64_t state = uint64_t(at) << 32 | bits, hash = random_next(&state);
        if (bits)
            seen = join(seen, {{word * WARP + __ffs(bits) - 1, word * WARP + 31 - __clz(bits)},
                               __popc(bits),
                               __popc(bits & ~(bits << 1 | left >> 31)),
                               unsigned(hash) >> 3,
                               hash >> 35});
    }
    seen = warp_join(seen);
    if (thread_in_warp() == 0)
        extents[threadIdx.x / WARP] = seen.pixels ? seen.extent : span{0, -1};
    reduce.gather({double(__any_sync(WHOLE_WARP, differs)), double(seen.pixels), double(seen.runs),
                   double(seen.hash_low), double(seen.hash_high)});
    int own = blockIdx.x * ROWS_PER_BLOCK + threadIdx.x;
    if (threadIdx.x < ROWS_PER_BLOCK && own < job.size.height)
        job.host_extents[own] = extents[threadIdx.x];
    __syncthreads();
    if (threadIdx.x == 0) /* the host must have what the block wrote before it has the result */
        __threadfence_system();
    reduce.deliver();
}

/* The source for a mask that has been written. */
struct StoredWords {
    bitmask bits;

    __device__ unsigned operator()(int row, int first) const
    {
        int word = first + thread_in_warp();
        return word < 2 * bits.stride
                   ? reinterpret_cast<const unsigned *>(bitmask_row(&bits, row))[word]
                   : 0;
    }
};

/* Waits for the pass, and fills in the mask. Null on failure. */
const double *measure_wait(backend_lane *lane, mask *mask, struct error *err);

/* Measures a mask from a source, and writes it unless that is its own words. Gives what the pass
 * hands back, or null. */
template <class Source>
const double *measure_from(backend_lane *lane, Source source, mask *mask, struct error *err,
                           const struct mask *before = nullptr)
{
    int blocks = row_blocks(mask->bits.height);
    GridReduce reduce;
    if (!lane->extents.reserve(mask->bits.height, err) ||
        !reduce_open(lane, &lane->result, blocks, MASK_VALUES, 0, &reduce, err))
        return nullptr;
    Measuring job = {mask_size(mask),
                     std::is_base_of_v<StoredWords, Source>
                         ? nullptr
                         : reinterpret_cast<unsigned *>(mask->bits.on_device),
                     before ? reinterpret_cast<const unsigned *>(before->bits.on_device) : nullptr,
                     lane->extents};
    measure_rows<<<blocks, ROW_THREADS, 0, lane->stream>>>(job, source, reduce);
    return measure_wait(lane, mask, err);
}

/* The bits of a mask that lies on the card, as a kernel takes them. */
inline bitmask device_bits(const mask *mask)
{
    bitmask bits = mask->bits;
    bits.words = bits.on_device;
    return bits;
}

/* The operations of mask_ops.h that the table finds in other files. */
bool gpu_mask_measure(backend_lane *lane, mask *mask, struct error *err);
bool gpu_choose_islands(backend_lane *lane, mask *from, islands_choice choice, mask *to,
                        island_count *count, struct error *err);
bool gpu_find_holes(backend_lane *lane, mask *from, size_t most_pixels, mask *to,
                    struct error *err);
