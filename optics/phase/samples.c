#include "optics/phase/samples.h"

#include "optics/phase/levels.h"

#include <string.h>

enum { MOST_LOOKS = 128, QUANTILE_SAMPLES = 1024 };

/* Samples are so many times the mask's threshold, which keeps out stray fringes that just reach it.
 */
#define WELL_WITHIN 1.4

struct demodulation demodulation_of(const struct stack *stack, bool is_mosaic,
                                    const struct fringe_model *model)
{
    struct demodulation job = {*stack, is_mosaic, SHOW_PHASE,
                               .limits = {(float)model->least_modulation,
                                          (float)(model->most_misfit * model->most_misfit)}};
    job.stack.full_scale = (float)model->full_scale;
    for (int i = 0; i < model->count; i++) {
        const struct frame_model *frame = &model->frames[i];
        job.exposures[i] = (struct exposure){
            (float)(remainder(frame->step_deg, 360) / 360), (float)(frame->tilt_x_deg / 360),
            (float)(frame->tilt_y_deg / 360), (float)(1 / frame->gain)};
    }
    return job;
}

/* Off the frame's edge, where a mosaic has no phase. Each four lie near enough along a row for
 * memory to give them at once. */
static struct position place_of(const struct stack *stack, uint32_t number)
{
    int apart = min_int(stack->width / 64, 13) | 1;
    struct position first = sample_place(
        (struct bounds){{1, stack->width - 2 - 3 * apart}, {1, stack->height - 2}}, number / 4);
    return (struct position){first.row, first.column + (int)(number % 4) * apart};
}

static inline void read_counts(const struct stack *stack, enum count_type type,
                               struct fringe_samples *samples)
{
    ptrdiff_t offsets[LOOK];
    for (int i = 0; i < LOOK; i++) {
        struct position at = samples->places[samples->count + i];
        offsets[i] = count_index(stack, 0, at.row, at.column);
    }
    for (int k = 0; k < counts_a_sample(stack); k++) {
        ptrdiff_t shift = samples->is_mosaic
                              ? count_index(stack, 0, k / 3, k % 3) - count_index(stack, 0, 1, 1)
                              : count_index(stack, k, 0, 0) - count_index(stack, 0, 0, 0);
        for (int i = 0; i < LOOK; i++)
            samples->counts[k][samples->count + i] = count_number(stack, type, offsets[i] + shift);
    }
}

static struct fringe_list list_of(struct fringe_samples *samples)
{
    return (struct fringe_list){samples->bias, samples->modulation, samples->phase,
                                samples->misfit};
}

VECTORISED static void solve_stack(struct fringe_samples *samples, const struct demodulation *job,
                                   int first, int count)
{
    float sums[FRINGE_SUMS * FRINGE_BATCH] = {0}, full_scale = job->stack.full_scale;
    for (int frame = 0; frame < job->stack.frames; frame++) {
        struct exposure exposure = job->exposures[frame];
        for (int i = first; i < first + count; i++)
            fringe_add(sums + (i - first), FRINGE_BATCH, samples->counts[frame][i], full_scale,
                       exposure.per_gain,
                       phasor_of(shift_at(exposure, samples->x[i], samples->y[i])));
    }
    for (int i = first; i < first + count; i++)
        fringe_store(list_of(samples), i, fringe_solve(sums + (i - first), FRINGE_BATCH));
}

VECTORISED static void solve_mosaic(struct fringe_samples *samples, const struct demodulation *job,
                                    int first, int count)
{
    const struct stack stack = job->stack;
    const struct cell cell = cell_of(job);
    int own[LOOK];
    for (int i = 0; i < count; i++)
        own[i] =
            mosaic_step(&stack, samples->places[first + i].row, samples->places[first + i].column);
    INDEPENDENT
    for (int i = first; i < first + count; i++)
        fringe_store(list_of(samples), i,
                     mosaic_solve(samples->counts[0] + i, SAMPLE_ROOM, stack.full_scale, &cell,
                                  own[i - first]));
}

/* A measure of the modulation that needs no steps: how far the counts vary. Their sums are taken
 * from the first, so that equal ones give 0. */
VECTORISED static void find_swings(struct fringe_samples *samples)
{
    float firsts[LOOK] = {0}, known[LOOK] = {0}, sums[LOOK] = {0}, squares[LOOK] = {0},
          full_scale = samples->stack.full_scale;

    for (int frame = 0, start = samples->count; frame < samples->stack.frames; frame++)
        for (int i = 0; i < LOOK; i++) {
            float count = samples->counts[frame][start + i], before = firsts[i],
                  first = known[i] > 0 ? before : count;
            bool is_known = fabsf(count) <= full_scale;
            float rise = is_known ? count - first : 0;
            firsts[i] = first;
            known[i] += is_known ? 1.0F : 0.0F;
            sums[i] += rise;
            squares[i] += rise * rise;
        }
    for (int i = 0, first = samples->count; i < LOOK; i++) {
        float variance = squares[i] - sums[i] * sums[i] / known[i];
        samples->modulation[first + i] = sqrtf(variance > 0 ? variance : 0);
    }
}

/* Tries more pixels, after those that have been kept. */
static void take_look(struct fringe_samples *samples, const struct demodulation *job, int look)
{
    const struct stack stack = samples->stack;

    for (int i = 0; i < LOOK; i++)
        samples->places[samples->count + i] = place_of(&stack, look * LOOK + i);
    WITH_TYPE(&stack, read_counts, samples);
    if (samples->is_mosaic)
        solve_mosaic(samples, job, samples->count, LOOK);
    else
        find_swings(samples);
}

static void keep_modulated(struct fringe_samples *samples, float least)
{
    int kept[LOOK] = {0}, count = 0;
    for (int i = samples->count; i < samples->count + LOOK; i++) {
        kept[count] = i;
        count += samples->modulation[i] > least;
    }
    for (int i = 0; i < count; i++)
        samples->places[samples->count + i] = samples->places[kept[i]];
    for (int k = 0; k < counts_a_sample(&samples->stack); k++)
        for (int i = 0; i < count; i++)
            samples->counts[k][samples->count + i] = samples->counts[k][kept[i]];
    samples->count += count;
}

/* A camera of 12 bits saturates far below its 16-bit type. Counts then heap up at their greatest.
 */
static void find_full_scale(struct fringe_samples *samples)
{
    float greatest[2] = {-INFINITY, -INFINITY};
    int times[2] = {0, 0};
    for (int frame = 0; frame < counts_a_sample(&samples->stack); frame++)
        for (int i = 0; i < samples->count; i++) {
            float count = samples->counts[frame][i];
            if (!(count >= greatest[1]))
                continue;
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

VECTORISED static void describe_samples(struct fringe_samples *samples)
{
    const struct stack stack = samples->stack;
    struct bounds box = {{stack.width, 0}, {stack.height, 0}};
    int count = samples->count;
    for (const struct position *at = samples->places; at < samples->places + count; at++)
        box = (struct bounds){
            {min_int(box.columns.first, at->column), max_int(box.columns.last, at->column)},
            {min_int(box.rows.first, at->row), max_int(box.rows.last, at->row)}};
    samples->box = box;
    for (int i = 0; i < count; i++) {
        double values[LIGHT_TERMS];
        polynomials_at(samples->places[i], box, LIGHT_DEGREE, values);
        UNROLLED
        for (int term = 0; term < LIGHT_TERMS; term++)
            samples->polynomials[term][i] = (float)values[term];
        samples->x[i] = stack_x(&stack, samples->places[i].column);
        samples->y[i] = stack_y(&stack, samples->places[i].row);
        samples->columns[0][i] = NAN; /* so that the first solve weighs the polynomials */
    }
}

bool samples_choose(struct fringe_samples *samples, const struct fringe_model *model,
                    struct error *err)
{
    struct demodulation job = demodulation_of(&samples->stack, samples->is_mosaic, model);
    float level = 0;
    samples->count = 0;
    for (int look = 0; look < MOST_LOOKS && samples->count < ENOUGH_SAMPLES; look++) {
        take_look(samples, &job, look);
        if (look == 0)
            level = pupil_level(memcpy(samples->scratch, samples->modulation, sizeof(float[LOOK])),
                                LOOK);
        keep_modulated(samples, (float)fmin(WELL_WITHIN * samples->min_modulation, 0.95) * level);
    }
    samples->count -= samples->count % COLUMN_LANES;
    if (samples->count == 0)
        return error_set(
            err, ERR_NO_FRINGES,
            samples->is_mosaic
                ? "the pixels of each 2 x 2 cell are alike, so there are no fringes"
                : "the frames are all alike; check the light, and that the phase shifter moves");
    describe_samples(samples);
    find_full_scale(samples);
    return true;
}

/* The same samples are nearly always well posed as the last time, and the lighting's matrix then
 * stands. */
VECTORISED static void weigh_polynomials(struct fringe_samples *samples)
{
    int count = samples->count, changes = 0;
    for (int i = 0; i < count; i++)
        changes += samples->columns[0][i] != (isnan(samples->phase[i]) ? 0.0F : 1.0F);
    if (changes == 0)
        return;
    for (int term = 0; term < LIGHT_TERMS; term++)
        for (int i = 0; i < count; i++)
            samples->columns[term][i] =
                (isnan(samples->phase[i]) ? 0.0F : 1.0F) * samples->polynomials[term][i];
    regression_take_columns(&samples->light, samples_columns(samples, 0), 0, LIGHT_TERMS);
}

void samples_solve(struct fringe_samples *samples, const struct fringe_model *model)
{
    struct demodulation job = demodulation_of(&samples->stack, samples->is_mosaic, model);
    for (int i = 0; i < samples->count; i += FRINGE_BATCH)
        (samples->is_mosaic ? solve_mosaic : solve_stack)(
            samples, &job, i, min_int(FRINGE_BATCH, samples->count - i));
    weigh_polynomials(samples);
}

float samples_quantile(struct fringe_samples *samples, const float *values, double share)
{
    int count = 0;
    for (int i = 0; i < samples->count && count < QUANTILE_SAMPLES; i++)
        if (!isnan(samples->phase[i]))
            samples->scratch[count++] = values[i];
    return quantile_of(samples->scratch, count, share);
}

VECTORISED bool samples_smooth(struct fringe_samples *samples, const float *values, int terms,
                               float *restrict smooth, struct error *err)
{
    int count = samples->count;
    double coeffs[REGRESSORS];
    for (int i = 0; i < count; i++) {
        float value = values[i];
        smooth[i] = isnan(samples->phase[i]) ? 0 : value;
    }
    regression_take_values(&samples->light, samples_columns(samples, 0), terms, smooth);
    if (!regression_fit(&samples->light, terms, coeffs, err))
        return false;
    fill_pixels(smooth, count, 0);
    for (int term = 0; term < terms; term++)
        for (int i = 0; i < count; i++)
            smooth[i] += (float)coeffs[term] * samples->polynomials[term][i];
    return true;
}

double samples_saturated(const struct fringe_samples *samples)
{
    const struct stack *stack = &samples->stack;
    int within = 0, saturated = 0;
    for (int i = 0; i < LOOK; i++) {
        struct position at = place_of(stack, i);
        double x = across_span(at.column, samples->box.columns),
               y = across_span(at.row, samples->box.rows);
        int frame = 0;
        while (frame < stack->frames &&
               count_at(stack, stack->type, frame, at.row, at.column) >= stack->full_scale)
            frame++;
        within += x * x + y * y < 1;
        saturated += x * x + y * y < 1 && frame == stack->frames;
    }
    return (double)saturated / max_int(within, 1);
}
