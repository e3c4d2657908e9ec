/* The RMS about its own plane of a moving window. The plane needs ten sums over it. Threads
 * slide down each column, and a block then scans each row for what enters the window less what
 * leaves it. So a window costs the same at any size, and only a band of the summed-area table is
 * ever held. */
#include "gpu/image/images.cuh"

#include <cub/block/block_scan.cuh>

constexpr int BAND = 512, SLIDERS = 16, SCAN_THREADS = 256;

struct Search {
    patch from;
    extent window;
    bitmask centres, kept; /* the second may have no words */
    float *map;            /* or null */
    double *columns;       /* [row of the band][sum][column] */

    __device__ double *sums_at(int row, int column) const
    {
        return columns + size_t(row) * COLUMN_SUMS * from.window.width + column;
    }
};

/*
 * For the windows whose tops are `count` rows from `top`, going on from the band before. Each warp
 * takes a stretch of rows twice: to tell the later warps what it adds, and then to store.
 */
static __global__ void __launch_bounds__(WARP *SLIDERS) slide_down(Search job, int top, int count)
{
    __shared__ double added[SLIDERS + 1][COLUMN_SUMS][WARP];
    int width = job.from.window.width, tall = job.window.height, warp = threadIdx.y,
        column = min(blockIdx.x * WARP + threadIdx.x, width - 1);
    bool stores = blockIdx.x * WARP + threadIdx.x < width;
    int start = top > 0 ? top : 1 - tall, stretch = (top + count - start + SLIDERS - 1) / SLIDERS,
        first = start + warp * stretch, end = min(first + stretch, top + count);
    double sums[COLUMN_SUMS] = {}, middle = job.from.window.height / 2;
    auto slide_to = [&](int row) {
        const float *pixel = job.from.pixels + column;
        column_add(sums, 1, __ldg(pixel + (row + tall - 1) * width), row + tall - 1 - middle, 1);
        column_add(sums, 1, row > 0 ? __ldg(pixel + (row - 1) * width) : NAN, row - 1 - middle, -1);
    };
#pragma unroll 4
    for (int row = first; row < end; row++)
        slide_to(row);
    for (int k = 0; k < COLUMN_SUMS; k++) {
        added[warp + 1][k][threadIdx.x] = sums[k];
        if (warp == 0)
            added[0][k][threadIdx.x] = top > 0 ? job.sums_at(BAND - 1, column)[k * width] : 0;
        sums[k] = 0;
    }
    __syncthreads();
    if (end <= top || !stores)
        return;
    for (int earlier = 0; earlier <= warp; earlier++)
        for (int k = 0; k < COLUMN_SUMS; k++)
            sums[k] += added[earlier][k][threadIdx.x];
#pragma unroll 4
    for (int row = first; row < end; row++) {
        slide_to(row);
        for (int k = 0; row >= top && k < COLUMN_SUMS; k++)
            job.sums_at(row - top, column)[k * width] = sums[k];
    }
}

struct Sums {
    double of[WINDOW_SUMS];
};

struct AddSums {
    __device__ Sums operator()(Sums a, const Sums &b) const
    {
        for (int k = 0; k < WINDOW_SUMS; k++)
            a.of[k] += b.of[k];
        return a;
    }
};

/* Until the search ends, `rms` holds a variance. */
__device__ inline worst_window join(worst_window a, worst_window b)
{
    return a.rms > b.rms || (a.rms == b.rms && a.at.column < b.at.column) ? a : b;
}

__device__ inline worst_window judge(const Search &job, const Sums &sums, position at)
{
    worst_window nothing = {-1, {0, 0}};
    if (!bitmask_at(&job.centres, at.row, at.column))
        return nothing;
    if (sums.of[SUM_N] <= job.window.width * job.window.height / 2.0) {
        if (job.kept.words)
            atomicAnd(reinterpret_cast<unsigned *>(bitmask_row(&job.kept, at.row)) +
                          at.column / WARP,
                      ~(1U << at.column % WARP));
        return nothing;
    }
    double variance = fmax(window_variance(sums.of), 0.0);
    if (job.map)
        job.map[at.row * job.from.window.width + at.column] = float(sqrt(variance));
    return {variance, at};
}

static __global__ void __launch_bounds__(SCAN_THREADS, 2)
    scan_across(Search job, int top, worst_window *rows)
{
    using Scan = cub::BlockScan<Sums, SCAN_THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ typename Scan::TempStorage scanning;
    __shared__ worst_window warps[SCAN_THREADS / WARP];
    int width = job.from.window.width, side = job.window.width,
        row = top + blockIdx.x + (job.window.height - 1) / 2;
    worst_window found = {-1, {0, 0}};
    Sums before = {};
    for (int first = 0; first < width; first += SCAN_THREADS) {
        int right = first + threadIdx.x, left = right - side;
        Sums sums = {}, all;
        if (right < width)
            window_add(sums.of, job.sums_at(blockIdx.x, right), width, right - width / 2, 1);
        if (right < width && left >= 0)
            window_add(sums.of, job.sums_at(blockIdx.x, left), width, left - width / 2, -1);
        Scan(scanning).InclusiveScan(sums, sums, AddSums(), all);
        if (right < width && left >= -1)
            found = join(found, judge(job, AddSums()(before, sums), {row, right - side / 2}));
        before = AddSums()(before, all);
        __syncthreads();
    }
    found = warp_join(found);
    if (thread_in_warp() == 0)
        warps[threadIdx.x / WARP] = found;
    __syncthreads();
    if (threadIdx.x == 0) {
        for (worst_window other : warps)
            found = join(found, other);
        rows[top + blockIdx.x] = found;
    }
}

bool gpu_search_windows(const workspace *ws, const patch *from, extent window, const mask *centres,
                        mask *kept, const patch *to, worst_window *worst, struct error *err)
{
    backend_lane *lane = ws->lane;
    int width = from->window.width, tops = from->window.height - window.height + 1;
    bitmask searched;
    Scratch<double> columns(lane);
    worst_window *rows = lane_host_scratch<worst_window>(lane, tops, err);
    if (!rows || !lane_mask(lane, &centres->bits, &searched, err) ||
        (kept && !gpu_mask_ops.move(lane, &centres->bits, {0, 0}, kept, err)) ||
        !columns.take(size_t(min_int(BAND, tops)) * COLUMN_SUMS * width, err) ||
        (to && !lane_blank(lane, to->pixels, window_size(to->window), err)))
        return false;
    Search job = {
        *from,  window, searched, kept ? device_bits(kept) : bitmask{}, to ? to->pixels : nullptr,
        columns};
    for (int top = 0; top < tops; top += BAND) {
        int count = min_int(BAND, tops - top);
        slide_down<<<ceil_div(width, WARP), dim3(WARP, SLIDERS), 0, lane->stream>>>(job, top,
                                                                                    count);
        scan_across<<<count, SCAN_THREADS, 0, lane->stream>>>(job, top, rows);
    }
    if (!stream_wait(lane->stream, err))
        return false;
    *worst = rows[0];
    for (int top = 0; top < tops; top++)
        *worst = rows[top].rms > worst->rms ? rows[top] : *worst;
    worst->rms = worst->rms < 0 ? worst->rms : sqrt(worst->rms);
    return true;
}
