#include "optics/phase/self_calibration.h"

#include "optics/base/cancel.h"

#include <lapacke.h>

/* With few fringes, more rounds only drift. */
enum { MOST_ROUNDS = 12 };
#define SETTLED_RAD 1e-3

/* With few fringes the lighting gets fewer terms, and a new model must earn its place. */
enum { FEW_LIGHT_TERMS = 6 };
#define CLEARLY_BETTER 0.7

#define LEAST_AGREEMENT 0.3
#define DEGREES (180 / M_PI)

enum { STEP, TILT_X, TILT_Y, GAIN, UNKNOWNS };

/* The covariance of the frames, once each pixel has lost its own mean. */
static void find_covariance(const struct fringe_samples *samples, double *covariance)
{
    int frames = samples->stack.frames, used = 0;
    double sums[MOST_FRAMES] = {0}, own[MOST_FRAMES];
    for (int i = 0; i < samples->count; i++) {
        double mean = 0;
        for (int k = 0; k < frames; k++)
            mean += (own[k] = samples->counts[k][i]) / frames;
        used += isfinite(mean);
        for (int k = 0; isfinite(mean) && k < frames; k++) {
            sums[k] += own[k] -= mean;
            for (int j = 0; j <= k; j++)
                covariance[k * frames + j] += own[k] * own[j];
        }
    }
    for (int k = 0; k < frames; k++)
        for (int j = 0; j <= k; j++)
            covariance[k * frames + j] -= sums[k] * sums[j] / max_int(used, 1);
}

/* The two principal components are near to the cosine and the sine of the steps. */
bool guess_steps(const struct fringe_samples *samples, struct fringe_model *model,
                 struct error *err)
{
    int frames = model->count;
    double vectors[MOST_FRAMES * MOST_FRAMES] = {0}, values[MOST_FRAMES], work[8 * MOST_FRAMES],
                                 turning = 0;
    find_covariance(samples, vectors);
    if (LAPACKE_dsyev_work(LAPACK_COL_MAJOR, 'V', 'U', frames, vectors, frames, values, work,
                           COUNT_OF(work)) != 0)
        return error_set(err, ERR_NO_FRINGES,
                         "the steps cannot be found from these frames; give step_deg");
    const double *cosines = vectors + (ptrdiff_t)(frames - 1) * frames, *sines = cosines - frames;
    for (int k = 1; k < frames; k++) {
        double rise =
            remainder(atan2(sines[k], cosines[k]) - atan2(sines[k - 1], cosines[k - 1]), 2 * M_PI);
        model->frames[k].step_deg = model->frames[k - 1].step_deg + rise * DEGREES;
        turning += sin(rise);
    }
    for (int k = 1; turning < 0 && k < frames; k++)
        model->frames[k].step_deg *= -1;
    return true;
}

/* The derivatives of one frame's model at each sample, and then what that model leaves. */
VECTORISED static void linearise(struct fringe_samples *samples, int frame,
                                 struct exposure exposure, float full_scale)
{
    float (*columns)[SAMPLE_ROOM] = samples->columns + LIGHT_TERMS;
    INDEPENDENT
    for (int i = 0, count = samples->count; i < count; i++) {
        float seen = samples->counts[frame][i], phase = samples->phase[i], x = samples->x[i],
              y = samples->y[i];
        bool used = !isnan(phase) & is_usable(seen, full_scale);
        float angle = (used ? phase : 0) + shift_at(exposure, x, y), weight = used ? 1.0F : 0.0F,
              modulation = samples->smooth_modulation[i],
              slope = -weight * modulation * turn_sine(angle),
              level = weight * (samples->smooth_bias[i] + modulation * turn_cosine(angle));
        columns[STEP][i] = slope;
        columns[TILT_X][i] = slope * x;
        columns[TILT_Y][i] = slope * y;
        columns[GAIN][i] = level;
        columns[UNKNOWNS][i] = (used ? seen * exposure.per_gain : 0) - level;
    }
}

/* One Gauss-Newton step for each frame. What all frames share belongs to the part, and is left out.
 */
static bool improve(struct fringe_samples *samples, int light_terms, struct fringe_model *model,
                    double *moved, struct error *err)
{
    struct demodulation job = demodulation_of(&samples->stack, false, model);
    struct columns derivatives = samples_columns(samples, LIGHT_TERMS);
    double changes[MOST_FRAMES][REGRESSORS], shared[UNKNOWNS] = {0};
    samples_solve(samples, model);
    if (!cancel_check(err) ||
        !samples_smooth(samples, samples->bias, light_terms, samples->smooth_bias, err) ||
        !samples_smooth(samples, samples->modulation, light_terms, samples->smooth_modulation, err))
        return false;
    for (int k = 0; k < model->count; k++) {
        linearise(samples, k, job.exposures[k], job.stack.full_scale);
        regression_take_columns(&samples->of_frame, derivatives, 0, UNKNOWNS);
        regression_take_values(&samples->of_frame, derivatives, UNKNOWNS,
                               samples->columns[LIGHT_TERMS + UNKNOWNS]);
        if (!regression_fit(&samples->of_frame, UNKNOWNS, changes[k], err))
            return false;
        for (int i = 0; i < UNKNOWNS; i++)
            shared[i] += changes[k][i] / model->count;
    }
    *moved = 0;
    for (int k = 0; k < model->count; k++) {
        double *change = changes[k];
        for (int i = 0; i < UNKNOWNS; i++) {
            change[i] = fmax(fmin(change[i] - shared[i], M_PI), -M_PI);
            *moved = fmax(*moved, fabs(change[i]));
        }
        model->frames[k].step_deg += change[STEP] * DEGREES;
        model->frames[k].tilt_x_deg += change[TILT_X] * DEGREES;
        model->frames[k].tilt_y_deg += change[TILT_Y] * DEGREES;
        model->frames[k].gain = fmax(model->frames[k].gain + change[GAIN], 0.01);
    }
    return true;
}

bool self_calibrate(struct fringe_samples *samples, struct fringe_model *model,
                    struct fringe_quality *quality, struct error *err)
{
    if (!quality_measure(samples, model, quality, err))
        return false;
    if (quality->spread <= ENOUGH_SPREAD)
        return true;
    struct fringe_model refined = *model;
    struct fringe_quality gained = {.calibrated = true};
    int light_terms = quality->diversity > ENOUGH_DIVERSITY ? LIGHT_TERMS : FEW_LIGHT_TERMS;
    double moved = INFINITY;
    for (int round = 0; round < MOST_ROUNDS && moved > SETTLED_RAD; round++)
        if (!improve(samples, light_terms, &refined, &moved, err))
            return false;
    if (!quality_measure(samples, &refined, &gained, err))
        return false;
    if (gained.diversity > ENOUGH_DIVERSITY || gained.misfit < CLEARLY_BETTER * quality->misfit) {
        *model = refined;
        *quality = gained;
    } else {
        samples_solve(samples, model);
    }
    return true;
}

bool steps_agree(const struct fringe_model *found, const struct fringe_model *given)
{
    double together = 0, alone = 0;
    for (int k = 1; k < given->count; k++) {
        double wanted = sin((given->frames[k].step_deg - given->frames[k - 1].step_deg) / DEGREES);
        together +=
            wanted * sin((found->frames[k].step_deg - found->frames[k - 1].step_deg) / DEGREES);
        alone += wanted * wanted;
    }
    return together > LEAST_AGREEMENT * alone;
}
