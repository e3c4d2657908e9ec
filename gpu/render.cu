/* Writes a map. */
#include "gpu/series.cuh"

static __global__ void __launch_bounds__(ROW_THREADS)
    render_rows(Scene scene, double weight, Polynomial polynomial, float *map)
{
    __shared__ Series<double> all_series[ROWS_PER_BLOCK];
    int row = warp_row();
    if (row >= scene.mask.height)
        return;
    Series<double> &series = all_series[threadIdx.x / WARP];
    chord chord = chord_at(&scene.disc, row);
    series.expand(polynomial, scene.steps, chord);
    float *line = map + size_t(row) * scene.mask.width;
    walk_row<double, true>(scene, row, chord, [&](Group<double> &group) {
        double values[WAYS];
        series.evaluate(polynomial.degree, group.t, values);
#pragma unroll
        for (int way = 0; way < WAYS; way++)
            if (group.inside[way])
                line[group.column + way * WARP] = float(weight * group.height[way] - values[way]);
    });
}

bool cuda_render(backend_lane *lane, const sweep *sweep, double weight,
                 const polynomial *polynomial, float *map, struct error *err)
{
    Scene scene;
    Polynomial sent;
    return lane_scene(lane, sweep, &scene, err) &&
           send_polynomials(lane, polynomial, 1, &sent, err) &&
           lane_draw(lane, map, err, [&](float *drawn) {
               render_rows<<<row_grid(lane), ROW_THREADS, 0, lane->stream>>>(scene, weight, sent,
                                                                             drawn);
           });
}
