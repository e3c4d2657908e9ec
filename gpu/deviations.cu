/* Rebuilds the fit and the removed terms, and reduces what each leaves, in one read of the frame.
 */
#include "gpu/series.cuh"

#include <string.h>

struct Polynomials {
    Polynomial each[BACKEND_POLYNOMIALS];
};

template <class Real>
static __global__ void __launch_bounds__(ROW_THREADS)
    deviate_rows(Scene scene, Polynomials polynomials, spread *row_spreads)
{
    __shared__ Series<Real> all_series[ROWS_PER_BLOCK][BACKEND_POLYNOMIALS];
    int row = warp_row(), height = scene.mask.height;
    if (row >= height)
        return;
    Series<Real> *series = all_series[threadIdx.x / WARP];
    chord chord = chord_at(&scene.disc, row);
#pragma unroll
    for (int i = 0; i < BACKEND_POLYNOMIALS; i++)
        series[i].expand(polynomials.each[i], scene.steps, chord);

    Tally<Real> tallies[BACKEND_POLYNOMIALS];
    walk_row<Real, true>(scene, row, chord, [&](Group<Real> &group) {
#pragma unroll
        for (int i = 0; i < BACKEND_POLYNOMIALS; i++) {
            Real values[WAYS], squares = 0;
            series[i].evaluate(polynomials.each[i].degree, group.t, values);
#pragma unroll
            for (int way = 0; way < WAYS; way++) {
                Real left = group.inside[way] ? group.height[way] - values[way] : 0;
                tallies[i].stretch(left);
                squares = fma(left, left, squares);
            }
            tallies[i].squares += squares;
        }
    });
#pragma unroll
    for (int i = 0; i < BACKEND_POLYNOMIALS; i++)
        tallies[i].store_for_warp(&row_spreads[i * height * gridDim.y + piece_index(row, height)]);
}

/* One block for each polynomial. */
static __global__ void __launch_bounds__(JOIN_THREADS)
    join_spreads(int count, const spread *row_spreads, Results *results)
{
    const spread *rows = row_spreads + blockIdx.x * count;
    join_rows(count, [&](int row) { return rows[row]; }, &results->spreads[blockIdx.x]);
}

bool cuda_deviations(backend_lane *lane, const sweep *sweep, const polynomial *polynomials,
                     spread *spreads, struct error *err)
{
    Scene scene;
    Polynomials sent;
    if (!lane_scene(lane, sweep, &scene, err) ||
        !send_polynomials(lane, polynomials, BACKEND_POLYNOMIALS, sent.each, err))
        return false;
    int count = lane->heights.height * lane->pieces;
    Results *results = lane->results;
    auto kernel = sweep->single ? deviate_rows<float> : deviate_rows<double>;
    kernel<<<row_grid(lane), ROW_THREADS, 0, lane->stream>>>(scene, sent, lane->row_spreads);
    join_spreads<<<BACKEND_POLYNOMIALS, JOIN_THREADS, 0, lane->stream>>>(count, lane->row_spreads,
                                                                         results);
    if (!stream_wait(lane->stream, err))
        return false;
    memcpy(spreads, results->spreads, sizeof results->spreads);
    return true;
}
