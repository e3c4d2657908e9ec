/* The operations on phase that take a thread for each pixel. */
#include "gpu/phase/phase.cuh"

__host__ __device__ inline phase_survey join(phase_survey a, phase_survey b)
{
    return survey_join(a, b);
}

template <count_type type>
static void solve_pixels(backend_lane *lane, const demodulation &given, const exposure *exposures,
                         patch phase, patch modulation)
{
    stack frames = given.stack;
    cell steps = cell_of(&given);
    bool is_mosaic = given.is_mosaic;
    for_pixels(lane, extent_of(&phase), [=] __device__(int row, int column) {
        struct fringe found = {};
        if (!is_mosaic) {
            float sums[FRINGE_SUMS] = {}, x = stack_x(&frames, column), y = stack_y(&frames, row);
#pragma unroll 4
            for (int frame = 0; frame < frames.frames; frame++)
                fringe_add(sums, 1, count_at(&frames, type, frame, row, column), frames.full_scale,
                           exposures[frame], x, y);
            found = fringe_solve(sums, 1);
        } else if (extent_holds({frames.width - 2, frames.height - 2}, column - 1, row - 1)) {
            found = mosaic_solve(&frames, type, &steps, row, column);
        }
        patch_row(&phase, row)[column] = phase_shown(found);
        patch_row(&modulation, row)[column] = modulation_shown(found);
    });
}

bool gpu_phase_demodulate(const workspace *ws, const demodulation *given, const patch *phase,
                          const patch *modulation, struct error *err)
{
    demodulation job = *given;
    Scratch<char> counts(ws->lane);
    Scratch<exposure> exposures(ws->lane);
    size_t bytes = stack_bytes(&job.stack);
    if (!exposures.send(job.exposures, job.stack.frames, err) || !counts.take(bytes, err) ||
        !lane_upload(ws->lane, counts, job.stack.counts, bytes, err))
        return false;
    job.stack.counts = counts;
    auto solve = job.stack.type == COUNT_U8    ? solve_pixels<COUNT_U8>
                 : job.stack.type == COUNT_U16 ? solve_pixels<COUNT_U16>
                                               : solve_pixels<COUNT_F32>;
    solve(ws->lane, job, exposures, *phase, *modulation);
    return true;
}

bool gpu_phase_survey(const workspace *ws, const frame *given, float fringe, phase_survey *survey,
                      struct error *err)
{
    frame map = *given;
    auto of_pixel = [=] __device__(int row, int column) {
        const float *here = frame_row(&map, row);
        float own = here[column], right = here[min_int(column + 1, map.width - 1)],
              below = frame_row(&map, min_int(row + 1, map.height - 1))[column];
        unsigned breaks =
            is_break(own, right, map.marker, fringe) + is_break(own, below, map.marker, fringe);
        return pixel_has_data(own, map.marker) ? phase_survey{own, own, 1, breaks} : survey_none();
    };
    *survey = survey_none();
    return fold_pixels(ws->lane, {map.width, map.height}, survey, of_pixel, err);
}

bool gpu_phase_clear(const workspace *ws, void *memory, size_t bytes, struct error *err)
{
    return cuda_ok(cudaMemsetAsync(memory, 0, bytes, ws->lane->stream), err);
}

void gpu_phase_pass(const workspace *ws, unwrap_pass pass, const unwrapping *given)
{
    unwrapping job = *given;
    extent size = {job.wrapped.width, job.wrapped.height};
#define X(name)                                                                                    \
    if (pass == PASS_##name)                                                                       \
        for_pixels(ws->lane, size,                                                                 \
                   [=] __device__(int row, int column) { unwrap_##name(&job, row, column); });
    UNWRAP_PASSES(X)
#undef X
}

bool gpu_phase_gather(const workspace *ws, const frame *given, const position *places, int count,
                      float *values, struct error *err)
{
    Scratch<position> sent(ws->lane);
    Scratch<float> found(ws->lane);
    if (!sent.send(places, count, err) || !found.take(count, err))
        return false;
    frame map = *given;
    const position *at = sent;
    float *to = found;
    for_pixels(ws->lane, {count, 1},
               [=] __device__(int, int i) { to[i] = frame_row(&map, at[i].row)[at[i].column]; });
    return lane_receive(ws->lane, values, found, count * sizeof *values, err);
}

/* A warp for each run. */
bool gpu_phase_shift(const workspace *ws, const patch *image, const shifted_run *runs, int count,
                     struct error *err)
{
    constexpr int AT_ONCE =
        1 << 18; /* which keeps a launch within CUDA's limit on its rows of blocks */
    Scratch<shifted_run> sent(ws->lane);
    if (!sent.send(runs, count, err))
        return false;
    patch to = *image;
    for (int first = 0; first < count; first += AT_ONCE) {
        const shifted_run *list = sent + first;
        for_pixels(ws->lane, {WARP, min_int(AT_ONCE, count - first)},
                   [=] __device__(int i, int thread) {
                       shifted_run run = list[i];
                       for (int column = run.columns.first + thread; column <= run.columns.last;
                            column += WARP)
                           patch_row(&to, run.row)[column] += run.shift;
                   });
    }
    return true;
}

#define ENTRY(name) gpu_phase_##name,
const phase_ops gpu_phase_ops = {PHASE_OPS(ENTRY)};
