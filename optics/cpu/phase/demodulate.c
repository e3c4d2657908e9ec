/* Phase and modulation, a batch of a row at a time. */

#include "optics/cpu/phase/phase.h"

struct rows {
    const struct demodulation *job;
    const struct patch *shown;
    const struct bitmask *modulated, *phased;
    float *across; /* for each frame, a row of the cosines of shift_across, and one of its sines */
};

struct batch {
    int row;
    struct span columns;
    struct fringe_list found;
};

static inline void solve_stack(const struct stack *stack, enum count_type type,
                               const struct rows *rows, struct batch batch)
{
    float sums[FRINGE_SUMS * FRINGE_BATCH] = {0}, counts[FRINGE_BATCH];
    int first = batch.columns.first, count = span_length(batch.columns);
    for (int frame = 0; frame < stack->frames; frame++) {
        struct exposure exposure = rows->job->exposures[frame];
        struct phasor down = shift_down(stack, exposure, batch.row);
        const float *cosines = rows->across + (ptrdiff_t)2 * frame * stack->width + first,
                    *sines = cosines + stack->width;
        for (int i = 0; i < count; i++)
            counts[i] = count_at(stack, type, frame, batch.row, first + i);
        for (int i = 0; i < count; i++)
            fringe_add(sums + i, FRINGE_BATCH, counts[i], stack->full_scale, exposure.per_gain,
                       phasor_product((struct phasor){cosines[i], sines[i]}, down));
    }
    INDEPENDENT
    for (int i = 0; i < count; i++)
        fringe_store(batch.found, i, fringe_solve(sums + i, FRINGE_BATCH));
}

static inline void solve_mosaic(const struct stack *stack, enum count_type type, struct cell cell,
                                struct batch batch)
{
    float counts[MOSAIC_COUNTS * FRINGE_BATCH];
    int first = batch.columns.first;
    for (int which = 0; which < MOSAIC_COUNTS; which++)
        for (int i = 0; i < span_length(batch.columns); i++)
            counts[which * FRINGE_BATCH + i] =
                mosaic_count(stack, type, which, batch.row, first + i);
    INDEPENDENT
    for (int i = 0; i < span_length(batch.columns); i++)
        fringe_store(batch.found, i,
                     mosaic_solve(counts + i, FRINGE_BATCH, stack->full_scale, &cell,
                                  mosaic_step(stack, batch.row, first + i)));
}

VECTORISED static void demodulate_row(const void *context, int row)
{
    const struct rows *rows = context;
    const struct demodulation *job = rows->job;
    const struct stack stack = job->stack;
    const struct mask_limits limits = job->limits;
    const enum fringe_view view = job->shown;
    float bias[FRINGE_BATCH], modulation[FRINGE_BATCH], phase[FRINGE_BATCH], misfit[FRINGE_BATCH],
        *shown = patch_row(rows->shown, row);
    uint8_t modulated[FRAME_MAX_SIDE], phased[FRAME_MAX_SIDE];
    int edge = job->is_mosaic,
        end = row < edge || row >= stack.height - edge ? 0 : stack.width - edge;
    for (int column = 0; edge && column < stack.width; column += end ? end : 1)
        shown[column] = NAN, modulated[column] = phased[column] = false;
    for (int first = edge; first < end; first += FRINGE_BATCH) {
        struct batch batch = {row,
                              {first, min_int(first + FRINGE_BATCH, end) - 1},
                              {bias, modulation, phase, misfit}};
        if (job->is_mosaic)
            WITH_TYPE(&stack, solve_mosaic, cell_of(job), batch);
        else
            WITH_TYPE(&stack, solve_stack, rows, batch);
        for (int i = 0; i < span_length(batch.columns); i++) {
            struct fringe fringe = {bias[i], modulation[i], phase[i], misfit[i]};
            shown[first + i] = fringe_shown(fringe, view);
            modulated[first + i] = is_modulated(fringe, limits);
            phased[first + i] = has_phase(fringe, limits);
        }
    }
    pack_flags(modulated, rows->modulated, row);
    pack_flags(phased, rows->phased, row);
}

bool cpu_phase_hold(const struct workspace *ws, struct stack *stack, struct error *err)
{
    (void)ws, (void)stack, (void)err;
    return true;
}

bool cpu_phase_demodulate(const struct workspace *ws, const struct demodulation *job,
                          const struct patch *shown, struct bitmask *modulated,
                          struct bitmask *phased, struct error *err)
{
    const struct stack *stack = &job->stack;
    float *across = alloc_zeroed(sizeof(struct phasor) * stack->frames * stack->width, err),
          *next = across;
    if (!across)
        return false;
    for (int frame = 0; frame < stack->frames; frame++, next += stack->width)
        for (int column = 0; column < stack->width; column++, next++) {
            struct phasor shift = shift_across(stack, job->exposures[frame], column);
            next[0] = shift.cosine, next[stack->width] = shift.sine;
        }
    parallel_rows(ws, shown->window, demodulate_row,
                  &(struct rows){job, shown, modulated, phased, across});
    free(across);
    return true;
}
