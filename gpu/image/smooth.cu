/*
 * Separable filters. The heights, with 0 for no data, and the weights, 1 or 0, are filtered side by
 * side as x and y in float64, and their ratio is the answer.
 */
#include "gpu/image/fft.cuh"
#include "gpu/image/images.cuh"

constexpr int LEAST_STRETCH = 32;
constexpr int TRANSFORMED_AT_ONCE = 1 << 22;

/* Along the rows into `halfway`, or down the columns out of it. */
struct Pass {
    patch from, to;
    float2 *halfway;
    bool down;
    int length, lines, reach;

    __device__ int index(int line, int i) const
    {
        return down ? i * lines + line : line * length + i;
    }

    /* Zero beyond the line's ends. */
    __device__ double2 load(int line, int i) const
    {
        if (i < 0 || i >= length)
            return {0, 0};
        if (down)
            return {halfway[index(line, i)].x, halfway[index(line, i)].y};
        float height = from.pixels[index(line, i)];
        return {zero_if_nan(height), isnan(height) ? 0.0 : 1.0};
    }

    __device__ void store(int line, int i, double2 sums) const
    {
        int at = index(line, i);
        if (down)
            to.pixels[at] = isnan(from.pixels[at]) ? NAN : float(sums.x / sums.y);
        else
            halfway[at] = {float(sums.x), float(sums.y)};
    }
};

__device__ inline void add_to(double2 *sums, double weight, double2 value)
{
    *sums = {fma(weight, value.x, sums->x), fma(weight, value.y, sums->y)};
}

/* A thread slides along a stretch no shorter than the box, so the box's size costs nothing. */
static void sum_boxes(backend_lane *lane, Pass pass)
{
    int stretch = max_int(LEAST_STRETCH, 2 * pass.reach);
    for_pixels(
        lane, {pass.lines, ceil_div(pass.length, stretch)}, [=] __device__(int piece, int line) {
            int first = piece * stretch, end = min(first + stretch, pass.length);
            double2 sums = {0, 0};
            for (int i = max(first - pass.reach, 0); i < min(first + pass.reach, pass.length); i++)
                add_to(&sums, 1, pass.load(line, i));
            for (int i = first; i < end; i++) {
                add_to(&sums, 1, pass.load(line, i + pass.reach));
                pass.store(line, i, sums);
                add_to(&sums, -1, pass.load(line, i - pass.reach));
            }
        });
}

static void sum_taps(backend_lane *lane, Pass pass, const double *taps)
{
    for_pixels(lane, extent_of(&pass.from), [=] __device__(int row, int column) {
        int line = pass.down ? column : row, i = pass.down ? row : column;
        double2 sums = {0, 0};
        for (int k = -pass.reach; k <= pass.reach; k++)
            add_to(&sums, taps[abs(k)], pass.load(line, i + k));
        pass.store(line, i, sums);
    });
}

/* The kernel is real and even, so heights and weights travel as one complex signal. */
static bool multiply_spectra(backend_lane *lane, Pass pass, const double *taps, struct error *err)
{
    int length = fft_fast_length(pass.length + pass.reach);
    extent bundle = {length, min_int(pass.lines, TRANSFORMED_AT_ONCE / length)};
    Scratch<double> gain_memory(lane);
    Scratch<double2> wave_memory(lane);
    if (!gain_memory.take(length, err) || !wave_memory.take(size_t(length) * bundle.height, err))
        return false;
    double *gains = gain_memory;
    double2 *waves = wave_memory;
    for_pixels(lane, {length, 1}, [=] __device__(int, int i) {
        double gain = taps[0];
        for (int k = 1; k <= pass.reach; k++)
            gain += 2 * taps[k] * cospi(2.0 * (i * k % length) / length);
        gains[i] = gain / length;
    });
    for (int first = 0; first < pass.lines; first += bundle.height) {
        int count = min_int(bundle.height, pass.lines - first);
        for_pixels(lane, bundle, [=] __device__(int line, int i) {
            waves[line * length + i] = line < count ? pass.load(first + line, i) : double2{0, 0};
        });
        if (!fft_rows(lane, bundle, waves, false, err))
            return false;
        for_pixels(lane, bundle, [=] __device__(int line, int i) {
            double2 &wave = waves[line * length + i];
            wave = {wave.x * gains[i], wave.y * gains[i]};
        });
        if (!fft_rows(lane, bundle, waves, true, err))
            return false;
        for_pixels(lane, {pass.length, count}, [=] __device__(int line, int i) {
            pass.store(first + line, i, waves[line * length + i]);
        });
    }
    return true;
}

static bool convolve(backend_lane *lane, Pass pass, double sigma, struct error *err)
{
    Scratch<double> memory(lane);
    if (!memory.take(pass.reach + 1, err))
        return false;
    double *taps = memory;
    for_pixels(lane, {pass.reach + 1, 1},
               [=] __device__(int, int k) { taps[k] = gaussian_tap(sigma, k); });
    if (pass.reach > LONGEST_DIRECT)
        return multiply_spectra(lane, pass, taps, err);
    sum_taps(lane, pass, taps);
    return true;
}

bool gpu_smooth(const workspace *ws, const patch *from, const smoothing *smoothing, const patch *to,
                struct error *err)
{
    const int sides[] = {from->window.width, from->window.height};
    Scratch<float2> halfway(ws->lane);
    bool ok = halfway.take(window_size(from->window), err);
    for (int axis = 0; ok && axis < 2; axis++) {
        int reach = min_int(smoothing->reach[axis], sides[axis] - 1);
        Pass pass = {*from, *to, halfway, axis == 1, sides[axis], sides[1 - axis], reach};
        if (smoothing->sigma[axis] > 0)
            ok = convolve(ws->lane, pass, smoothing->sigma[axis], err);
        else
            sum_boxes(ws->lane, pass);
    }
    return ok;
}
