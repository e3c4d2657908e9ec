#include "optics/combine/stitch.h"

#include "optics/backend/pixel_passes.h"
#include "optics/base/cancel.h"
#include "optics/combine/seams.h"

#include "optics/backend/phase_ops.h"
#include <stdlib.h>
#include <string.h>

enum { MOST_ROUNDS = 30 };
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
                      struct seam_fit *fit, struct error *err)
{
    double likely_px = fmax(LIKELY_MOVE * sub_aperture_circle(stitch->maps).radius, 3);
    if (!seams_measure(seams, ws, SEAMS_BLURRED, err) || !seams_solve(seams, 0, fit, err))
        return false;
    fit->furthest_move = INFINITY;
    for (int round = 0; round < MOST_ROUNDS && fit->furthest_move > SETTLED_PX;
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

/* Maps that prove to have too little relief go back to their stated places, and the rest are
 * refined again. */
static bool refine(struct stitch *stitch, struct seams *seams, const struct workspace *ws,
                   struct warnings *warnings, struct error *err)
{
    struct seam_fit fit;
    int unrefined = 0, first = 0;
    for (int i = 0; i < stitch->count; i++)
        stitch->maps[i].is_refined = true;
    if (!move_maps(stitch, seams, ws, &fit, err))
        return false;
    for (int i = 0; i < stitch->count; i++)
        stitch->maps[i].is_refined &=
            has_relief(seams, i, independent_variance(stitch, fit.variance));
    for (int i = 0; i < stitch->count; i++)
        if (!stitch->maps[i].is_refined) {
            put_back(&stitch->maps[i]);
            first = unrefined++ ? first : i;
        }
    if (unrefined > 0 && !move_maps(stitch, seams, ws, &fit, err))
        return false;
    if (unrefined > 0)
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

/* Noise averages away, so it is the blurred maps that must agree. */
static void doubt_seams(struct stitch *stitch, const struct seams *blurred, double error_gain,
                        struct warnings *warnings)
{
    double squares = 0, worst_nm = 0;
    int worst = 0;
    for (int i = 0; i < stitch->count; i++) {
        double own_nm = sqrt(mean_square(blurred, i));
        squares += stitch->maps[i].rms_nm * stitch->maps[i].rms_nm / stitch->count;
        if (own_nm > worst_nm)
            worst_nm = own_nm, worst = i;
    }
    double harmless_nm = fmax(HARMLESS_NM, HARMLESS_SHARE * sqrt(squares));
    stitch->uncertainty_nm = sqrt(error_gain * fmax(stitch->mismatch_nm * stitch->mismatch_nm,
                                                    4 * BLURRED_AREA * mean_square(blurred, -1)));
    if (worst_nm > harmless_nm)
        warning_add(warnings, WARN_OVERLAPS_DISAGREE,
                    "apart from noise, map %d differs from its neighbours by %.3g nm RMS, and the "
                    "maps have %.3g",
                    worst + 1, worst_nm, sqrt(squares));
    else if (stitch->uncertainty_nm > 2 * harmless_nm)
        warning_add(
            warnings, WARN_OVERLAPS_NARROW,
            "the overlaps leave some map's rim uncertain by %.3g nm, and the maps have %.3g nm RMS",
            stitch->uncertainty_nm, sqrt(squares));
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
    seams_clear(&seams);
    return ok;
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
