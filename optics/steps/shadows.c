/*
 * Doubts the spikes that dust leaves in a mosaic's map. Each step has pixels of its own, so a
 * shadow that is only a few pixels wide dims the steps unequally, and that reads as phase.
 */
#include "optics/steps/step.h"

#include <stdlib.h>

/* A spike is over this much of a fringe, and beyond the noise. That is within so many times the
 * residual's RMS, and within as many fringes as the misfit, which the part's figure cannot swell.
 */
#define LEAST_SPIKE 0.01
#define LEAST_SIGMAS 4

/* Its sign alternates between pixels, so its second differences are over so many times that. */
#define LEAST_BEND 2

/* In a shadow the light is under this share of what it is so many pixels away, to each side. */
#define SHADOW 0.9
enum { REACH = 5 };

static bool given(const struct recipe *recipe)
{
    return recipe->fringes.kind == INTERFEROGRAM_MOSAIC && !recipe->fringes.recorded.is_found;
}

/* Binomial weights over 5 x 5 pixels cancel the steps, even among dense fringes. */
static float light_at(const struct stack *stack, int row, int column)
{
    static const float weights[] = {1, 4, 6, 4, 1};
    float sum = 0;
    for (int i = 0; i < 25; i++)
        sum +=
            weights[i / 5] * weights[i % 5] *
            count_at(stack, stack->type, 0, min_int(max_int(row + i / 5 - 2, 0), stack->height - 1),
                     min_int(max_int(column + i % 5 - 2, 0), stack->width - 1));
    return sum;
}

/* A speck is darker than both sides either way, and a fibre one way. */
static bool is_shaded(const struct stack *stack, int row, int column)
{
    float across =
              fminf(light_at(stack, row, column - REACH), light_at(stack, row, column + REACH)),
          down = fminf(light_at(stack, row - REACH, column), light_at(stack, row + REACH, column));
    return light_at(stack, row, column) < SHADOW * fmaxf(across, down);
}

static void doubt_shaded(const struct stack *stack, const struct map *map,
                         const struct bitmask *spikes, double least_nm, struct warnings *warnings)
{
    struct projection to_camera;
    projection_invert(&map->from_input, &to_camera);
    for (int row = 0; row < spikes->height; row++)
        for (struct span run = bitmask_next_run(spikes, row, 0); run.first <= run.last;
             run = bitmask_next_run(spikes, row, run.last + 1))
            for (int column = run.first; column <= run.last; column++) {
                struct place at = projection_apply(&to_camera, column, row);
                if (!is_shaded(stack, (int)lround(at.row), (int)lround(at.column)))
                    continue;
                warning_add(warnings, WARN_DUST_SHADOW,
                            "a shadow at column %.0f and row %.0f, and perhaps others, leaves a "
                            "spike of over %.3g nm",
                            at.column, at.row, least_nm);
                return;
            }
}

/* The part's own bumps are smooth, and speckle would put a shadow on any that is broad. */
static bool keep_sharp(struct workspace *ws, const struct map *map, double least_nm,
                       struct bitmask *spikes, struct error *err)
{
    struct bitmask *sharp = map_cliffs(ws, map, LEAST_BEND * least_nm, err);
    bool ok = sharp != NULL;
    if (ok)
        bitmask_intersect(spikes, sharp);
    free(sharp);
    return ok;
}

static bool run(struct workspace *ws, const struct recipe *recipe, const struct part *in,
                struct part *out, struct report *report, struct error *err)
{
    (void)out;
    const struct fit_result *fit = fit_part(ws, in, NULL, err);
    if (!fit)
        return false;
    double fringe_nm = meaning_fringe_nm(&in->map.meaning),
           noise_nm =
               fmin(LEAST_SIGMAS * fit->residual.rms_nm, report->phase.quality.misfit * fringe_nm),
           least_nm = fmax(LEAST_SPIKE * fringe_nm, noise_nm);
    if (fmax(fit->residual.peak_nm, -fit->residual.valley_nm) <= least_nm)
        return true;
    struct bitmask *spikes = part_inliers(ws, in, least_nm, err);
    if (!spikes)
        return false;
    bitmask_invert(spikes);
    bool ok = keep_pupil(ws, spikes, err) && keep_sharp(ws, &in->map, least_nm, spikes, err);
    if (ok)
        doubt_shaded(&recipe->fringes.stack, &in->map, spikes, least_nm, &report->warnings);
    free(spikes);
    return ok;
}

const struct step step_shadows = {"interferogram", STAGE_OUTLIERS, .given = given, .run = run};
