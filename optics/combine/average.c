/* Welford's update, in float32: with each map's plane gone, the values are as small as they get. */
#include "optics/combine/average.h"

/* The share of the first map's pixels that each later one must have too. */
#define LEAST_OVERLAP 0.5

/* Maps that agree this well are alike, however well the others agree. */
#define ALIKE_NM 1e-3

/* Of two values, neither can be called the outlier. */
enum { LEAST_TO_REJECT = 3 };

struct average {
    struct map_series series;
    struct patch map; /* the one that is being read, which loses its plane */
    struct patch mean;
    float *squares; /* about the mean; average_finish makes it the standard deviation */
    float *counts, *lowest, *highest;
    struct plane planes; /* the sum of those that the maps have lost */
    struct drift drift;
    int maps;
    size_t first_pixels; /* of the first map */
};

static void average_restart(struct average *average)
{
    average->planes = (struct plane){0};
    average->drift = (struct drift){.circle = average->drift.circle};
    average->maps = 0;
    average->first_pixels = 0;
    for (size_t i = 0; i < window_size(average->mean.window); i++) {
        average->mean.pixels[i] = average->lowest[i] = average->highest[i] = NAN;
        average->squares[i] = average->counts[i] = 0;
    }
}

static void add_plane(const struct patch *map, struct plane plane)
{
    for (int row = 0; row < map->window.height; row++) {
        float *pixels = patch_row(map, row);
        double start = plane.level + plane.slope_y * row;
        for (int column = 0; column < map->window.width; column++)
            pixels[column] = (float)(pixels[column] + (start + plane.slope_x * column));
    }
}

/*
 * A map's own plane would depend on which pixels it has, and put steps into the mean along the
 * edges of its holes. So all but the first lose the plane of their difference from the mean.
 */
static bool level(const struct average *average, const struct patch *map, size_t *shared,
                  struct plane *lost, struct error *err)
{
    *shared = patch_plane(map, average->maps ? average->mean.pixels : NULL, lost);
    if (*shared == 0 || (double)*shared < LEAST_OVERLAP * (double)average->first_pixels)
        return error_set(
            err, ERR_NO_OVERLAP,
            "it has only %zu pixels in common with the maps before it; average maps of "
            "one part in one place, and give offset_px for cropped arrays",
            *shared);
    add_plane(map, (struct plane){-lost->level, -lost->slope_x, -lost->slope_y});
    return true;
}

static struct plane mean_plane(const struct average *average)
{
    const struct plane *sum = &average->planes;
    int maps = max_int(average->maps, 1);
    return (struct plane){sum->level / maps, sum->slope_x / maps, sum->slope_y / maps};
}

static bool average_add(struct average *average, int index, struct error *err)
{
    const struct patch *map = &average->map;
    double base_nm;
    size_t shared;
    struct plane own, usual = mean_plane(average), *sum = &average->planes;
    if (!average->series.read(average->series.context, index, map, &base_nm, err) ||
        !level(average, map, &shared, &own, err))
        return false;
    own.level += base_nm;
    struct plane departure = {own.level - usual.level, own.slope_x - usual.slope_x,
                              own.slope_y - usual.slope_y};
    if (!drift_add(&average->drift, map, departure, average->mean.pixels, average->counts))
        return error_no_memory(err);
    *sum = (struct plane){sum->level + own.level, sum->slope_x + own.slope_x,
                          sum->slope_y + own.slope_y};
    if (average->maps++ == 0)
        average->first_pixels = shared;
    for (size_t i = 0; i < window_size(map->window); i++) {
        float value = map->pixels[i], *mean = &average->mean.pixels[i];
        if (isnan(value))
            continue;
        if (average->counts[i]++ == 0)
            *mean = average->lowest[i] = average->highest[i] = value;
        float step = value - *mean;
        *mean += step / average->counts[i];
        average->squares[i] += step * (value - *mean);
        average->lowest[i] = value < average->lowest[i] ? value : average->lowest[i];
        average->highest[i] = value > average->highest[i] ? value : average->highest[i];
    }
    return true;
}

/* The RMS by which a map departs from the mean. */
static bool average_distance(const struct average *average, int index, double *distance_nm,
                             struct error *err)
{
    const struct patch *map = &average->map;
    size_t shared;
    if (!average->series.read(average->series.context, index, map, &(double){0}, err) ||
        !level(average, map, &shared, &(struct plane){0}, err))
        return false;
    double squares = 0;
    for (size_t i = 0; i < window_size(map->window); i++) {
        double step = map->pixels[i] - average->mean.pixels[i];
        squares += isnan(step) ? 0 : step * step;
    }
    *distance_nm = sqrt(squares / (double)shared);
    return true;
}

static bool is_kept(const struct average *average, size_t i)
{
    return average->series.needs_all ? average->counts[i] == (float)average->maps
                                     : 2 * average->counts[i] > (float)average->maps;
}

/* The pooled standard deviation of one map so far. */
static double average_repeatability(const struct average *average)
{
    double squares = 0, freedom = 0;
    for (size_t i = 0; i < window_size(average->mean.window); i++)
        if (is_kept(average, i)) {
            squares += average->squares[i];
            freedom += average->counts[i] - 1;
        }
    return sqrt(squares / freedom);
}

static bool reject_furthest(struct average *average, size_t i, double most_squares)
{
    double count = average->counts[i], mean = average->mean.pixels[i];
    double down = average->lowest[i] - mean, up = average->highest[i] - mean;
    double step = up > -down ? up : down, squares = step * step * count / (count - 1);
    if (count < LEAST_TO_REJECT || !(squares > most_squares))
        return false;
    average->mean.pixels[i] = (float)(mean - step / (count - 1));
    average->squares[i] = (float)fmax(average->squares[i] - squares, 0);
    average->counts[i]--;
    return true;
}

static void average_finish(struct average *average, double sigmas, struct average_stats *stats)
{
    double unrejected_nm = isnan(sigmas) ? NAN : average_repeatability(average),
           most_squares = pow(sigmas * unrejected_nm, 2);
    double squares = 0, freedom = 0, weights = 0, pixels = 0;
    for (size_t i = 0; i < window_size(average->mean.window); i++) {
        if (!is_kept(average, i)) {
            average->mean.pixels[i] = average->squares[i] = NAN;
            continue;
        }
        stats->rejected_pixels += reject_furthest(average, i, most_squares);
        float count = average->counts[i];
        squares += average->squares[i], freedom += count - 1, weights += 1 / count, pixels++;
        average->squares[i] = sqrtf(average->squares[i] / (count - 1));
    }
    stats->repeatability_nm = sqrt(squares / freedom);
    stats->pixels = (size_t)pixels;
    stats->noise_nm = stats->repeatability_nm * sqrt(weights / pixels);

    /* The drift's lattice had the rejected values, and the figure above is of every pixel. */
    double variance = squares / freedom, rejected = fmax(pow(unrejected_nm, 2) - variance, 0);
    stats->scatter = drift_scatter(&average->drift);
    for (int set = 0; set < REMOVAL_SETS; set++)
        stats->scatter.less[set] =
            stats->scatter.less[set] < rejected ? 0 : stats->scatter.less[set] - rejected;
    stats->scatter.less[1 << ABERRATION_PISTON | 1 << ABERRATION_TILT] = variance;

    /* The level stays apart, since float32 would lose the figure on a large one. */
    struct plane plane = mean_plane(average);
    const struct circle *circle = &average->drift.circle;
    double middle = plane.slope_x * circle->cx + plane.slope_y * circle->cy;
    stats->level_nm = plane.level + middle;
    add_plane(&average->mean, (struct plane){-middle, plane.slope_x, plane.slope_y});
}

/* Afresh, of the maps that are not rejected. Then gives every map's distance from it, if asked. */
static bool take_mean(struct average *average, const bool *rejected, double *distances_nm,
                      struct error *err)
{
    average_restart(average);
    for (int i = 0; i < average->series.count; i++)
        if (!rejected[i] && !average_add(average, i, err))
            return false;
    for (int i = 0; distances_nm && i < average->series.count; i++)
        if (!average_distance(average, i, &distances_nm[i], err))
            return false;
    return true;
}

/*
 * Outliers drag the mean and widen the scatter, and so hide each other. Each map is therefore held
 * against the majority that lies nearest the mean.
 */
static bool find_outliers(struct average *average, double sigmas, bool *rejected, struct error *err)
{
    double distances_nm[AVERAGE_MAX_MAPS] = {0};
    int count = average->series.count, majority = count / 2 + 1;
    if (!take_mean(average, rejected, distances_nm, err))
        return false;
    for (int i = 0; i < count; i++) {
        int nearer = 0;
        for (int j = 0; j < count; j++)
            nearer += distances_nm[j] < distances_nm[i];
        rejected[i] = nearer >= majority;
    }
    if (!take_mean(average, rejected, distances_nm, err))
        return false;
    double expected_nm = average_repeatability(average) * sqrt(1 + 1.0 / majority);
    for (int i = 0; i < count; i++)
        rejected[i] &= distances_nm[i] > fmax(sigmas * expected_nm, ALIKE_NM);
    return true;
}

bool average_maps(struct map_series series, struct window window, struct circle circle,
                  double sigmas, float *memory, struct average_stats *stats, struct error *err)
{
    size_t size = window_size(window);
    struct average average = {series,
                              {memory, window},
                              {memory + size, window},
                              memory + 2 * size,
                              memory + 3 * size,
                              memory + 4 * size,
                              memory + 5 * size,
                              .drift.circle = circle_within(circle, window)};
    *stats = (struct average_stats){.mean = average.mean, .deviations = average.squares};
    if ((!isnan(sigmas) && series.count >= LEAST_TO_REJECT &&
         !find_outliers(&average, sigmas, stats->rejected, err)) ||
        !take_mean(&average, stats->rejected, NULL, err))
        return false;
    average_finish(&average, sigmas, stats);
    return true;
}
