/*
 * A plane through a window needs ten sums over it. A thread slides down each column, and a block
 * then scans each row for what enters the window less what leaves it. So a window costs the same at
 * any size, and only a band of the summed-area table is ever held.
 */
#include "gpu/pixels/images.cuh"

#include <cub/block/block_scan.cuh>

constexpr int BAND = 256, SCAN_THREADS = 256;

struct Search {
    patch from;
    extent window;
    bitmask centres;
    float *map;      /* or null */
    double *columns; /* [row of the band][sum][column] */

    __device__ double *sums_at(int row, int column) const
    {
        return columns + size_t(row) * COLUMN_SUMS * from.window.width + column;
    }
};

/* For the windows whose tops are `count` rows from `top`. It goes on from the band before. */
static __global__ void __launch_bounds__(WARP) slide_down(Search job, int top, int count)
{
    int column = blockIdx.x * WARP + threadIdx.x, width = job.from.window.width,
        tall = job.window.height;
    if (column >= width)
        return;
    auto pixel = [&](int row) { return row < 0 ? NAN : __ldg(patch_row(&job.from, row) + column); };
    double sums[COLUMN_SUMS], middle = job.from.window.height / 2;
    for (int k = 0; k < COLUMN_SUMS; k++)
        sums[k] = top > 0 ? job.sums_at(BAND - 1, column)[k * width] : 0;
    for (int first = top > 0 ? top : 1 - tall; first < top + count; first += WAYS) {
        float entering[WAYS], leaving[WAYS];
#pragma unroll
        for (int way = 0; way < WAYS; way++) {
            int row = min(first + way, top + count - 1);
            entering[way] = pixel(row + tall - 1);
            leaving[way] = pixel(row - 1);
        }
#pragma unroll
        for (int way = 0; way < WAYS; way++) {
            int row = first + way;
            column_add(sums, 1, entering[way], row + tall - 1 - middle, 1);
            column_add(sums, 1, leaving[way], row - 1 - middle, -1);
            if (row >= top && row < top + count)
                for (int k = 0; k < COLUMN_SUMS; k++)
                    job.sums_at(row - top, column)[k * width] = sums[k];
        }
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

/* Of one row. `rms` holds a variance meanwhile. */
struct Found {
    worst_window worst;
    int cleared;
    int unused; /* so that no byte of it goes unwritten */
};

__device__ inline Found join(Found a, Found b)
{
    bool first = a.worst.rms > b.worst.rms ||
                 (a.worst.rms == b.worst.rms && a.worst.at.column < b.worst.at.column);
    return {first ? a.worst : b.worst, a.cleared | b.cleared, 0};
}

__device__ inline Found judge(const Search &job, const Sums &sums, position at)
{
    Found nothing = {{-1, {0, 0}}, 0, 0};
    auto *word = reinterpret_cast<unsigned *>(bitmask_row(&job.centres, at.row)) + at.column / WARP;
    unsigned bit = 1U << at.column % WARP;
    if (!(*word & bit))
        return nothing;
    if (sums.of[SUM_N] <= job.window.width * job.window.height / 2.0) {
        atomicAnd(word, ~bit);
        return {nothing.worst, 1, 0};
    }
    double variance = fmax(window_variance(sums.of), 0.0);
    if (job.map)
        job.map[at.row * job.from.window.width + at.column] = float(sqrt(variance));
    return {{variance, at}, 0, 0};
}

static __global__ void __launch_bounds__(SCAN_THREADS) scan_across(Search job, int top, Found *rows)
{
    using Scan = cub::BlockScan<Sums, SCAN_THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ typename Scan::TempStorage scanning;
    __shared__ Found warps[SCAN_THREADS / WARP];
    int width = job.from.window.width, side = job.window.width,
        row = top + blockIdx.x + (job.window.height - 1) / 2;
    Found found = {{-1, {0, 0}}, 0, 0};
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
        for (Found other : warps)
            found = join(found, other);
        rows[top + blockIdx.x] = found;
    }
}

bool gpu_search_windows(const workshop *shop, const patch *from, extent window, bitmask *centres,
                        const patch *to, worst_window *worst, struct error *err)
{
    backend_lane *lane = lane_of(shop);
    int width = from->window.width, tops = from->window.height - window.height + 1;
    SentMask sent(lane);
    Scratch<double> columns(lane);
    Found *rows = lane_notes<Found>(lane, tops, err);
    if (!rows || !sent.send(centres, err) ||
        !columns.take(size_t(min_int(BAND, tops)) * COLUMN_SUMS * width, err) ||
        (to && !lane_blank(lane, to->pixels, window_size(to->window), err)))
        return false;
    Search job = {*from, window, sent, to ? to->pixels : nullptr, columns};
    for (int top = 0; top < tops; top += BAND) {
        int count = min_int(BAND, tops - top);
        slide_down<<<pieces_of(width, WARP), WARP, 0, lane->stream>>>(job, top, count);
        scan_across<<<count, SCAN_THREADS, 0, lane->stream>>>(job, top, rows);
    }
    if (!stream_wait(lane->stream, err))
        return false;
    bool cleared = false;
    *worst = rows[0].worst;
    for (int top = 0; top < tops; top++) {
        *worst = rows[top].worst.rms > worst->rms ? rows[top].worst : *worst;
        cleared |= rows[top].cleared;
    }
    worst->rms = worst->rms < 0 ? worst->rms : sqrt(worst->rms);
    return !cleared || lane_receive(lane, centres->words, sent.words, bitmask_bytes(centres), err);
}
