/* The fit's second pass: the stats of the frame less the whole fit, and less the removed terms,
 * in one read of the frame. */
#include "gpu/fit/grid_reduce.cuh"
#include "gpu/fit/series.cuh"

/* What the pass hands back: each of these, for each polynomial. All but the last are maxima. */
enum { DEPTHS, HEIGHTS = BACKEND_POLYNOMIALS, SQUARES = 2 * HEIGHTS, VALUES = 3 * HEIGHTS };

template <class Real>
static __global__ void __launch_bounds__(ROW_THREADS, blocks_together(WAYS * sizeof(Real)))
    deviate_rows(DeviceArgs device_args, const __grid_constant__ Polynomials polynomials,
                 GridReduce reduce)
{
    __shared__ BlockSeries<Real, BACKEND_POLYNOMIALS> block;
    int row = warp_row();
    chord chord;
    const Series<Real> *series = block.expand(polynomials, device_args, row, &chord);
    RunningStats<Real> running[BACKEND_POLYNOMIALS];
    walk_row<Real, Reads::heights>(device_args, row, chord, [&](Group<Real> &group) {
#pragma unroll
        for (int i = 0; i < BACKEND_POLYNOMIALS; i++) {
            Real values[WAYS], squares = 0;
            series[i].evaluate(polynomials.degrees[i], group.t, values);
            group.clear_outside(values);
#pragma unroll
            for (int way = 0; way < WAYS; way++) {
                Real left = group.height[way] - values[way];
                running[i].widen(left);
                squares = fma(left, left, squares);
            }
            running[i].squares += squares;
        }
    });
    double values[VALUES];
#pragma unroll
    for (int i = 0; i < BACKEND_POLYNOMIALS; i++) {
        stats left = running[i].of_warp();
        values[DEPTHS + i] = 0 - left.low;
        values[HEIGHTS + i] = left.high;
        values[SQUARES + i] = left.squares;
    }
    reduce.gather(values);
    reduce.deliver();
}

bool cuda_deviations(backend_lane *lane, const pass_args *args, const polynomial *polynomials,
                     stats *results, struct error *err)
{
    DeviceArgs device_args;
    Polynomials sent;
    GridReduce reduce;
    dim3 grid = row_grid(lane, 1);
    if (!lane_device_args(lane, args, &device_args, err) ||
        !sent.send(lane, polynomials, BACKEND_POLYNOMIALS, err) ||
        !reduce_open(lane, &lane->result, grid, VALUES, SQUARES, &reduce, err))
        return false;
    auto kernel = args->single ? deviate_rows<float> : deviate_rows<double>;
    kernel<<<grid, ROW_THREADS, 0, lane->stream>>>(device_args, sent, reduce);
    const double *values = reduce_wait(lane, &lane->result, err);
    for (int i = 0; values && i < BACKEND_POLYNOMIALS; i++)
        results[i] = {0 - values[DEPTHS + i], values[HEIGHTS + i], values[SQUARES + i]};
    return values;
}
