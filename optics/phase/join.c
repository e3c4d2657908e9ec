/*
 * Polynomials of two degrees are fitted to sampled pixels, with a free offset for each island.
 * Taking each island's means off its rows gives that same fit, at a cost that does not grow with
 * the number of islands.
 */
#include "optics/phase/join.h"

#include "optics/backend/phase_ops.h"
#include "optics/base/cancel.h"
#include "optics/base/random.h"
#include "optics/map/islands.h"
#include "optics/phase/regression.h"

enum { SAMPLES = 8192, LEAST_SAMPLES = 16 }; /* in all, and of an island that has so many pixels */
enum { DEGREE = 8 };
static const int degrees[] = {6, DEGREE};

/* In fringes. Both fits must put an offset this near to one whole number, */
#define NEAR_ENOUGH 0.15
/* neither may leave more than this RMS, */
#define MOST_RESIDUAL 0.25
/* and this RMS, or theirs if it is more, must move the offset by under a third of NEAR_ENOUGH. */
#define LEAST_RESIDUAL 0.01

struct island {
    int pixels, first_sample, samples;
    int taken, passed, next; /* while sampling: samples, pixels, and the pixel to take next */
    double turns;            /* to add, or NaN if that is unsure */
};

struct join {
    struct islands labels; /* each run's parent becomes its island's number */
    struct island *islands;
    int count, largest, samples;
    struct position *places;
    float *values;
    struct bounds box;
    double fringe;
    uint64_t seed;
    struct regression regression;
    double squares; /* of the values about their islands' means */
};

static bool list_islands(struct join *join, struct error *err)
{
    struct island_run *runs = join->labels.runs;
    double pixels = 0;
    if (!(join->islands = alloc_zeroed(join->count * sizeof *join->islands, err)))
        return false;
    for (int i = 0, number = 0; i < join->labels.count; i++) {
        bool is_root = runs[i].parent == i;
        if (is_root)
            pixels += join->islands[number].pixels = runs[i].pixels;
        runs[i].parent = is_root ? number++ : runs[runs[i].parent].parent;
    }
    for (struct island *island = join->islands; island < join->islands + join->count; island++) {
        if (island->pixels > join->islands[join->largest].pixels)
            join->largest = (int)(island - join->islands);
        island->first_sample = join->samples;
        join->samples += island->samples = min_int(
            island->pixels, max_int((int)(SAMPLES * (island->pixels / pixels)), LEAST_SAMPLES));
    }
    return (join->places = alloc_zeroed(join->samples * sizeof *join->places, err)) &&
           (join->values = alloc_zeroed(join->samples * sizeof *join->values, err));
}

/* One pixel at random from each equal share of an island, as even steps might keep to one line. */
static void choose_places(struct join *join)
{
    for (const struct island_run *run = join->labels.runs;
         run < join->labels.runs + join->labels.count; run++) {
        struct island *island = &join->islands[run->parent];
        int end = island->passed + run->last + 1 - run->first;
        while (island->taken < island->samples && island->next < end) {
            join->places[island->first_sample + island->taken++] =
                (struct position){run->row, run->first + island->next - island->passed};
            double share = (double)island->pixels / island->samples;
            int next = (int)(share * (island->taken + random_uniform(&join->seed)));
            island->next = min_int(max_int(next, island->next + 1), island->pixels - 1);
        }
        island->passed = end;
    }
}

/* Writes the mean of each polynomial over the island's samples, and returns that of its phase. Adds
 * each sample to the regression, if one is given. */
static double take_means(struct join *join, const struct island *island,
                         struct regression *regression, double *means)
{
    int count = polynomial_count(DEGREE);
    double row[REGRESSORS], mean = 0;
    for (int j = 0; j < count; j++)
        means[j] = 0;
    for (int i = island->first_sample; i < island->first_sample + island->samples; i++) {
        double value = join->values[i] / join->fringe;
        polynomials_at(join->places[i], join->box, DEGREE, row);
        for (int j = 0; j < count; j++)
            means[j] += row[j] / island->samples;
        mean += value / island->samples;
        if (regression) {
            regression_add(regression, row + 1, value, 1);
            join->squares += value * value;
        }
    }
    return mean;
}

/* Keeps an island's turns only if this fit finds the same ones as any before it. */
static bool fit_offsets(struct join *join, int round, struct error *err)
{
    int count = polynomial_count(degrees[round]) - 1; /* the offsets stand for the constant */
    double coeffs[REGRESSORS], base[REGRESSORS], means[REGRESSORS];
    double *factor = regression_solve(&join->regression, count, coeffs, err);
    if (!factor)
        return false;
    int freedom = join->samples - join->count - count;
    double left = fmax(join->squares - dot(coeffs, join->regression.right, count), 0),
           residual = freedom > 0 ? fmax(sqrt(left / freedom), LEAST_RESIDUAL) : INFINITY,
           level = take_means(join, &join->islands[join->largest], NULL, base);
    for (int i = 0; i < join->count; i++) {
        struct island *island = &join->islands[i];
        if (i == join->largest)
            continue;
        double rise = take_means(join, island, NULL, means) - level;
        for (int j = 1; j <= count; j++)
            means[j] -= base[j];
        double turns = dot(coeffs, means + 1, count) - rise,
               whole = round == 0 ? rint(turns) : island->turns;
        bool sure =
            fabs(turns - whole) < NEAR_ENOUGH && residual < MOST_RESIDUAL &&
            residual * sqrt(regression_leverage(factor, count, means + 1)) < NEAR_ENOUGH / 3;
        island->turns = sure ? whole : NAN;
    }
    free(factor);
    return true;
}

static bool find_turns(struct join *join, struct error *err)
{
    join->regression.count = polynomial_count(DEGREE) - 1;
    for (const struct island *island = join->islands; island < join->islands + join->count;
         island++) {
        if (island->samples == 1)
            continue;
        if (!cancel_check(err))
            return false;
        double means[REGRESSORS], mean = take_means(join, island, &join->regression, means);
        regression_add(&join->regression, means + 1, mean, -island->samples);
        join->squares -= island->samples * mean * mean;
    }
    return fit_offsets(join, 0, err) && cancel_check(err) && fit_offsets(join, 1, err);
}

static bool move_islands(struct workspace *ws, const struct join *join, struct map *map,
                         struct error *err)
{
    struct shifted_run *moved = alloc_zeroed(join->labels.count * sizeof *moved, err);
    int count = 0;
    for (const struct island_run *run = join->labels.runs;
         moved && run < join->labels.runs + join->labels.count; run++)
        if (join->islands[run->parent].turns != 0)
            moved[count++] =
                (struct shifted_run){run->row,
                                     {run->first, run->last},
                                     (float)(join->islands[run->parent].turns * join->fringe)};
    struct bitmask *valid =
        moved && count > 0 ? map_within(ws, map, -INFINITY, INFINITY, err) : NULL;
    struct map copy;
    bool ok = moved && (count == 0 || (valid && map_masked(ws, map, valid, &copy, err)));
    if (ok && count > 0) {
        struct patch image = image_in(&copy.frame);
        ok = ws->backend->phase->shift(ws, &image, moved, count, err);
        *map = copy;
    }
    free(valid);
    free(moved);
    return ok;
}

static bool join_several(struct workspace *ws, struct join *join, struct map *map,
                         struct error *err)
{
    struct frame frame;
    if (!list_islands(join, err))
        return false;
    choose_places(join);
    return map_on_backend(ws, map, &frame, err) &&
           ws->backend->phase->gather(ws, &frame, join->places, join->samples, join->values, err) &&
           find_turns(join, err) && move_islands(ws, join, map, err);
}

bool join_islands(struct workspace *ws, const struct bitmask *pupil, double fringe, struct map *map,
                  struct joining *joining, struct error *err)
{
    struct join join = {.box = bitmask_bounds(pupil), .fringe = fringe};
    bool ok = islands_label(pupil, &join.labels) || error_no_memory(err);
    for (int i = 0; ok && i < join.labels.count; i++)
        join.count += join.labels.runs[i].parent == i;
    ok = ok && (join.count < 2 || join_several(ws, &join, map, err));
    *joining = (struct joining){.islands = join.count};
    for (int i = 0; ok && join.islands && i < join.count; i++)
        if (isnan(join.islands[i].turns)) {
            joining->unsure++;
            joining->unsure_pixels += join.islands[i].pixels;
        }
    free(join.labels.runs);
    free(join.islands);
    free(join.places);
    free(join.values);
    return ok;
}
