#include "optics/combine/stitch.h"

#include "optics/backend/pixel_passes.h"
#include "optics/base/cancel.h"
#include "optics/combine/power_drift.h"

#include "optics/backend/phase_ops.h"
#include <stdlib.h>
#include <string.h>

enum { MOST_ROUNDS = 30, TRIAL_ROUNDS = 4 };
#define SETTLED_PX 0.005

/* So many blurred pixels, each of 2 x 2, share one independent value. */
#define BLURRED_AREA 13.4

/* As shares of a map's radius: the stage's error, as far as it is assumed, and the most that is
 * believed. */
#define LIKELY_MOVE 0.05
#define MOST_MOVE 0.25

/* A place counts as refined if its slopes have this many times their noise's power, and fix it this
 * well. */
#define LEAST_RELIEF 2
#define LEAST_PRECISION_PX 0.5

/* A seam joins two maps if it has this share of the smaller one's pixels, and this many. */
#define LEAST_SEAM_SHARE 0.01
enum { LEAST_SEAM_PIXELS = 30 };

/* An error under either of these is harmless. The second is a share of the maps' own RMS. */
#define HARMLESS_NM 0.5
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

/* The variance of one independent value. Float32 leaves some, even in perfect maps. */
static double independent_variance(const struct stitch *stitch, double blurred_variance)
{
    double rounding_nm = 1e-3;
    for (int i = 0; i < stitch->count; i++)
        rounding_nm = fmax(rounding_nm, 1e-6 * stitch->maps[i].range_nm);
    return BLURRED_AREA * (blurred_variance + rounding_nm * rounding_nm);
}

static void put_back(struct sub_aperture *map)
{
    map->is_refined = false;
    map->found[MOVE_ACROSS] = map->found[MOVE_DOWN] = 0;
}

/* By Gauss and Newton. A plane cannot follow the slopes until it is about right, so the planes come
 * first. */
static bool move_maps(struct stitch *stitch, struct seams *seams, const struct workspace *ws,
                      int most_rounds, struct seam_fit *fit, struct error *err)
{
    double likely_px = fmax(LIKELY_MOVE * sub_aperture_circle(stitch->maps).radius, 3);
    if (!seams_measure(seams, ws, SEAMS_BLURRED, err) || !seams_solve(seams, 0, fit, err))
        return false;
    fit->furthest_move = INFINITY;
    for (int round = 0; round < most_rounds && fit->furthest_move > SETTLED_PX;
         round++, stitch->rounds++) {
        if (!cancel_check(err) || !seams_measure(seams, ws, SEAMS_SLOPED, err) ||
            !seams_solve(seams,
                         independent_variance(stitch, fit->variance) / (likely_px * likely_px), fit,
                         err))
            return false;
        for (struct sub_aperture *map = stitch->maps; map < stitch->maps + stitch->count; map++)
            if (!(hypot(map->found[MOVE_ACROSS], map->found[MOVE_DOWN]) <=
                  fmax(MOST_MOVE * sub_aperture_circle(map).radius, 10)))
                put_back(map);
    }
    return true;
}

/* A shift of a plane or a sphere looks just like piston and tilt, so only finer relief fixes a
 * place, and it must run both ways. */
static bool has_relief(const struct seams *seams, int map, double variance)
{
    double sums[3] = {0}, all_noise = 0;
    for (int seam = 0; seam < seams->count; seam++) {
        double relief[3], noise;
        if (seams->ends[seam][0] != map && seams->ends[seam][1] != map)
            continue;
        seam_relief(seams, seam, relief, &noise);
        for (int i = 0; i < 3; i++)
            sums[i] += relief[i];
        all_noise += noise;
    }
    double weakest = (sums[0] + sums[2]) / 2 - hypot((sums[0] - sums[2]) / 2, sums[1]);
    return weakest > LEAST_RELIEF * all_noise &&
           (weakest - all_noise) * LEAST_PRECISION_PX * LEAST_PRECISION_PX > variance;
}

static struct window bounds_of_all(const struct stitch *stitch)
{
    struct window all = sub_aperture_bounds(stitch->maps);
    for (int i = 1; i < stitch->count; i++) {
        struct window own = sub_aperture_bounds(&stitch->maps[i]);
        int right = max_int(all.left + all.width, own.left + own.width),
            bottom = max_int(all.top + all.height, own.top + own.height);
        all.left = min_int(all.left, own.left), all.top = min_int(all.top, own.top);
        all.width = right - all.left, all.height = bottom - all.top;
    }
    return all;
}

/* Half of the stitch's longer side. */
static double reach_px(const struct stitch *stitch)
{
    struct window all = bounds_of_all(stitch);
    return max_int(all.width, all.height) / 2.0;
}

/* Whether the maps are so flat that a stage's likely error cannot change the figure. */
static bool is_flat(const struct stitch *stitch)
{
    double gain = 2 * LIKELY_MOVE * reach_px(stitch) / sub_aperture_circle(stitch->maps).radius;
    for (const struct sub_aperture *map = stitch->maps; map < stitch->maps + stitch->count; map++)
        if (!(gain * hypot(map->rms_nm, map->power_nm / sqrt(12)) < HARMLESS_NM))
            return false;
    return true;
}

/* Maps that prove to have too little relief go back to their stated places, and the rest are
 * refined again. */
static bool refine(struct stitch *stitch, struct seams *seams, const struct workspace *ws,
                   struct warnings *warnings, struct error *err)
{
    struct seam_fit fit;
    int unrefined = 0, first = 0;
    for (int i = 0; i < stitch->count; i++)
        stitch->maps[i].is_refined = true;
    if (!move_maps(stitch, seams, ws, MOST_ROUNDS, &fit, err))
        return false;
    for (int i = 0; i < stitch->count; i++)
        stitch->maps[i].is_refined &=
            has_relief(seams, i, independent_variance(stitch, fit.variance));
    for (int i = 0; i < stitch->count; i++)
        if (!stitch->maps[i].is_refined) {
            put_back(&stitch->maps[i]);
            first = unrefined++ ? first : i;
        }
    if (unrefined > 0 && !move_maps(stitch, seams, ws, MOST_ROUNDS, &fit, err))
        return false;
    if (unrefined > 0 && !is_flat(stitch))
        warning_add(warnings, WARN_PLACES_UNREFINED,
                    "%d of the %d maps, from map %d on, stay where they were stated, as nothing "
                    "near there matches their neighbours' relief",
                    unrefined, stitch->count, first + 1);
    if (fit.furthest_move > 10 * SETTLED_PX)
        warning_add(warnings, WARN_PLACES_UNREFINED,
                    "the places still moved by %.2g pixels after %d rounds", fit.furthest_move,
                    MOST_ROUNDS);
    return true;
}

static bool check_joined(const struct seams *seams, struct error *err)
{
    bool joined[STITCH_MOST_MAPS] = {true}, any = false;
    int count = 1;
    for (int before = 0; count > before;) {
        before = count;
        for (int seam = 0; seam < seams->count; seam++) {
            const int *ends = seams->ends[seam];
            double smaller =
                fmin((double)seams->maps[ends[0]].pixels, (double)seams->maps[ends[1]].pixels);
            if (seam_pixels(seams, seam) < fmax(LEAST_SEAM_SHARE * smaller, LEAST_SEAM_PIXELS))
                continue;
            any = true;
            count += joined[ends[0]] != joined[ends[1]];
            joined[ends[0]] = joined[ends[1]] = joined[ends[0]] || joined[ends[1]];
        }
    }
    int apart = 0;
    while (apart < seams->map_count && joined[apart])
        apart++;
    if (!any)
        return error_set(err, ERR_NO_OVERLAP,
                         "the maps do not overlap; check x_mm, y_mm and pixel_mm");
    return apart == seams->map_count ||
           error_set(err, ERR_NO_OVERLAP,
                     "the maps fall into groups that do not overlap: %d join map 1, and %d, from "
                     "map %d on, do not; check their "
                     "places, or measure between them",
                     count, seams->map_count - count, apart + 1);
}

/* Of one map's seams, or with a negative number, of all. Zero if there are none. */
static double mean_square(const struct seams *seams, int map)
{
    double squares = 0, pixels = 0;
    for (int seam = 0; seam < seams->count; seam++)
        if (map < 0 || seams->ends[seam][0] == map || seams->ends[seam][1] == map)
            squares += seam_squares(seams, seam), pixels += seam_pixels(seams, seam);
    return squares / fmax(pixels, 1);
}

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
        double own_nm = sqrt(mean_square(blurred, i));
        if (own_nm > worst_nm)
            worst_nm = own_nm, worst = i;
    }
    stitch->uncertainty_nm = sqrt(error_gain * fmax(stitch->mismatch_nm * stitch->mismatch_nm,
                                                    4 * BLURRED_AREA * mean_square(blurred, -1)));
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
    if (!power_drift_find(blurred, ws, independent_variance(stitch, mean_square(blurred, -1)),
                          BLURRED_AREA, &drift, err))
        return false;
    double radius = sub_aperture_circle(stitch->maps).radius,
           sag_nm = drift.shared * (pow(reach_px(stitch), 2) - radius * radius);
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
    return variance * (FAR_BETTER + FAR_BETTER_FOR_ONE / blurred->count) < mean_square(blurred, -1);
}

/* Seams that are small beside the figure may still be large beside its ripple. A trial of
 * refinement, on copies, shows whether the places are the cause. */
static bool doubt_places(const struct stitch *stitch, const struct seams *blurred,
                         const struct workspace *ws, struct warnings *warnings, struct error *err)
{
    if (stitch->refines || mean_square(blurred, -1) < pow(NOTICEABLE_NM, 2))
        return true;
    struct seams tried = {calloc(stitch->count, sizeof *tried.maps), .map_count = stitch->count};
    if (!tried.maps)
        return error_no_memory(err);
    for (int i = 0; i < stitch->count; i++) {
        tried.maps[i] = stitch->maps[i];
        tried.maps[i].is_refined = true;
    }
    struct seam_fit fit;
    bool moved = move_maps(&(struct stitch){tried.maps, .count = stitch->count}, &tried, ws,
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
    double stated = mean_square(blurred, -1), least = stated;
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

bool stitch_solve(struct stitch *stitch, const struct workspace *ws, struct warnings *warnings,
                  struct error *err)
{
    struct seams seams = {stitch->maps, .map_count = stitch->count};
    struct seam_fit fit = {0};
    stitch->rounds = 0;
    for (int i = 0; i < stitch->count; i++)
        memset(stitch->maps[i].found, 0, sizeof stitch->maps[i].found);
    bool ok = (!stitch->refines || refine(stitch, &seams, ws, warnings, err)) &&
              seams_measure(&seams, ws, SEAMS_SHARP, err) && check_joined(&seams, err) &&
              seams_solve(&seams, 0, &fit, err);
    for (int i = -1; ok && i < stitch->count; i++)
        *(i < 0 ? &stitch->mismatch_nm : &stitch->maps[i].mismatch_nm) =
            sqrt(mean_square(&seams, i));
    if ((ok = ok && seams_measure(&seams, ws, SEAMS_BLURRED, err)))
        doubt_seams(stitch, &seams, fit.error_gain, warnings);
    ok = ok && doubt_axes(stitch, &seams, ws, warnings, err) &&
         (warning_raised(warnings, WARN_LIKELY_CAUSE) ||
          (doubt_power(stitch, &seams, ws, warnings, err) &&
           doubt_places(stitch, &seams, ws, warnings, err)));
    seams_clear(&seams);
    return ok;
}

static void blend_map(const struct workspace *ws, const struct sub_aperture *map, struct window all,
                      struct patch sums, struct patch weights)
{
    struct projection place =
        projection_then(sub_aperture_place(map, false),
                        projection_scaling(1, 1, (struct place){-all.left, -all.top}));
    struct pixel_job job = {map->heights, sums, weights, sub_aperture_bounds(map),
                            .of.blend = {.plane = sub_aperture_plane(map), map->circle, map->box}};
    struct plane *plane = &job.of.blend.plane;
    projection_invert(&place, &job.of.blend.to_in);
    plane->level += plane->slope_x * all.left + plane->slope_y * all.top;
    job.area.left -= all.left, job.area.top -= all.top;
    ws->image->each_pixel(ws, PIXEL_blend, &job);
}

bool stitch_blend(const struct stitch *stitch, const struct workspace *ws, struct patch *image,
                  struct error *err)
{
    struct window all = bounds_of_all(stitch);
    struct patch weights;
    size_t bytes = sizeof(float) * window_size(all);
    if (max_int(all.width, all.height) > FRAME_MAX_SIDE)
        return error_set(err, ERR_TOO_LARGE,
                         "the stitched map would be %d x %d pixels; the limit is %d a side",
                         all.width, all.height, FRAME_MAX_SIDE);
    if (!image_alloc(ws, all.width, all.height, image, err) ||
        !image_alloc(ws, all.width, all.height, &weights, err) ||
        !ws->backend->phase->clear(ws, image->pixels, bytes, err) ||
        !ws->backend->phase->clear(ws, weights.pixels, bytes, err))
        return false;
    for (int i = 0; i < stitch->count && !cancelled(); i++)
        blend_map(ws, &stitch->maps[i], all, *image, weights);
    ws->image->each_pixel(ws, PIXEL_divide, &(struct pixel_job){.out = *image, weights});
    image_free(ws, &weights);
    image->window = all;
    return cancel_check(err);
}
