/* The operations on phase that take a thread for each pixel. */
#include "gpu/phase/phase.cuh"

__host__ __device__ inline phase_survey join(phase_survey a, phase_survey b)
{
    return survey_join(a, b);
}

bool gpu_phase_hold(const workspace *ws, stack *frames, struct error *err)
{
    const void *on_host = frames->counts;
    void *counts = gpu_alloc(ws, stack_bytes(frames), err);
    frames->counts = counts;
    return counts && lane_upload(ws->lane, counts, on_host, stack_bytes(frames), err);
}

template <count_type type>
static __device__ fringe solve_pixel(const demodulation &job, const cell &steps, int row,
                                     int column)
{
    const stack *frames = &job.stack;
    if (!job.is_mosaic) {
        float sums[FRINGE_SUMS] = {};
#pragma unroll 4
        for (int frame = 0; frame < frames->frames; frame++) {
            exposure own = job.exposures[frame];
            fringe_add(
                sums, 1, count_at(frames, type, frame, row, column), frames->full_scale,
                own.per_gain,
                phasor_product(shift_across(frames, own, column), shift_down(frames, own, row)));
        }
        return fringe_solve(sums, 1);
    }
    if (!extent_holds({frames->width - 2, frames->height - 2}, column - 1, row - 1))
        return {NAN, NAN, NAN, NAN};
    float counts[MOSAIC_COUNTS];
    for (int which = 0; which < MOSAIC_COUNTS; which++)
        counts[which] = mosaic_count(frames, type, which, row, column);
    return mosaic_solve(counts, 1, frames->full_scale, &steps, mosaic_step(frames, row, column));
}

template <count_type type>
static void solve_pixels(backend_lane *lane, demodulation job, patch shown, MaskWords modulated,
                         MaskWords phased)
{
    cell steps = cell_of(&job);
    for_pixels(lane, modulated.size, [=] __device__(int row, int column) {
        fringe found = {};
        if (column < job.stack.width) {
            found = solve_pixel<type>(job, steps, row, column);
            patch_row(&shown, row)[column] = fringe_shown(found, job.shown);
        }
        modulated.vote(row, column, is_modulated(found, job.limits));
        phased.vote(row, column, has_phase(found, job.limits));
    });
}

bool gpu_phase_demodulate(const workspace *ws, const demodulation *job, const patch *shown,
                          bitmask *modulated, bitmask *phased, struct error *err)
{
    MarkedMask first(ws->lane, modulated), second(ws->lane, phased);
    auto solve = job->stack.type == COUNT_U8    ? solve_pixels<COUNT_U8>
                 : job->stack.type == COUNT_U16 ? solve_pixels<COUNT_U16>
                                                : solve_pixels<COUNT_F32>;
    if (!first.take(err) || !second.take(err))
        return false;
    solve(ws->lane, *job, *shown, first.words(), second.words());
    return first.receive(err) && second.receive(err);
}

void gpu_phase_single_pass(const workspace *ws, single_pass pass, const single_frame *given)
{
    single_frame job = *given;
#define X(name)                                                                                    \
    if (pass == SINGLE_##name)                                                                     \
        for_pixels(ws->lane, extent_of(&job.out),                                                  \
                   [=] __device__(int row, int column) { single_##name(&job, row, column); });
    SINGLE_PASSES(X)
#undef X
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
