#include "optics/combine/stitch_doubts.h"

#include "optics/base/cancel.h"
#include "optics/combine/power_drift.h"

#include <stdlib.h>
#include <string.h>

enum { TRIAL_ROUNDS = 4 };

/* An error under this share of the maps' own RMS is harmless too. */
#define HARMLESS_SHARE 0.25

/* Seams hold more than noise if the blur leaves this share of their variance, and this much. */
#define SMOOTH_SHARE 0.1
#define NOTICEABLE_NM 0.1

/* Other places fit far better if they leave this many times less variance. Chance does more with
 * few seams, so the second number, over theirs, is added. */
#define FAR_BETTER 3.0
#define FAR_BETTER_FOR_ONE 24.0

/* A map that is this far off its place takes over a tenth from a ripple of 10 pixels. */
#define SMEARING_PX 1.5

static double rms_of_maps(const struct stitch *stitch)
{
    double squares = 0;
    for (int i = 0; i < stitch->count; i++)
        squares += stitch->maps[i].rms_nm * stitch->maps[i].rms_nm;
    return sqrt(squares / stitch->count);
}

static double harmless_nm(const struct stitch *stitch)
{
    return fmax(HARMLESS_NM, HARMLESS_SHARE * rms_of_maps(stitch));
}

/* Noise averages away, so it is the blurred maps that must agree. */
static void doubt_seams(struct stitch *stitch, const struct seams *blurred, double error_gain,
                        struct warnings *warnings)
{
    double worst_nm = 0;
    int worst = 0;
    for (int i = 0; i < stitch->count; i++) {
        double own_nm = sqrt(seams_mean_square(blurred, i));
        if (own_nm > worst_nm)
            worst_nm = own_nm, worst = i;
    }
    stitch->blurred_mismatch_nm = sqrt(seams_mean_square(blurred, ALL_MAPS));
    stitch->uncertainty_nm =
        sqrt(error_gain * fmax(stitch->mismatch_nm * stitch->mismatch_nm,
                               4 * BLURRED_AREA * seams_mean_square(blurred, ALL_MAPS)));
    if (worst_nm > harmless_nm(stitch))
        warning_add(warnings, WARN_OVERLAPS_DISAGREE,
                    "apart from noise, map %d differs from its neighbours by %.3g nm RMS, and the "
                    "maps have %.3g",
                    worst + 1, worst_nm, rms_of_maps(stitch));
    else if (stitch->uncertainty_nm > 2 * harmless_nm(stitch))
        warning_add(
            warnings, WARN_OVERLAPS_NARROW,
            "the overlaps leave some map's rim uncertain by %.3g nm, and the maps have %.3g nm RMS",
            stitch->uncertainty_nm, rms_of_maps(stitch));
}

static bool doubt_power(const struct stitch *stitch, const struct seams *blurred,
                        const struct workspace *ws, struct warnings *warnings, struct error *err)
{
    struct power_drift drift;
    if (!power_drift_find(blurred, ws,
                          seams_independent_variance(blurred, seams_mean_square(blurred, ALL_MAPS)),
                          BLURRED_AREA, &drift, err))
        return false;
    double radius = sub_aperture_circle(stitch->maps).radius,
           sag_nm = drift.shared * (pow(stitch_reach_px(stitch), 2) - radius * radius);
    if (sag_nm / sqrt(12) > harmless_nm(stitch))
        warning_add(warnings, WARN_POWER_DRIFTS,
                    "the maps' power differs by %.3g nm, which leaves the whole part's uncertain "
                    "by some %.2g nm",
                    drift.range * radius * radius, sag_nm);
    return true;
}

/* Whether a trial failed only because of the places that it tried. */
static bool only_fits_badly(const struct error *err)
{
    return err->code == ERR_UNDETERMINED || err->code == ERR_TOO_LARGE;
}

static bool is_far_better(double variance, const struct seams *blurred)
{
    return variance * (FAR_BETTER + FAR_BETTER_FOR_ONE / blurred->count) <
           seams_mean_square(blurred, ALL_MAPS);
}

/* Seams that are small beside the figure may still be large beside its ripple. A trial of
 * refinement, on copies, shows whether the places are the cause. */
static bool doubt_places(const struct stitch *stitch, const struct seams *blurred,
                         const struct workspace *ws, struct warnings *warnings, struct error *err)
{
    if (stitch->refines || seams_mean_square(blurred, ALL_MAPS) < pow(NOTICEABLE_NM, 2))
        return true;
    struct seams tried = {calloc(stitch->count, sizeof *tried.maps), .map_count = stitch->count};
    if (!tried.maps)
        return error_no_memory(err);
    for (int i = 0; i < stitch->count; i++) {
        tried.maps[i] = stitch->maps[i];
        tried.maps[i].is_refined = true;
    }
    struct seam_fit fit;
    bool moved = stitch_move_maps(&(struct stitch){tried.maps, .count = stitch->count}, &tried, ws,
                                  TRIAL_ROUNDS, &fit, err);
    double furthest_px = 0;
    for (const struct sub_aperture *map = tried.maps; map < tried.maps + stitch->count; map++)
        furthest_px = fmax(furthest_px, hypot(map->found[MOVE_ACROSS], map->found[MOVE_DOWN]));
    if (moved && furthest_px > SMEARING_PX && is_far_better(fit.variance, blurred))
        warning_add(warnings, WARN_DETAIL_SMEARED,
                    "the overlaps agree far better with a map moved by %.2g pixels", furthest_px);
    seams_clear(&tried);
    free(tried.maps);
    return moved || only_fits_badly(err);
}

/* Bits of a mistake in the stage's axes. */
enum { NEGATES_X = 1, NEGATES_Y = 2, SWAPS_AXES = 4, MISTAKES = 8 };

static const char *const mistake_cures[MISTAKES] = {NULL,
                                                    "x_mm negated",
                                                    "y_mm negated",
                                                    "x_mm and y_mm negated",
                                                    "x_mm and y_mm swapped",
                                                    "x_mm and y_mm swapped, and then x_mm negated",
                                                    "x_mm and y_mm swapped, and then y_mm negated",
                                                    "x_mm and y_mm swapped and negated"};

static void undo_mistake(struct sub_aperture *map, struct place first, int mistake)
{
    double x = map->at.column - first.column, y = first.row - map->at.row;
    memset(map->found, 0, sizeof map->found);
    map->found[MOVE_ACROSS] = (mistake & NEGATES_X ? -1 : 1) * (mistake & SWAPS_AXES ? y : x) - x;
    map->found[MOVE_DOWN] = y - (mistake & NEGATES_Y ? -1 : 1) * (mistake & SWAPS_AXES ? x : y);
}

static double pixels_of(const struct seams *seams)
{
    double pixels = 0;
    for (int seam = 0; seam < seams->count; seam++)
        pixels += seam_pixels(seams, seam);
    return pixels;
}

/* Power and astigmatism fit together at any places, so a stage's axis that runs the other way may
 * leave the seams small beside the figure. */
static bool doubt_axes(const struct stitch *stitch, const struct seams *blurred,
                       const struct workspace *ws, struct warnings *warnings, struct error *err)
{
    double stated = seams_mean_square(blurred, ALL_MAPS), least = stated;
    if (stated < fmax(SMOOTH_SHARE * pow(stitch->mismatch_nm, 2), pow(NOTICEABLE_NM, 2)))
        return true;
    struct seams tried = {calloc(stitch->count, sizeof *tried.maps), .map_count = stitch->count};
    struct seam_fit fit;
    int best = 0;
    bool ok = tried.maps || error_no_memory(err);
    for (int mistake = 1; ok && mistake < MISTAKES; mistake++) {
        for (int i = 0; i < stitch->count; i++) {
            tried.maps[i] = stitch->maps[i];
            undo_mistake(&tried.maps[i], stitch->maps->at, mistake);
        }
        if (!cancel_check(err) || !seams_measure(&tried, ws, SEAMS_BLURRED, err) ||
            !seams_solve(&tried, 0, &fit, err)) {
            ok = only_fits_badly(err);
        } else if (fit.variance < least && 2 * pixels_of(&tried) > pixels_of(blurred)) {
            least = fit.variance, best = mistake;
        }
    }
    if (ok && is_far_better(least, blurred))
        warning_add(warnings, WARN_LIKELY_CAUSE,
                    "apart from noise, the overlaps differ by %.3g nm RMS, and by %.3g with %s",
                    sqrt(stated), sqrt(least), mistake_cures[best]);
    seams_clear(&tried);
    free(tried.maps);
    return ok;
}

bool stitch_doubt(struct stitch *stitch, const struct seams *blurred, double error_gain,
                  const struct workspace *ws, struct warnings *warnings, struct error *err)
{
    doubt_seams(stitch, blurred, error_gain, warnings);
    return doubt_axes(stitch, blurred, ws, warnings, err) &&
           (warning_raised(warnings, WARN_LIKELY_CAUSE) ||
            (doubt_power(stitch, blurred, ws, warnings, err) &&
             doubt_places(stitch, blurred, ws, warnings, err)));
}
