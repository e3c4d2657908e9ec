#include "optics/combine/power_drift.h"

#include "optics/base/matrix.h"
#include "optics/combine/bowl.h"
#include "optics/fit/cholesky.h"

#include <stdlib.h>

/* The back end sums no squared radius times a gap, but the means of a seam's tiles show it. */
enum { TILES_ACROSS = 4, TILES = TILES_ACROSS * TILES_ACROSS };

/* The powers count if they pass what noise gives by so many standard deviations. */
#define SIGMAS 3.5

static struct window tile_of(struct window box, int tile)
{
    int across = tile % TILES_ACROSS, down = tile / TILES_ACROSS,
        left = box.width * across / TILES_ACROSS, top = box.height * down / TILES_ACROSS;
    return (struct window){box.left + left, box.top + top,
                           box.width * (across + 1) / TILES_ACROSS - left,
                           box.height * (down + 1) / TILES_ACROSS - top};
}

static double mean_of(const struct overlap_sums *sums, int later, int earlier)
{
    return sums->products[later * (later + 1) / 2 + earlier] / sums->products[0];
}

/* The power of the first map less that of the second. */
static struct bowl fit_tiles(const struct sub_aperture *first, const struct overlap_sums *tiles)
{
    struct projection place = sub_aperture_place(first, true);
    double across = hypot(place.m[0][0], place.m[1][0]), down = hypot(place.m[0][1], place.m[1][1]);
    struct bowl_sums sums = {0};
    for (const struct overlap_sums *tile = tiles; tile < tiles + TILES; tile++)
        if (tile->products[0] > 0)
            bowl_add(&sums,
                     (double[]){1, mean_of(tile, OVERLAP_COLUMN, OVERLAP_ONE),
                                mean_of(tile, OVERLAP_ROW, OVERLAP_ONE),
                                across * across * mean_of(tile, OVERLAP_COLUMN, OVERLAP_COLUMN) +
                                    down * down * mean_of(tile, OVERLAP_ROW, OVERLAP_ROW),
                                mean_of(tile, OVERLAP_GAP, OVERLAP_ONE)},
                     tile->products[0]);
    return bowl_fit(sums);
}

static bool fit_seams(const struct seams *seams, const struct workspace *ws, struct bowl *bowls,
                      struct error *err)
{
    int count = seams->count * TILES;
    struct overlap *pairs = calloc(count, sizeof *pairs);
    struct overlap_sums *sums = calloc(count, sizeof *sums);
    bool ok = (pairs && sums) || error_no_memory(err);
    for (int i = 0; ok && i < count; i++) {
        pairs[i] = seams->pairs[i / TILES];
        pairs[i].box = tile_of(pairs[i].box, i % TILES);
    }
    ok = ok && ws->image->sum_overlaps(ws, pairs, count, false, sums, err);
    for (int seam = 0; ok && seam < seams->count; seam++)
        bowls[seam] = fit_tiles(&seams->maps[seams->ends[seam][0]], sums + (size_t)seam * TILES);
    free(pairs);
    free(sums);
    return ok;
}

/* Each map's own, about their mean. The ridge holds a map whose seams show nothing. */
static bool solve_powers(const struct seams *seams, const struct bowl *bowls, double ridge,
                         double *powers, struct error *err)
{
    size_t count = seams->map_count;
    double *gram = calloc(count * count, sizeof *gram), *factor = NULL;
    int *all = calloc(count, sizeof *all);
    if (gram && all) {
        for (size_t i = 0; i < count; i++)
            all[i] = (int)i, gram[i * count + i] = ridge;
        for (int seam = 0; seam < seams->count; seam++)
            for (int end = 0; end < 2; end++) {
                size_t own = seams->ends[seam][end], other = seams->ends[seam][!end];
                gram[own * count + own] += bowls[seam].weight;
                gram[own * count + other] -= bowls[seam].weight;
                powers[own] += (end ? -1 : 1) * bowls[seam].weight * bowls[seam].power;
            }
        factor = cholesky_new((struct submatrix){gram, (int)count, all, (int)count});
    }
    bool ok = factor || error_no_memory(err);
    if (ok) {
        cholesky_forward(factor, (int)count, powers);
        cholesky_back(factor, (int)count, powers);
    }
    free(gram);
    free(all);
    free(factor);
    return ok;
}

/* The squares that a steady change along the list explains. It shows through more noise than the
 * seams do one by one. */
static double squares_of_trend(const struct seams *seams, const struct bowl *bowls)
{
    double products = 0, weights = 0;
    for (int seam = 0; seam < seams->count; seam++) {
        double apart = seams->ends[seam][0] - seams->ends[seam][1];
        products += bowls[seam].weight * bowls[seam].power * apart;
        weights += bowls[seam].weight * apart * apart;
    }
    return weights > 0 ? products * products / weights : 0;
}

/* Chance evens out over the maps. A trend along their list does not: their mean is then half of it
 * away from the bench as it was at the start. */
static struct power_drift describe(const double *powers, int count)
{
    double squares = 0, products = 0, spread = 0, low = 0, high = 0;
    for (int i = 0; i < count; i++) {
        double along = 2.0 * i / (count - 1) - 1;
        squares += powers[i] * powers[i], products += along * powers[i], spread += along * along;
        low = fmin(low, powers[i]), high = fmax(high, powers[i]);
    }
    return (struct power_drift){high - low,
                                fmax(fabs(products / spread), sqrt(squares / count / (count - 1)))};
}

bool power_drift_find(const struct seams *seams, const struct workspace *ws, double variance,
                      double area, struct power_drift *drift, struct error *err)
{
    *drift = (struct power_drift){0};
    if (seams->count == 0)
        return true;
    struct bowl *bowls = calloc(seams->count, sizeof *bowls);
    double *powers = calloc(seams->map_count + LANES, sizeof *powers);
    double squares = 0, weights = 0, pixels = 0, shown = 0;
    bool ok = ((bowls && powers) || error_no_memory(err)) && fit_seams(seams, ws, bowls, err);
    for (int seam = 0; ok && seam < seams->count; seam++) {
        squares += bowls[seam].less_plane - bowls[seam].less_power;
        weights += bowls[seam].weight, shown += bowls[seam].weight > 0;
        pixels += seam_pixels(seams, seam);
    }
    double noise = fmax(variance - area * squares / fmax(pixels, 1), 1e-3 * variance);
    if (ok && (squares > noise * (shown + SIGMAS * (sqrt(2 * shown) + 2)) ||
               squares_of_trend(seams, bowls) > noise * SIGMAS * SIGMAS)) {
        double widest = seams->map_count * seams->map_count * squares / weights;
        if ((ok = solve_powers(seams, bowls, fmax(noise / widest, 1e-9 * weights), powers, err)))
            *drift = describe(powers, seams->map_count);
    }
    free(bowls);
    free(powers);
    return ok;
}
