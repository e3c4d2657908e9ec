#include "optics/phase/samples.h"

#include "optics/cpu/phase/demodulate.h"

#include <stdlib.h>

enum { FIRST_LOOK = 4096, MOST_TRIES = 64 * FRINGE_SAMPLES, LEAST_SAMPLES = 48 };

/* Samples are so many times the mask's threshold, which keeps out stray fringes that just reach it.
 */
#define WELL_WITHIN 1.4

/* So few of the first look may be hot pixels, and the pupil must have more. */
enum { BRIGHTEST = 8 };

struct demodulation demodulation_of(const struct stack *stack, bool is_mosaic,
                                    const struct fringe_model *model)
{
    struct demodulation job = {*stack, .is_mosaic = is_mosaic};
    job.stack.full_scale = (float)model->full_scale;
    for (int i = 0; i < model->count; i++) {
        const struct frame_model *frame = &model->frames[i];
        job.exposures[i] = (struct exposure){
            (float)(remainder(frame->step_deg, 360) / 360), (float)(frame->tilt_x_deg / 360),
            (float)(frame->tilt_y_deg / 360), (float)(1 / frame->gain)};
    }
    return job;
}

/* Hoare's selection: puts at `rank` the value that sorting would, with none greater before it. */
static float select_rank(float *values, int count, int rank)
{
    for (int low = 0, high = count - 1; low < high;) {
        float pivot = values[rank];
        int i = low, j = high;
        while (i <= j) {
            while (values[i] < pivot)
                i++;
            while (values[j] > pivot)
                j--;
            if (i <= j) {
                float held = values[i];
                values[i++] = values[j];
                values[j--] = held;
            }
        }
        low = j < rank ? i : low;
        high = rank < i ? j : high;
    }
    return values[rank];
}

float samples_median(struct fringe_samples *samples, const float *values)
{
    int count = 0;
    for (int i = 0; i < samples->count; i++)
        if (!isnan(samples->phase[i]))
            samples->sorted[count++] = values[i];
    return count > 0 ? select_rank(samples->sorted, count, count / 2) : 0;
}

/* The median of the bright values, among which may lie any number of dark ones. Reorders them. */
static float pupil_level(float *values, int count)
{
    float level = select_rank(values, count, count - BRIGHTEST);
    for (int round = 0; round < 8; round++) {
        int dark = 0;
        for (int i = 0; i < count; i++)
            dark += values[i] < level / 2;
        level = select_rank(values, count, (dark + count) / 2);
    }
    return level;
}

/* Off the frame's edge, and by two irrational steps, since even ones could keep time with the
 * fringes. */
static struct position place_of(const struct stack *stack, uint32_t number)
{
    uint64_t down = number * 0xC13FA9A9U, across = number * 0x91E10DA5U;
    return (struct position){1 + (int)(down * (stack->height - 2) >> 32),
                             1 + (int)(across * (stack->width - 2) >> 32)};
}

/* A measure of the modulation that needs no steps: how far the counts vary. */
static float swing_at(const struct fringe_samples *samples, const struct cell *cell,
                      struct position at)
{
    const struct stack *stack = &samples->stack;
    if (samples->is_mosaic)
        return modulation_shown(mosaic_solve(stack, stack->type, cell, at.row, at.column));
    float first = 0, sum = 0, squares = 0;
    int count = 0;
    for (int frame = 0; frame < stack->frames; frame++) {
        float value = count_at(stack, stack->type, frame, at.row, at.column);
        if (!(fabsf(value) <= stack->full_scale))
            continue;
        first = count++ ? first : value;
        sum += value - first;
        squares += (value - first) * (value - first);
    }
    float variance = squares - sum * sum / (float)max_int(count, 1);
    return variance > 0 ? sqrtf(variance) : 0;
}

/* A camera of 12 bits saturates far below its 16-bit type. Counts then heap up at their greatest.
 */
static void find_full_scale(struct fringe_samples *samples)
{
    float greatest[2] = {-INFINITY, -INFINITY};
    int times[2] = {0, 0};
    for (int frame = 0; frame < samples->stack.frames; frame++)
        for (int i = 0; i < samples->count; i++) {
            float count = samples->counts[frame][i];
            if (count > greatest[0])
                greatest[1] = greatest[0], times[1] = times[0], greatest[0] = count, times[0] = 0;
            else if (count > greatest[1] && count < greatest[0])
                greatest[1] = count, times[1] = 0;
            times[0] += count == greatest[0];
            times[1] += count == greatest[1];
        }
    if (times[0] > 4 * times[1] + 16)
        samples->stack.full_scale = fminf(samples->stack.full_scale, greatest[0]);
}

static void describe_samples(struct fringe_samples *samples)
{
    const struct stack *stack = &samples->stack;
    struct bounds box = {{stack->width, 0}, {stack->height, 0}};
    for (const struct position *at = samples->places; at < samples->places + samples->count; at++)
        box = (struct bounds){
            {min_int(box.columns.first, at->column), max_int(box.columns.last, at->column)},
            {min_int(box.rows.first, at->row), max_int(box.rows.last, at->row)}};
    for (int i = 0; i < samples->count; i++) {
        double values[LIGHT_TERMS];
        polynomials_at(samples->places[i], box, LIGHT_DEGREE, values);
        for (int term = 0; term < LIGHT_TERMS; term++)
            samples->polynomials[term][i] = values[term];
        samples->x[i] = stack_x(stack, samples->places[i].column);
        samples->y[i] = stack_y(stack, samples->places[i].row);
    }
}

bool samples_choose(struct fringe_samples *samples, const struct fringe_model *model,
                    struct error *err)
{
    const struct stack *stack = &samples->stack;
    struct demodulation job = demodulation_of(stack, samples->is_mosaic, model);
    struct cell cell = cell_of(&job);
    for (int i = 0; i < FIRST_LOOK; i++)
        samples->sorted[i] = swing_at(samples, &cell, place_of(stack, i));
    float least = (float)fmin(WELL_WITHIN * samples->min_modulation, 0.95) *
                  pupil_level(samples->sorted, FIRST_LOOK);
    samples->count = 0;
    for (int i = 0; i < MOST_TRIES && samples->count < FRINGE_SAMPLES; i++) {
        struct position at = place_of(stack, i);
        if (!(swing_at(samples, &cell, at) > least))
            continue;
        for (int frame = 0; frame < stack->frames; frame++)
            samples->counts[frame][samples->count] =
                count_at(stack, stack->type, frame, at.row, at.column);
        samples->places[samples->count++] = at;
    }
    if (samples->count < LEAST_SAMPLES)
        return error_set(
            err, ERR_NO_FRINGES,
            samples->is_mosaic
                ? "the pixels of each 2 x 2 cell are alike, so there are no fringes"
                : "the frames are all alike; check the light, and that the phase shifter moves");
    describe_samples(samples);
    find_full_scale(samples);
    return true;
}

void samples_solve(struct fringe_samples *samples, const struct fringe_model *model)
{
    struct demodulation job = demodulation_of(&samples->stack, samples->is_mosaic, model);
    struct cell cell = cell_of(&job);
    for (int i = 0; samples->is_mosaic && i < samples->count; i++) {
        struct fringe fringe = mosaic_solve(&job.stack, job.stack.type, &cell,
                                            samples->places[i].row, samples->places[i].column);
        samples->bias[i] = fringe.bias;
        samples->modulation[i] = modulation_shown(fringe);
        samples->phase[i] = phase_shown(fringe);
        samples->misfit[i] = fringe.misfit;
    }
    for (int i = 0; !samples->is_mosaic && i < samples->count; i += FRINGE_BATCH)
        solve_pixels(&job,
                     (struct pixel_list){samples->x + i, samples->y + i, samples->counts[0] + i,
                                         FRINGE_SAMPLES, min_int(FRINGE_BATCH, samples->count - i)},
                     (struct fringe_list){samples->bias + i, samples->modulation + i,
                                          samples->phase + i, samples->misfit + i});
}

VECTORISED bool samples_smooth(struct fringe_samples *samples, const float *values, int terms,
                               float *smooth, struct error *err)
{
    int count = samples->count;
    double coeffs[REGRESSORS];
    for (int term = 0; term < terms; term++)
        for (int i = 0; i < count; i++) {
            double value = samples->polynomials[term][i];
            samples->columns[term][i] = isnan(samples->phase[i]) ? 0 : value;
        }
    for (int i = 0; i < count; i++) {
        double value = values[i];
        samples->columns[terms][i] = isnan(samples->phase[i]) ? 0 : value;
    }
    regression_of_columns(&samples->regression, samples->columns[0], FRINGE_SAMPLES, terms, count);
    if (!regression_fit(&samples->regression, terms, coeffs, err))
        return false;
    fill_pixels(smooth, count, 0);
    for (int term = 0; term < terms; term++)
        for (int i = 0; i < count; i++)
            smooth[i] += (float)(coeffs[term] * samples->polynomials[term][i]);
    return true;
}
