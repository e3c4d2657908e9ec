#include "optics/cpu/phase/demodulate.h"

#include "optics/cpu/phase/phase.h"

/* Once for each type, as a constant, so that the loops in it can be vectorised. */
#define WITH_TYPE(stack, function, ...)                                                            \
    ((stack)->type == COUNT_U8    ? function(stack, COUNT_U8, __VA_ARGS__)                         \
     : (stack)->type == COUNT_U16 ? function(stack, COUNT_U16, __VA_ARGS__)                        \
                                  : function(stack, COUNT_F32, __VA_ARGS__))

VECTORISED void solve_pixels(const struct demodulation *job, struct pixel_list pixels,
                             struct fringe_list found)
{
    float sums[FRINGE_SUMS * FRINGE_BATCH] = {0}, full_scale = job->stack.full_scale;
    for (int frame = 0; frame < job->stack.frames; frame++) {
        struct exposure exposure = job->exposures[frame];
        INDEPENDENT
        for (int i = 0; i < pixels.count; i++)
            fringe_add(sums + i, FRINGE_BATCH, pixels.counts[frame * pixels.apart + i], full_scale,
                       exposure, pixels.x[i], pixels.y[i]);
    }
    INDEPENDENT
    for (int i = 0; i < pixels.count; i++) {
        struct fringe fringe = fringe_solve(sums + i, FRINGE_BATCH);
        found.bias[i] = fringe.bias;
        found.modulation[i] = modulation_shown(fringe);
        found.phase[i] = phase_shown(fringe);

        found.misfit[i] = fringe.misfit;
    }
}

struct rows {
    const struct demodulation *job;
    const struct patch *phase, *modulation;
};

static inline void read_counts(const struct stack *stack, enum count_type type, int row,
                               struct span span, float *restrict counts)
{
    for (int frame = 0; frame < stack->frames; frame++, counts += FRINGE_BATCH)
        for (int i = 0; i < span_length(span); i++)
            counts[i] = count_at(stack, type, frame, row, span.first + i);
}

VECTORISED static void stack_row(const void *context, int row)
{
    const struct rows *rows = context;
    const struct stack stack = rows->job->stack;
    float counts[MOST_FRAMES * FRINGE_BATCH], x[FRINGE_BATCH], y[FRINGE_BATCH],
        unused[2][FRINGE_BATCH];
    fill_pixels(y, FRINGE_BATCH, stack_y(&stack, row));
    for (int first = 0; first < stack.width; first += FRINGE_BATCH) {
        struct span span = {first, min_int(first + FRINGE_BATCH, stack.width) - 1};
        WITH_TYPE(&stack, read_counts, row, span, counts);
        for (int i = 0; i < FRINGE_BATCH; i++)
            x[i] = stack_x(&stack, first + i);
        solve_pixels(rows->job, (struct pixel_list){x, y, counts, FRINGE_BATCH, span_length(span)},
                     (struct fringe_list){unused[0], patch_row(rows->modulation, row) + first,
                                          patch_row(rows->phase, row) + first, unused[1]});
    }
}

static inline void solve_mosaic(const struct stack *stack, enum count_type type, struct cell cell,
                                int row, float *phase, float *modulation)
{
    INDEPENDENT
    for (int column = 1; column < stack->width - 1; column++) {
        struct fringe fringe = mosaic_solve(stack, type, &cell, row, column);
        phase[column] = phase_shown(fringe);
        modulation[column] = modulation_shown(fringe);
    }
}

VECTORISED static void mosaic_row(const void *context, int row)
{
    const struct rows *rows = context;
    const struct stack stack = rows->job->stack;
    float *phase = patch_row(rows->phase, row), *modulation = patch_row(rows->modulation, row);
    bool inner = row > 0 && row < stack.height - 1;
    for (int column = 0; column < stack.width; column += inner ? stack.width - 1 : 1)
        phase[column] = NAN, modulation[column] = 0;
    if (inner)
        WITH_TYPE(&stack, solve_mosaic, cell_of(rows->job), row, phase, modulation);
}

bool cpu_phase_demodulate(const struct workspace *ws, const struct demodulation *job,
                          const struct patch *phase, const struct patch *modulation,
                          struct error *err)
{
    (void)err;
    parallel_rows(ws, phase->window, job->is_mosaic ? mosaic_row : stack_row,
                  &(struct rows){job, phase, modulation});
    return true;
}
