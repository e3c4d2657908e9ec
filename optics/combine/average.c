/* The order of an average's passes. Their formulas are in optics/backend/averaging.h. */
#include "optics/combine/average.h"

#include "optics/backend/pixel_passes.h"

/* The share of the first map's pixels that each later one must have too. */
#define LEAST_OVERLAP 0.5

/* Maps that agree this well are alike, however well the others agree. */
#define ALIKE_NM 1e-3

/* For a pass over the average's images, which has no map as yet. */
static struct pixel_job job_on(const struct average *average)
{
    struct window all = {0, 0, average->window.width, average->window.height};
    size_t size = window_size(all);
    float *memory = average->memory;
    int least_count = average->series.needs_all ? average->maps : average->maps / 2 + 1;
    struct pixel_job job = {.out = {memory, all},
                            .second = {memory + size, all},
                            .of.average = {.counts = memory + 2 * size,
                                           .is_first = average->maps == 0,
                                           .least_count = (float)least_count}};
    if (!isnan(average->sigmas)) {
        job.of.average.lowest = memory + 3 * size;
        job.of.average.highest = memory + 4 * size;
    }
    return job;
}

/* By least squares. Returns the number of pixels, or 0 when they do not fix a plane. */
static size_t solve_plane(const double sums[PLANE_SUMS], struct plane *plane)
{
    double n = sums[PLANE_COUNT], x = sums[PLANE_X], y = sums[PLANE_Y], z = sums[PLANE_Z];
    /* About the centroid. */
    double xx = sums[PLANE_XX] - x * x / n, xy = sums[PLANE_XY] - x * y / n,
           yy = sums[PLANE_YY] - y * y / n, xz = sums[PLANE_XZ] - x * z / n,
           yz = sums[PLANE_YZ] - y * z / n, determinant = xx * yy - xy * xy;
    plane->slope_x = (xz * yy - yz * xy) / determinant;
    plane->slope_y = (yz * xx - xz * xy) / determinant;
    plane->level = (z - plane->slope_x * x - plane->slope_y * y) / n;
    return determinant > 1e-9 * xx * yy ? (size_t)n : 0;
}

/* A map, as the passes read it. */
struct levelled {
    struct pixel_job job;
    struct plane lost;
    size_t shared; /* the pixels that it has in common with the mean */
};

/*
 * A map's own plane would depend on which pixels it has, and put steps into the mean along the
 * edges of its holes. So all but the first lose the plane of their difference from the mean.
 */
static bool level(const struct average *average, const struct workspace *ws,
                  const struct patch *image, struct levelled *map, struct error *err)
{
    double sums[PLANE_SUMS];
    map->job = job_on(average);
    map->job.in = *image;
    if (!ws->image->sum_pixels(ws, SUM_plane, &map->job, sums, err))
        return false;
    map->shared = solve_plane(sums, &map->lost);
    map->job.of.average.plane =
        (struct plane){-map->lost.level, -map->lost.slope_x, -map->lost.slope_y};
    return (map->shared > 0 &&
            (double)map->shared >= LEAST_OVERLAP * (double)average->first_pixels) ||
           error_set(err, ERR_NO_OVERLAP,
                     "it has only %zu pixels in common with the maps before it; average maps of "
                     "one part in one place, and give offset_px for cropped arrays",
                     map->shared);
}

static struct plane mean_plane(const struct average *average)
{
    const struct plane *sum = &average->planes;
    int maps = max_int(average->maps, 1);
    return (struct plane){sum->level / maps, sum->slope_x / maps, sum->slope_y / maps};
}

/* The average outlasts the task, so it changes only once all that could lack memory is done. */
static bool add_map(struct average *average, const struct workspace *ws, const struct patch *image,
                    double base_nm, struct error *err)
{
    struct levelled map;
    if (!level(average, ws, image, &map, err))
        return false;
    struct plane own = map.lost, usual = mean_plane(average), *sum = &average->planes;
    own.level += base_nm;
    struct plane departure = {own.level - usual.level, own.slope_x - usual.slope_x,
                              own.slope_y - usual.slope_y};
    struct drift drift = average->drift;
    if (average->maps > 0 && !drift_add(&drift, ws, &map.job, departure, err))
        return false;
    ws->image->each_pixel(ws, average->maps > 0 ? PIXEL_welford : PIXEL_first_value, &map.job);
    if (!ws->image->wait(ws, err))
        return false;
    average->drift = drift;
    *sum = (struct plane){sum->level + own.level, sum->slope_x + own.slope_x,
                          sum->slope_y + own.slope_y};
    if (average->maps++ == 0)
        average->first_pixels = map.shared;
    return true;
}

/* The pooled standard deviation of one map so far. */
static bool find_repeatability(struct average *average, const struct workspace *ws,
                               struct error *err)
{
    struct pixel_job job = job_on(average);
    double sums[POOLED_SUMS];
    if (!ws->image->sum_pixels(ws, SUM_pooled, &job, sums, err))
        return false;
    average->stats.repeatability_nm = sqrt(sums[POOLED_SQUARES] / sums[POOLED_FREEDOM]);
    return true;
}

/* The RMS by which a map departs from the mean. With the first, finds the repeatability too. */
static bool add_distance(struct average *average, const struct workspace *ws,
                         const struct patch *image, double base_nm, struct error *err)
{
    (void)base_nm;
    struct levelled map;
    double squares;
    if ((average->distances == 0 && !find_repeatability(average, ws, err)) ||
        !level(average, ws, image, &map, err) ||
        !ws->image->sum_pixels(ws, SUM_distance, &map.job, &squares, err))
        return false;
    average->distances_nm[average->distances++] = sqrt(squares / (double)map.shared);
    return true;
}

/* Afresh, of the maps that are not rejected. Then finds every map's distance from it, if asked. */
static bool take_mean(struct average *average, bool with_distances, struct error *err)
{
    const struct map_series *series = &average->series;
    average->maps = average->distances = 0;
    average->first_pixels = 0;
    average->planes = (struct plane){0};
    average->drift = (struct drift){.circle = circle_within(average->circle, average->window)};
    for (int i = 0; i < series->count; i++)
        if (!average->stats.rejected[i] && !series->read(series->context, i, add_map, err))
            return false;
    for (int i = 0; with_distances && i < series->count; i++)
        if (!series->read(series->context, i, add_distance, err))
            return false;
    return true;
}

/*
 * Outliers drag the mean and widen the scatter, and so hide each other. Each map is therefore held
 * against the majority that lies nearest the mean.
 */
static bool find_outliers(struct average *average, struct error *err)
{
    const double *distances_nm = average->distances_nm;
    bool *rejected = average->stats.rejected;
    int count = average->series.count, majority = count / 2 + 1;
    if (!take_mean(average, true, err))
        return false;
    for (int i = 0; i < count; i++) {
        int nearer = 0;
        for (int j = 0; j < count; j++)
            nearer += distances_nm[j] < distances_nm[i];
        rejected[i] = nearer >= majority;
    }
    if (!take_mean(average, true, err))
        return false;
    double expected_nm = average->stats.repeatability_nm * sqrt(1 + 1.0 / majority);
    for (int i = 0; i < count; i++)
        rejected[i] &= distances_nm[i] > fmax(average->sigmas * expected_nm, ALIKE_NM);
    return true;
}

bool average_gather(struct average *average, struct error *err)
{
    return (isnan(average->sigmas) || average->series.count < LEAST_TO_REJECT ||
            find_outliers(average, err)) &&
           take_mean(average, false, err);
}

bool average_finish(struct average *average, const struct workspace *ws, struct error *err)
{
    struct average_stats *stats = &average->stats;
    bool rejects = !isnan(average->sigmas);
    if (rejects && !find_repeatability(average, ws, err))
        return false;
    double unrejected_nm = rejects ? stats->repeatability_nm : NAN;

    /* The level stays apart, since float32 would lose the figure on a large one. */
    struct plane plane = mean_plane(average);
    const struct circle *circle = &average->drift.circle;
    double middle = plane.slope_x * circle->cx + plane.slope_y * circle->cy, sums[FINISH_SUMS];
    struct pixel_job job = job_on(average);
    job.of.average.plane = (struct plane){-middle, plane.slope_x, plane.slope_y};
    job.of.average.most_squares = pow(average->sigmas * unrejected_nm, 2);
    if (!ws->image->sum_pixels(ws, rejects ? SUM_reject_and_finish : SUM_finish, &job, sums, err))
        return false;
    double variance = sums[POOLED_SQUARES] / sums[POOLED_FREEDOM];
    stats->mean = job.out;
    stats->deviations = job.second;
    stats->level_nm = plane.level + middle;
    stats->pixels = (size_t)sums[FINISH_PIXELS];
    stats->rejected_pixels = (size_t)sums[FINISH_REJECTED];
    stats->repeatability_nm = sqrt(variance);
    stats->noise_nm = stats->repeatability_nm * sqrt(sums[FINISH_WEIGHTS] / sums[FINISH_PIXELS]);

    /* The drift's lattice had the rejected values, and the figure above is of every pixel. */
    double rejected = fmax(pow(unrejected_nm, 2) - variance, 0);
    stats->scatter = drift_scatter(&average->drift);
    for (int set = 0; set < REMOVAL_SETS; set++)
        stats->scatter.less[set] =
            stats->scatter.less[set] < rejected ? 0 : stats->scatter.less[set] - rejected;
    stats->scatter.less[PLANE_TERMS] = variance;
    return true;
}
