/* Draws weight x height - polynomial as a map, with NaN off the mask. */
#include "gpu/fit/series.cuh"

static __global__ void __launch_bounds__(ROW_THREADS)
    render_rows(DeviceArgs device_args, double weight,
                const __grid_constant__ Polynomials polynomial, float *map)
{
    __shared__ BlockSeries<double, 1> block;
    int row = warp_row();
    chord chord;
    const Series<double> *series = block.expand(polynomial, device_args, row, &chord);
    float *line = map + size_t(row) * device_args.mask.width;
    walk_row<double, Reads::heights>(device_args, row, chord, [&](Group<double> &group) {
        double values[WAYS];
        series->evaluate(polynomial.degrees[0], group.t, values);
#pragma unroll
        for (int way = 0; way < WAYS; way++)
            if (group.is_inside(way))
                line[group.column + way * WARP] = float(weight * group.height[way] - values[way]);
    });
}

bool cuda_render(backend_lane *lane, const pass_args *args, double weight,
                 const polynomial *polynomial, float *map, struct error *err)
{
    DeviceArgs device_args;
    Polynomials sent;
    return lane_device_args(lane, args, &device_args, err) && sent.send(lane, polynomial, 1, err) &&
           lane_draw(lane, map, err, [&](float *drawn) {
               render_rows<<<row_grid(lane, 1), ROW_THREADS, 0, lane->stream>>>(device_args, weight,
                                                                                sent, drawn);
           });
}
