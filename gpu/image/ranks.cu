/* Histograms of an image's values, and the shortest interval that holds most of them. */
#include "gpu/image/images.cuh"

#include <cub/device/device_radix_sort.cuh>

/* A block counts so few pixels that two counts can share a word of its own memory. */
constexpr int COUNTED_BY_BLOCK = 1 << 15, COUNTING_THREADS = 512;

template <class BinOf>
static __global__ void __launch_bounds__(COUNTING_THREADS)
    count_pixels(const float *pixels, int size, BinOf bin_of, unsigned *counts)
{
    __shared__ unsigned pairs[LOG_HISTOGRAM_BINS / 2];
    for (int i = threadIdx.x; i < LOG_HISTOGRAM_BINS / 2; i += COUNTING_THREADS)
        pairs[i] = 0;
    __syncthreads();
    int first = blockIdx.x * COUNTED_BY_BLOCK, end = min(first + COUNTED_BY_BLOCK, size);
#pragma unroll 4
    for (int i = first + threadIdx.x; i < end; i += COUNTING_THREADS) {
        float value = __ldg(pixels + i);
        if (!isnan(value))
            atomicAdd(&pairs[bin_of(value) / 2], 1U << bin_of(value) % 2 * 16);
    }
    __syncthreads();
    for (int bin = threadIdx.x; bin < LOG_HISTOGRAM_BINS; bin += COUNTING_THREADS)
        if (unsigned count = pairs[bin / 2] >> bin % 2 * 16 & UINT16_MAX)
            atomicAdd(&counts[bin], count);
}

template <class BinOf>
static bool count_all(backend_lane *lane, const patch *image, BinOf bin_of, int bins,
                      unsigned *counts, struct error *err)
{
    Scratch<unsigned> totals(lane);
    if (!totals.take_zeros(bins, err))
        return false;
    int size = int(window_size(image->window));
    count_pixels<<<ceil_div(size, COUNTED_BY_BLOCK), COUNTING_THREADS, 0, lane->stream>>>(
        image->pixels, size, bin_of, totals);
    return lane_receive(lane, counts, totals, bins * sizeof *counts, err);
}

bool gpu_log_histogram(const workspace *ws, const patch *given, log_histogram *histogram,
                       struct error *err)
{
    patch image = *given;
    auto bin_of = [] __device__(float value) { return log_histogram_bin(value); };
    auto magnitude = [=] __device__(int row, int column) {
        return double(fabsf(zero_if_nan(patch_row(&image, row)[column])));
    };
    histogram->magnitudes = 0;
    return count_all(ws->lane, given, bin_of, LOG_HISTOGRAM_BINS, histogram->counts, err) &&
           fold_pixels(ws->lane, extent_of(given), &histogram->magnitudes, magnitude, err);
}

bool gpu_histogram(const workspace *ws, const patch *image, const even_bins *given,
                   unsigned *counts, struct error *err)
{
    even_bins bins = *given;
    auto bin_of = [=] __device__(float value) { return even_bin(&bins, value); };
    return count_all(ws->lane, image, bin_of, bins.count, counts, err);
}

struct Least {
    double value;
};

__host__ __device__ inline Least join(Least a, Least b)
{
    return {fmin(a.value, b.value)};
}

static bool sort(backend_lane *lane, cub::DoubleBuffer<float> &values, int count, struct error *err)
{
    Scratch<char> work(lane);
    size_t bytes = 0;
    auto run = [&] {
        return cuda_ok(
            cub::DeviceRadixSort::SortKeys(work, bytes, values, count, 0, 32, lane->stream), err);
    };
    return run() && work.take(bytes, err) && run(); /* with no memory, it says how much it needs */
}

bool gpu_shortest_interval(const workspace *ws, const patch *given, span middle, size_t count,
                           size_t spare, double *width, struct error *err)
{
    backend_lane *lane = ws->lane;
    Scratch<float> memory(lane);
    Scratch<unsigned> counter(lane);
    if (!memory.take(2 * count, err) || !counter.take_zeros(1, err))
        return false;
    patch image = *given;
    float *tails = memory;
    unsigned *gathered = counter;
    for_pixels(lane, extent_of(given), [=] __device__(int row, int column) {
        float value = patch_row(&image, row)[column];
        if (in_tails(value, middle))
            tails[atomicAdd(gathered, 1)] = value;
    });
    cub::DoubleBuffer<float> values(tails, tails + count);
    if (!sort(lane, values, int(count), err))
        return false;

    constexpr int ACROSS = 1024; /* the candidates are folded as rows of so many */
    const float *lows = values.Current(), *highs = lows + (count - 1 - spare);
    auto interval = [=] __device__(int row, int column) {
        size_t below = min(size_t(row) * ACROSS + column, spare);
        return Least{double(highs[below]) - lows[below]};
    };
    Least least = {INFINITY};
    bool ok = fold_pixels(lane, {ACROSS, ceil_div(spare + 1, ACROSS)}, &least, interval, err);
    *width = least.value;
    return ok;
}
