/* Rebuilds the fit and the removed terms, and reduces what each leaves, in one read of the frame.
 */
#include "gpu/relay.cuh"
#include "gpu/series.cuh"

/* What the pass hands back: each of these, for each polynomial. All but the last are maxima. */
enum { DEPTHS, HEIGHTS = BACKEND_POLYNOMIALS, SQUARES = 2 * HEIGHTS, VALUES = 3 * HEIGHTS };

template <class Real>
static __global__ void __launch_bounds__(ROW_THREADS, blocks_together(WAYS * sizeof(Real)))
    deviate_rows(Scene scene, const __grid_constant__ Polynomials polynomials, Relay relay)
{
    __shared__ BlockSeries<Real, BACKEND_POLYNOMIALS> block;
    int row = warp_row();
    chord chord;
    const Series<Real> *series = block.expand(polynomials, scene, row, &chord);
    Tally<Real> tallies[BACKEND_POLYNOMIALS];
    walk_row<Real, Reads::heights>(scene, row, chord, [&](Group<Real> &group) {
#pragma unroll
        for (int i = 0; i < BACKEND_POLYNOMIALS; i++) {
            Real values[WAYS], squares = 0;
            series[i].evaluate(polynomials.degrees[i], group.t, values);
#pragma unroll
            for (int way = 0; way < WAYS; way++) {
                Real left = group.inside[way] ? group.height[way] - values[way] : 0;
                tallies[i].stretch(left);
                squares = fma(left, left, squares);
            }
            tallies[i].squares += squares;
        }
    });
    double values[VALUES];
#pragma unroll
    for (int i = 0; i < BACKEND_POLYNOMIALS; i++) {
        spread left = tallies[i].of_warp();
        values[DEPTHS + i] = 0 - left.low;
        values[HEIGHTS + i] = left.high;
        values[SQUARES + i] = left.squares;
    }
    relay.gather(values);
    relay.deliver();
}

bool cuda_deviations(backend_lane *lane, const sweep *sweep, const polynomial *polynomials,
                     spread *spreads, struct error *err)
{
    Scene scene;
    Polynomials sent;
    Relay relay;
    dim3 grid = row_grid(lane, 1);
    if (!lane_scene(lane, sweep, &scene, err) ||
        !sent.send(lane, polynomials, BACKEND_POLYNOMIALS, err) ||
        !relay_open(lane, &lane->mailbox, grid, VALUES, SQUARES, &relay, err))
        return false;
    auto kernel = sweep->single ? deviate_rows<float> : deviate_rows<double>;
    kernel<<<grid, ROW_THREADS, 0, lane->stream>>>(scene, sent, relay);
    const double *values = relay_wait(lane, &lane->mailbox, err);
    for (int i = 0; values && i < BACKEND_POLYNOMIALS; i++)
        spreads[i] = {0 - values[DEPTHS + i], values[HEIGHTS + i], values[SQUARES + i]};
    return values;
}
