#include "optics/phase/quality.h"

#include "optics/fit/cholesky.h"
#include "optics/fit/eigen.h"

#include <stdlib.h>
#include <string.h>

#define MOST_MISFIT 0.5
#define MOST_MISFIT_OF_FEW_FRINGES 0.05
#define MOST_MISFIT_OF_MOSAIC 0.2
#define MOST_RIPPLE_RAD 0.04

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
        samples->scratch[i] = (used[i] > 0) & (samples->smooth_modulation[i] > 0) ? ratio - 1 : 0;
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

bool quality_judge(const struct fringe_samples *samples, const struct fringe_model *model,
                   const struct fringe_quality *quality, struct warnings *warnings,
                   struct error *err)
{
    bool few_fringes = quality->diversity <= ENOUGH_DIVERSITY;
    double tilt_deg = 0, black = black_share(samples);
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
