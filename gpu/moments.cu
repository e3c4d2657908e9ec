/* Moments of the heights or of a mask: Chebyshev sums along each row, then over the rows. */
#include "gpu/rows.cuh"

#include <string.h>

/* The sums stay in registers, so their number has a bound that is known at compile time. */
template <class Real, bool reads_heights, int bound>
static __global__ void __launch_bounds__(ROW_THREADS)
    sum_rows(Scene scene, int degree, double *row_sums, chord *chords, spread *row_spreads)
{
    int row = warp_row(), height = scene.mask.height;
    if (row >= height)
        return;
    chord chord = chord_at(&scene.disc, row);
    Real sums[bound + 1] = {};
    Tally<Real> tally;
    walk_row<Real, reads_heights>(scene, row, chord, [&](Group<Real> &group) {
        Real twice_t[WAYS], terms[2][WAYS]; /* height x T_k, for the last even and odd k */
#pragma unroll
        for (int way = 0; way < WAYS; way++) {
            twice_t[way] = 2 * group.t[way];
            terms[0][way] = group.height[way];
            terms[1][way] = group.height[way] * group.t[way];
            if (reads_heights)
                tally.stretch(group.height[way]);
        }
#pragma unroll
        for (int k = 0; k <= bound; k++) {
            if (k % 10 == 1 && k > degree)
                break;
#pragma unroll
            for (int way = 0; way < WAYS; way++)
                if (k >= 2)
                    terms[k % 2][way] =
                        fma(twice_t[way], terms[(k + 1) % 2][way], -terms[k % 2][way]);
            sums[k] += sum_ways(terms[k % 2]);
        }
    });
#pragma unroll
    for (int k = 0; k <= bound; k++) {
        if (k > degree)
            break;
        double sum = warp_join(double(sums[k]));
        if (thread_in_warp() == 0)
            row_sums[k * height * gridDim.y + piece_index(row, height)] = sum;
    }
    if (thread_in_warp() == 0)
        chords[piece_index(row, height)] = chord;
    if (reads_heights)
        tally.store_for_warp(&row_spreads[piece_index(row, height)]);
}

/*
 * One block for each harmonic, and for the heights one more, which joins their extremes. Each piece
 * counts as a row.
 */
static __global__ void __launch_bounds__(JOIN_THREADS)
    join_moments(int height, int degree, const harmonic_step *steps, const double *row_sums,
                 const chord *chords, const spread *row_spreads, Results *results)
{
    int index = blockIdx.x, n = 0;
    if (index == harmonics_count(degree)) {
        join_rows(height, [&](int row) { return row_spreads[row]; }, &results->spreads[0]);
        return;
    }
    while (harmonics_count(n) <= index)
        n++;
    int k = index - harmonic_index(n, 0);
    auto weighted_sum = [&](int row) {
        double sum = row_sums[k * height + row];
        RowFactors factors(steps, chords[row], k);
        while (factors.n < n)
            factors.advance();
        return factors.now * sum;
    };
    join_rows(height, weighted_sum, &results->moments[index]);
}

/* A mask's moments have twice the degree of the fit's. */
template <class Real, bool reads_heights> static auto sum_rows_for(int degree)
{
    constexpr int times = reads_heights ? 1 : 2;
    return degree <= 10 * times   ? sum_rows<Real, reads_heights, 10 * times>
           : degree <= 20 * times ? sum_rows<Real, reads_heights, 20 * times>
                                  : sum_rows<Real, reads_heights, ZERNIKE_MAX_ORDER * times>;
}

/* Of the mask alone when `heights` is null. */
bool cuda_height_moments(backend_lane *lane, const sweep *sweep, int degree, double *moments,
                         spread *heights, struct error *err)
{
    Scene scene;
    int height = lane->heights.height * lane->pieces, count = harmonics_count(degree);
    if (!lane_scene(lane, sweep, &scene, err) ||
        !lane->row_sums.reserve(size_t(degree + 1) * height, err))
        return false;
    auto kernel = !heights        ? sum_rows_for<double, false>(degree)
                  : sweep->single ? sum_rows_for<float, true>(degree)
                                  : sum_rows_for<double, true>(degree);
    Results *results = lane->results;
    kernel<<<row_grid(lane), ROW_THREADS, 0, lane->stream>>>(scene, degree, lane->row_sums,
                                                             lane->chords, lane->row_spreads);
    join_moments<<<count + (heights ? 1 : 0), JOIN_THREADS, 0, lane->stream>>>(
        height, degree, scene.steps, lane->row_sums, lane->chords, lane->row_spreads, results);
    if (!stream_wait(lane->stream, err))
        return false;
    memcpy(moments, results->moments, count * sizeof *moments);
    if (heights)
        *heights = results->spreads[0];
    return true;
}

bool cuda_mask_moments(backend_lane *lane, const sweep *sweep, int degree, double *moments,
                       struct error *err)
{
    return cuda_height_moments(lane, sweep, degree, moments, nullptr, err);
}
