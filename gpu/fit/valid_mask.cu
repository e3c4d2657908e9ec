/* Finds which pixels of a frame have data. Only the parts of the mask that have changed are sent
 * to the host. */
#include "gpu/fit/grid_reduce.cuh"

#include "optics/base/random.h"

enum { DIFFERS, PIXELS, HASH, VALID_MASK_VALUES };

/* What a thread or a warp has seen of a row. */
struct RowStats {
    span extent;
    int pixels;
    double hash; /* a sum of whole numbers so small that it is exact for any frame */
};

__device__ inline RowStats join(RowStats a, RowStats b)
{
    return {{min(a.extent.first, b.extent.first), max(a.extent.last, b.extent.last)},
            a.pixels + b.pixels,
            a.hash + b.hash};
}

/* Where the kernel writes. The device's words equal the host's, both before and after it. */
struct ValidMask {
    unsigned *words, *host_words;
    span *host_extents;
    bool compare;
};

static __global__ void __launch_bounds__(ROW_THREADS)
    valid_mask_rows(frame heights, ValidMask mask, GridReduce reduce)
{
    __shared__ span extents[ROWS_PER_BLOCK];
    int row = warp_row(), row_words = 2 * bitmask_stride(heights.width);
    RowStats seen = {{heights.width, -1}, 0, 0};
    bool differs = false;
    for (int first = 0; row < heights.height && first < row_words; first += WARP) {
        int word = first + thread_in_warp(), at = row * row_words + word;
        unsigned before = word < row_words && mask.compare ? mask.words[at] : 0;
        float loaded[WARP];
        unsigned bits = valid_mask_words(heights, row, first, loaded);
        bool stale = __any_sync(WHOLE_WARP, !mask.compare || bits != before);
        if (stale && word < row_words)
            mask.words[at] = mask.host_words[at] = bits;
        differs |= stale;
        uint64_t state = uint64_t(at) << 32 | bits;
        if (bits)
            seen = join(seen, {{word * WARP + __ffs(bits) - 1, word * WARP + 31 - __clz(bits)},
                               __popc(bits),
                               double(unsigned(random_next(&state) >> 34))});
    }
    seen = warp_join(seen);
    if (thread_in_warp() == 0)
        extents[threadIdx.x / WARP] = seen.pixels ? seen.extent : span{0, -1};
    reduce.gather({double(differs), double(seen.pixels), seen.hash});
    int own = blockIdx.x * ROWS_PER_BLOCK + threadIdx.x;
    if (threadIdx.x < ROWS_PER_BLOCK && own < heights.height)
        mask.host_extents[own] = extents[threadIdx.x];
    __syncthreads();
    if (threadIdx.x == 0) /* the host must have the block's words before it has the result */
        __threadfence_system();
    reduce.deliver();
}

const bitmask *cuda_valid_mask(backend_lane *lane, bool *changed, struct error *err)
{
    bool same = false;
    if (!cuda_mask_holds(lane, &same, err))
        return nullptr;
    *changed = false;
    if (same)
        return &lane->valid;

    ValidMask mask = {reinterpret_cast<unsigned *>(+lane->valid_words),
                      reinterpret_cast<unsigned *>(lane->valid.words), lane->extents,
                      lane->valid_known};
    lane->valid_known = false;
    int blocks = row_blocks(lane->heights.height);
    GridReduce reduce;
    if (!reduce_open(lane, &lane->result, blocks, VALID_MASK_VALUES, 0, &reduce, err))
        return nullptr;
    valid_mask_rows<<<blocks, ROW_THREADS, 0, lane->stream>>>(lane->heights, mask, reduce);
    const double *values = reduce_wait(lane, &lane->result, err);
    if (!values)
        return nullptr;
    if ((*changed = values[DIFFERS] > 0))
        lane->valid.serial = next_serial();
    lane->digest = {size_t(values[PIXELS]), uint64_t(values[HASH]), lane->extents};
    lane->valid.digest = &lane->digest;
    lane->valid_known = true;
    return &lane->valid;
}

cudaError_t cuda_probe_kernels()
{
    cudaFuncAttributes attributes;
    return cudaFuncGetAttributes(&attributes, valid_mask_rows);
}
