#include "optics/combine/stitch.h"

#include "optics/backend/phase_ops.h"
#include "optics/backend/pixel_passes.h"
#include "optics/base/cancel.h"
#include "optics/combine/stitch_doubts.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_ROUNDS = 30 };
#define SETTLED_PX 0.005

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

static void put_back(struct sub_aperture *map)
{
    map->is_refined = false;
    map->found[MOVE_ACROSS] = map->found[MOVE_DOWN] = 0;
}

/* By Gauss and Newton. A plane cannot follow the slopes until it is about right, so the planes come
 * first. */
bool stitch_move_maps(struct stitch *stitch, struct seams *seams, const struct workspace *ws,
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
                         seams_independent_variance(seams, fit->variance) / (likely_px * likely_px),
                         fit, err))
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

double stitch_reach_px(const struct stitch *stitch)
{
    struct window all = bounds_of_all(stitch);
    return max_int(all.width, all.height) / 2.0;
}

/* Whether the maps are so flat that a stage's likely error cannot change the figure. */
static bool is_flat(const struct stitch *stitch)
{
    double gain =
        2 * LIKELY_MOVE * stitch_reach_px(stitch) / sub_aperture_circle(stitch->maps).radius;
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
    if (!stitch_move_maps(stitch, seams, ws, MOST_ROUNDS, &fit, err))
        return false;
    for (int i = 0; i < stitch->count; i++)
        stitch->maps[i].is_refined &=
            has_relief(seams, i, seams_independent_variance(seams, fit.variance));
    for (int i = 0; i < stitch->count; i++)
        if (!stitch->maps[i].is_refined) {
            put_back(&stitch->maps[i]);
            first = unrefined++ ? first : i;
        }
    if (unrefined > 0 && !stitch_move_maps(stitch, seams, ws, MOST_ROUNDS, &fit, err))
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
    for (int i = ALL_MAPS; ok && i < stitch->count; i++)
        *(i == ALL_MAPS ? &stitch->mismatch_nm : &stitch->maps[i].mismatch_nm) =
            sqrt(seams_mean_square(&seams, i));
    ok = ok && seams_measure(&seams, ws, SEAMS_BLURRED, err) &&
         stitch_doubt(stitch, &seams, fit.error_gain, ws, warnings, err);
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
