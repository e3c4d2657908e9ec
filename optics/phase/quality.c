#include "optics/phase/quality.h"

#include "optics/fit/cholesky.h"
#include "optics/fit/eigen.h"

#include <stdlib.h>
#include <string.h>

#define MOST_MISFIT 0.5
#define MOST_MISFIT_OF_FEW_FRINGES 0.05
#define MOST_MISFIT_OF_MOSAIC 0.2
#define MOST_RIPPLE_RAD 0.04
#define MOST_LOST 0.02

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

/* The lighting's polynomials; four harmonics of the phase, and the low waves times x and y; and the
 * modulation over its smooth fit. Samples that are ill posed get zeros. */
VECTORISED static void fill_columns(struct fringe_samples *samples)
{
    double (*waves)[FRINGE_SAMPLES] = samples->columns + LIGHT_TERMS, *used = samples->columns[0];
    int count = samples->count;
    for (int i = 0; i < count; i++) {
        bool is_used = !isnan(samples->phase[i]) & (samples->smooth_modulation[i] > 0);
        float ratio = samples->modulation[i] / samples->smooth_modulation[i],
              phase = samples->phase[i];
        used[i] = is_used;
        samples->sorted[i] = is_used ? phase : 0;
        samples->columns[ALL_TERMS][i] = is_used ? ratio - 1 : 0;
    }
    for (int term = 1; term < LIGHT_TERMS; term++)
        for (int i = 0; i < count; i++)
            samples->columns[term][i] = used[i] * samples->polynomials[term][i];
    for (int wave = 0; wave < 2 * HARMONICS; wave++) {
        float harmonic = (float)(1 + (wave >> 1)), lead = wave % 2 ? 0 : 0.25F;
        for (int i = 0; i < count; i++)
            waves[wave][i] = used[i] * turn_sine(harmonic * samples->sorted[i] + lead);
    }
    for (int wave = 0; wave < 2 * LOW_WAVES; wave++)
        for (int i = 0; i < count; i++)
            waves[2 * HARMONICS + wave][i] =
                waves[wave / 2][i] * samples->polynomials[1 + wave % 2][i];
}

/* In dense fringes a mosaic ripples at twice the phase, with a sign that alternates from pixel to
 * pixel. */
static void fill_mosaic_columns(struct fringe_samples *samples)
{
    double (*waves)[FRINGE_SAMPLES] = samples->columns + LIGHT_TERMS;
    for (int wave = 0; wave < 6; wave++)
        for (int i = 0, axes = 1 + wave / 2; i < samples->count; i++) {
            int odd = (samples->places[i].column & axes) ^ (samples->places[i].row & axes >> 1);
            waves[WAVE_TERMS - 1 - wave][i] = (1 - 2 * (odd & 1)) * waves[2 + wave % 2][i];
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
    struct regression *regression = &samples->regression;
    double all[REGRESSORS], smooth[REGRESSORS];
    if (!samples_smooth(samples, samples->modulation, LIGHT_TERMS, samples->smooth_modulation, err))
        return false;
    fill_columns(samples);
    if (samples->is_mosaic)
        fill_mosaic_columns(samples);
    regression_of_columns(regression, samples->columns[0], FRINGE_SAMPLES, ALL_TERMS,
                          samples->count);
    double *light = regression_solve(regression, LIGHT_TERMS, smooth, err),
           used = regression->gram[0][0];
    bool ok = light && regression_fit(regression, ALL_TERMS, all, err) &&
              find_diversity(regression, light, &quality->diversity, err);
    free(light);
    if (!ok)
        return false;
    quality->ripple_rad = sqrt(
        fmax(dot(all, regression->right, ALL_TERMS) - dot(smooth, regression->right, LIGHT_TERMS),
             0) /
        used);
    quality->spread = fmax(
        1 - hypot(regression->gram[LIGHT_TERMS][0], regression->gram[LIGHT_TERMS + 1][0]) / used,
        0);
    return true;
}

bool quality_measure(struct fringe_samples *samples, const struct fringe_model *model,
                     struct fringe_quality *quality, struct error *err)
{
    double squares = 0;
    int posed = 0;
    samples_solve(samples, model);
    for (int i = 0; i < samples->count; i++)
        if (!isnan(samples->phase[i])) {
            squares += samples->misfit[i];
            posed++;
        }
    double modulation = samples_median(samples, samples->modulation);
    if (2 * posed <= samples->count || !(modulation > 0))
        return error_set(err, ERR_NO_FRINGES,
                         "%.0f%% of the pixels have no phase, as %s; lower the exposure%s",
                         100 - 100.0 * posed / samples->count,
                         samples->is_mosaic ? "they are saturated"
                                            : "they are saturated or the steps are too alike",
                         samples->is_mosaic ? "" : ", or take steps that go round a fringe");
    quality->misfit = model->count > LEAST_FRAMES ? sqrt(fmax(squares, 0) / posed) / modulation : 0;
    int kept = 0;
    for (int i = 0; i < samples->count; i++)
        kept += !isnan(samples->phase[i]) &&
                samples->modulation[i] > samples->min_modulation * modulation;
    quality->lost = 1 - (double)kept / samples->count;
    quality->contrast = modulation / fmax(samples_median(samples, samples->bias), modulation);
    return find_ripple(samples, quality, err);
}

static double black_share(const struct fringe_samples *samples)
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
                         "that there are fringes, that they move, and the frames' order",
                         quality->misfit);
    if (quality->lost > MOST_LOST)
        warning_add(warnings, WARN_PHASE_LOST,
                    "%.2g%% of the pixels whose counts vary have no phase", 100 * quality->lost);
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
