#include "optics/phase/quality.h"

#include "optics/fit/cholesky.h"
#include "optics/fit/eigen.h"
#include "optics/phase/levels.h"

#include <stdlib.h>
#include <string.h>

#define MOST_MISFIT 0.5
#define MOST_MISFIT_OF_FEW_FRINGES 0.05
#define MOST_MISFIT_OF_MOSAIC 0.2
#define MOST_RIPPLE_RAD 0.04

/* The frames may disagree by this much of the modulation, or by this share of the whole misfit. A
 * real stack in moving air reaches 0.034, which is 0.23 of its misfit. */
#define MOST_DISCORD 0.03
#define MOST_DISCORD_OF_MISFIT 0.33

/* Noise gives no frame so many times the median's squared misfit, unless there are fewer frames. */
enum { ODD_FRAME_SQUARES = 4, ENOUGH_FRAMES = 6 };

/* A pixel may leave so many times the misfit that this share of them stay within. Normal noise goes
 * beyond that in under one pixel in a million million. It may always leave this much of the
 * modulation. */
#define USUAL_SHARE 0.9
#define MOST_OF_USUAL_MISFIT 4.5
#define HARMLESS_MISFIT 0.02

/* Of the counts. Calibration can then hide the ripple from the modulation, but not from the phase.
 */
#define MOST_BLACK 0.25

/* With few fringes, simulated stacks that were shaken by more erred by up to 20 thousandths of one.
 */
#define MOST_TILT_DEG 25
#define MOST_TILT_OF_FOUR_FRAMES_DEG 5

/* A lamp that flickers over still fringes gives a steady phase, and about its own share as
 * contrast. */
#define LEAST_CONTRAST 0.1

/* The first four waves are the cosines and sines of the phase and of twice the phase. */
enum { HARMONICS = 4, LOW_WAVES = 4, ALL_TERMS = LIGHT_TERMS + WAVE_TERMS };

/* Four harmonics of the phase, and the low waves times x and y. The scratch gets the modulation
 * over its smooth fit. Samples that are ill posed get zeros. */
VECTORISED static void fill_waves(struct fringe_samples *samples)
{
    float (*waves)[SAMPLE_ROOM] = samples->columns + LIGHT_TERMS, *used = samples->columns[0];
    int count = samples->count;
    for (int harmonic = 0; harmonic < HARMONICS; harmonic++)
        for (int i = 0; i < count; i++) {
            float phase = samples->phase[i],
                  turns = (float)(harmonic + 1) * (isnan(phase) ? 0 : phase);
            waves[2 * harmonic][i] = used[i] * turn_cosine(turns);
            waves[2 * harmonic + 1][i] = used[i] * turn_sine(turns);
        }
    for (int wave = 0; wave < 2 * LOW_WAVES; wave++)
        for (int i = 0; i < count; i++)
            waves[2 * HARMONICS + wave][i] =
                waves[wave / 2][i] * samples->polynomials[1 + wave % 2][i];
    for (int i = 0; i < count; i++) {
        float ratio = samples->modulation[i] / samples->smooth_modulation[i];
        samples->scratch[i] = ((used[i] > 0) & (samples->smooth_modulation[i] > 0)) ? ratio - 1 : 0;
    }
}

/* In dense fringes a mosaic ripples at twice the phase, with a sign that alternates from pixel to
 * pixel. */
VECTORISED static void fill_mosaic_waves(struct fringe_samples *samples)
{
    float (*waves)[SAMPLE_ROOM] = samples->columns + LIGHT_TERMS;
    for (int wave = 0; wave < 6; wave++)
        for (int i = 0, axes = 1 + wave / 2; i < samples->count; i++) {
            int odd = (samples->places[i].column & axes) ^ (samples->places[i].row & axes >> 1);
            waves[WAVE_TERMS - 1 - wave][i] = (float)(1 - 2 * (odd & 1)) * waves[2 + wave % 2][i];
        }
}

/* Twice the least variance of any mix of the low waves, once the lighting has taken what it can. */
static bool find_diversity(const struct regression *regression, const double *light,
                           double *diversity, struct error *err)
{
    double whitened[LOW_WAVES][REGRESSORS] = {0}, left[LOW_WAVES][LOW_WAVES];
    struct eigen_range range;
    for (int i = 0; i < LOW_WAVES; i++) {
        memcpy(whitened[i], regression->gram[LIGHT_TERMS + i], LIGHT_TERMS * sizeof(double));
        cholesky_forward(light, LIGHT_TERMS, whitened[i]);
        for (int j = 0; j <= i; j++)
            left[i][j] = left[j][i] = (regression->gram[LIGHT_TERMS + i][LIGHT_TERMS + j] -
                                       dot(whitened[i], whitened[j], LIGHT_TERMS)) /
                                      regression->gram[0][0];
    }
    if (!eigen_range_of((struct submatrix){left[0], LOW_WAVES, (int[]){0, 1, 2, 3}, LOW_WAVES},
                        &range))
        return error_no_memory(err);
    *diversity = fmax(2 * range.least, 0);
    return true;
}

/* A wrong step ripples the phase and the modulation alike, and only the modulation's truth is
 * smooth. */
static bool find_ripple(struct fringe_samples *samples, struct fringe_quality *quality,
                        struct error *err)
{
    struct regression *regression = &samples->light;
    double all[REGRESSORS], smooth[REGRESSORS];
    if (!samples_smooth(samples, samples->modulation, LIGHT_TERMS, samples->smooth_modulation, err))
        return false;
    fill_waves(samples);
    if (samples->is_mosaic)
        fill_mosaic_waves(samples);
    regression_take_columns(regression, samples_columns(samples, 0), LIGHT_TERMS, ALL_TERMS);
    regression_take_values(regression, samples_columns(samples, 0), ALL_TERMS, samples->scratch);
    double *light = regression_solve(regression, LIGHT_TERMS, smooth, err),
           used = regression->gram[0][0];
    bool ok = light && regression_fit(regression, ALL_TERMS, all, err) &&
              find_diversity(regression, light, &quality->diversity, err);
    free(light);
    if (!ok)
        return false;
    /* The waves also take their share of what is only speckle. */
    double explained = dot(all, regression->right, ALL_TERMS),
           speckle = WAVE_TERMS / used *
                     (column_dot(samples->scratch, samples->scratch, samples->count) - explained);
    quality->ripple_rad =
        sqrt(fmax(explained - dot(smooth, regression->right, LIGHT_TERMS) - speckle, 0) / used);
    quality->spread = fmax(
        1 - hypot(regression->gram[LIGHT_TERMS][0], regression->gram[LIGHT_TERMS + 1][0]) / used,
        0);
    return true;
}

bool quality_measure(struct fringe_samples *samples, const struct fringe_model *model,
                     struct fringe_quality *quality, struct error *err)
{
    samples_solve(samples, model);
    double posed = samples->light.gram[0][0];
    for (int i = 0; i < samples->count; i++)
        samples->scratch[i] = isnan(samples->phase[i]) ? 0 : samples->misfit[i];
    double squares = column_dot(samples->scratch, samples->columns[0], samples->count);
    double modulation = quality->modulation = samples_quantile(samples, samples->modulation, 0.5);
    if (2 * posed <= samples->count || !(modulation > 0))
        return error_set(err, ERR_NO_FRINGES,
                         "%.0f%% of the pixels have no phase, as %s; lower the exposure%s",
                         100 - 100.0 * posed / samples->count,
                         samples->is_mosaic ? "they are saturated"
                                            : "they are saturated or the steps are too alike",
                         samples->is_mosaic ? "" : ", or take steps that go round a fringe");
    quality->misfit = model->count > LEAST_FRAMES ? sqrt(fmax(squares, 0) / posed) / modulation : 0;
    quality->contrast =
        modulation / fmax(samples_quantile(samples, samples->bias, 0.5), modulation);
    return find_ripple(samples, quality, err);
}

void choose_limits(struct fringe_samples *samples, struct fringe_quality *quality,
                   struct fringe_model *model)
{
    double usual = sqrt(fmax(samples_quantile(samples, samples->misfit, USUAL_SHARE), 0));
    model->least_modulation = samples->min_modulation * quality->modulation;
    model->most_misfit = fmax(MOST_OF_USUAL_MISFIT * usual, HARMLESS_MISFIT * quality->modulation);
    int unmodulated = 0;
    for (int i = 0; i < samples->count; i++)
        unmodulated += samples->modulation[i] <= (float)model->least_modulation;
    quality->unmodulated = (double)unmodulated / samples->count + samples_saturated(samples);
}

VECTORISED static double black_share(const struct fringe_samples *samples)
{
    int black = 0;
    for (int frame = 0; frame < samples->stack.frames; frame++)
        for (int i = 0; i < samples->count; i++)
            black += samples->counts[frame][i] == 0;
    return (double)black / samples->stack.frames / samples->count;
}

/* The scratch gets what the model leaves of one frame, over the modulation. */
VECTORISED static void find_left(struct fringe_samples *samples, const struct demodulation *job,
                                 int frame, float *restrict used)
{
    struct exposure exposure = job->exposures[frame];
    float full_scale = job->stack.full_scale, most_misfit = job->limits.most_misfit,
          least_modulation = job->limits.least_modulation;
    INDEPENDENT
    for (int i = 0, count = samples->count; i < count; i++) {
        float seen = samples->counts[frame][i], phase = samples->phase[i],
              modulation = samples->modulation[i];
        bool fits = !isnan(phase) & is_usable(seen, full_scale) &
                    (samples->misfit[i] <= most_misfit) & (modulation > least_modulation);
        float angle = (fits ? phase : 0) + shift_at(exposure, samples->x[i], samples->y[i]),
              left =
                  (seen * exposure.per_gain - samples->bias[i]) / modulation - turn_cosine(angle);
        used[i] = fits ? 1.0F : 0.0F;
        samples->scratch[i] = fits ? left : 0;
    }
}

/* Takes from the scratch what the lighting and the waves explain, such as a camera's gamma. */
VECTORISED static void take_out_waves(struct fringe_samples *samples, const double *factor,
                                      const float *used)
{
    double coeffs[REGRESSORS] = {0}; /* the solve needs zeros after the last */
    int count = samples->count;
    regression_take_values(&samples->light, samples_columns(samples, 0), ALL_TERMS,
                           samples->scratch);
    memcpy(coeffs, samples->light.right, sizeof(double[ALL_TERMS]));
    cholesky_forward(factor, ALL_TERMS, coeffs);
    cholesky_back(factor, ALL_TERMS, coeffs);
    for (int term = 0; term < ALL_TERMS; term++) {
        float coeff = (float)coeffs[term];
        INDEPENDENT
        for (int i = 0; i < count; i++)
            samples->scratch[i] -= coeff * used[i] * samples->columns[term][i];
    }
}

/* The cosine of the phase from each sample to a later one of its row, or 0. */
VECTORISED static void find_likeness(const struct fringe_samples *samples, int lag,
                                     float *restrict likeness)
{
    int pairs = samples->count - lag;
    for (int i = 0; i < pairs; i++) {
        float rise = samples->phase[i + lag] - samples->phase[i];
        bool paired = !isnan(rise) & (samples->places[i + lag].row == samples->places[i].row);
        likeness[i] = (paired ? 1.0F : 0.0F) * turn_cosine(paired ? rise : 0);
    }
    fill_pixels(likeness + pairs, lag, 0);
}

VECTORISED static void add_products(const float *left, const float *to_next, const float *to_second,
                                    int count, float *restrict products)
{
    for (int i = 0; i < count - 2; i++)
        products[i] += left[i] * (left[i + 1] * to_next[i] + left[i + 2] * to_second[i]);
}

/*
 * The part of the misfit that is not noise. Frames of different shapes leave fringes in it, which
 * nearby samples share as far as their phases are alike; three standard errors come off that. A
 * frame with quite other fringes leaves more than the rest.
 */
static bool find_discord(struct fringe_samples *samples, const struct fringe_model *model,
                         double *discord, struct error *err)
{
    struct demodulation job = demodulation_of(&samples->stack, false, model);
    float to_next[SAMPLE_ROOM], to_second[SAMPLE_ROOM], used[SAMPLE_ROOM],
        products[SAMPLE_ROOM] = {0}, squares[MOST_FRAMES], worst = 0, *left = samples->scratch;
    double coeffs[REGRESSORS], *factor;
    int count = samples->count, frames = model->count;
    if (!find_ripple(samples, &(struct fringe_quality){0}, err) || /* for its waves */
        !(factor = regression_solve(&samples->light, ALL_TERMS, coeffs, err)))
        return false;
    find_likeness(samples, 1, to_next);
    find_likeness(samples, 2, to_second);
    for (int frame = 0; frame < frames; frame++) {
        find_left(samples, &job, frame, used);
        take_out_waves(samples, factor, used);
        add_products(left, to_next, to_second, count, products);
        squares[frame] =
            (float)(column_dot(left, left, count) / fmax(column_dot(used, used, count), 1));
        worst = fmaxf(worst, squares[frame]);
    }
    free(factor);
    double shared =
               (column_dot(products, samples->columns[0], count) -
                3 * sqrt(column_dot(products, products, count))) /
               fmax(column_dot(to_next, to_next, count) + column_dot(to_second, to_second, count),
                    1),
           odd = frames < ENOUGH_FRAMES
                     ? 0
                     : worst - ODD_FRAME_SQUARES * quantile_of(squares, frames, 0.5);
    *discord = sqrt(fmax(fmax(shared, odd), 0) / frames);
    return true;
}

bool quality_judge(struct fringe_samples *samples, const struct fringe_model *model,
                   const struct fringe_quality *quality, struct warnings *warnings,
                   struct error *err)
{
    bool few_fringes = quality->diversity <= ENOUGH_DIVERSITY;
    double tilt_deg = 0, discord = 0, black = black_share(samples);
    for (int i = 0; i < model->count; i++)
        tilt_deg = fmax(tilt_deg, hypot(model->frames[i].tilt_x_deg, model->frames[i].tilt_y_deg));
    if (samples->is_mosaic && quality->misfit > MOST_MISFIT_OF_MOSAIC)
        return error_set(
            err, ERR_NO_FRINGES,
            "the frame is not a mosaic of fringes with these steps: what is left is %.2g of the "
            "modulation; check mosaic_deg, that the frame is raw, and that each fringe is 8 pixels "
            "wide",
            quality->misfit);
    if (quality->misfit > MOST_MISFIT)
        return error_set(err, ERR_NO_FRINGES,
                         "the frames are not fringes at any steps near these: what is left is %.2g "
                         "of the modulation; check "
                         "the frames' order, that there are fringes, that they move, and that they "
                         "fill a hundredth of the frame",
                         quality->misfit);
    if (!samples->is_mosaic && quality->misfit > MOST_DISCORD &&
        !find_discord(samples, model, &discord, err))
        return false;
    if (quality->contrast < LEAST_CONTRAST)
        warning_add(warnings, WARN_LOW_CONTRAST, "the modulation is only %.2g of the mean count",
                    quality->contrast);
    if (quality->ripple_rad > MOST_RIPPLE_RAD)
        warning_add(warnings, WARN_PRINT_THROUGH,
                    "the fringes ripple the phase by about %.0f thousandths of a fringe RMS",
                    1e3 * quality->ripple_rad / (2 * M_PI));
    else if (black > MOST_BLACK)
        warning_add(warnings, WARN_PRINT_THROUGH,
                    "%.0f%% of the counts are 0, so the dark fringes are clipped; raise the "
                    "camera's black level",
                    100 * black);
    else if (few_fringes && quality->misfit > MOST_MISFIT_OF_FEW_FRINGES)
        warning_add(warnings, WARN_PRINT_THROUGH,
                    "the steps leave %.2g of the modulation unexplained, and there are too few "
                    "fringes to correct them",
                    quality->misfit);
    else if (discord > fmax(MOST_DISCORD, MOST_DISCORD_OF_MISFIT * quality->misfit))
        warning_add(
            warnings, WARN_PRINT_THROUGH,
            "the frames disagree by %.2g of the modulation, beyond their noise; they may be "
            "of two parts or alignments, or the air moved",
            discord);
    else if (few_fringes &&
             tilt_deg > (model->count > 4 ? MOST_TILT_DEG : MOST_TILT_OF_FOUR_FRAMES_DEG))
        warning_add(warnings, WARN_PRINT_THROUGH,
                    "vibration tilts a frame by %.0f degrees of phase, and there are too few "
                    "fringes to tell that from the figure",
                    tilt_deg);
    else if (few_fringes && samples->stack.frames == LEAST_FRAMES)
        warning_add(warnings, WARN_PRINT_THROUGH,
                    "three frames with so few fringes cannot show whether the steps are right");
    return true;
}
