#include "proto/statistics/capability.h"

#include <ctype.h>

/* The mean range of two values from a normal distribution, in standard deviations. */
#define D2 1.128

enum { MOST_BINS = 50 };

/* Each is NaN where there are too few values. */
struct spread {
    double mean, min, max, sd;
    double moving_range; /* the mean of the steps from each value to the next */
    double within_sd;    /* from that, and so blind to a slow drift */
};

/* Sums are of differences from the first value, so that equal values have no spread at all. */
static struct spread spread_of(const struct series_point *points, size_t count)
{
    struct spread spread = {NAN, NAN, NAN, NAN, NAN, NAN};
    if (count == 0)
        return spread;
    double sum = 0, squares = 0, steps = 0, n = (double)count;
    for (size_t i = 0; i < count; i++) {
        sum += points[i].value - points[0].value;
        spread.min = fmin(spread.min, points[i].value);
        spread.max = fmax(spread.max, points[i].value);
        steps += i > 0 ? fabs(points[i].value - points[i - 1].value) : 0;
    }
    spread.mean = points[0].value + sum / n;
    for (size_t i = 0; i < count; i++)
        squares += (points[i].value - spread.mean) * (points[i].value - spread.mean);
    if (count > 1) {
        spread.sd = sqrt(squares / (n - 1));
        spread.moving_range = steps / (n - 1);
        spread.within_sd = spread.moving_range / D2;
    }
    return spread;
}

/* fmin passes over a side that has no limit. */
static double capability_index(struct tolerance tolerance, double mean, double sd)
{
    return fmin(tolerance.upper - mean, mean - tolerance.lower) / (3 * sd);
}

/* Bins of a round width, up to twice as many as the root of the count. */
static json_t *histogram_json(const struct series_point *points, size_t count,
                              const struct spread *spread)
{
    json_t *edges = json_array(), *counts = json_array();
    double size = fmax(fabs(spread->mean), 1),
           span = spread->max > spread->min ? fmax(spread->max - spread->min, 1e-9 * size)
                                            : size / 100,
           least = span / fmin(ceil(2 * sqrt((double)count)), MOST_BINS),
           decade = pow(10, floor(log10(least))),
           width = decade * (least <= 2 * decade   ? 2
                             : least <= 5 * decade ? 5
                                                   : 10),
           first = floor(spread->min / width);
    json_int_t in_bin[MOST_BINS + 2] = {0};
    int bins = 0;
    for (size_t i = 0; i < count; i++) {
        int bin = (int)(floor(points[i].value / width) - first);
        in_bin[bin]++;
        bins = max_int(bins, bin + 1);
    }
    for (int bin = 0; bins > 0 && bin <= bins; bin++)
        edges = json_append(edges, json_finite((first + bin) * width));
    for (int bin = 0; bin < bins; bin++)
        counts = json_append(counts, json_integer(in_bin[bin]));
    return json_pack("{so so}", "edges", edges, "counts", counts);
}

/* clang-format off */
static json_t *point_json(const struct series_point *points, size_t index)
{
    const struct series_point *point = &points[index];
    json_t *object = json_pack("{sI sI so ss?}",
        "index", (json_int_t)index,
        "seq", point->seq,
        "value", json_finite(point->value),
        "outcome", point->outcome == VERDICT_NONE ? NULL : verdict_names[point->outcome]);
    return point->number ? json_merge(object, json_pack("{si}", "number", point->number)) : object;
}

static json_t *points_json(const struct series_point *points, size_t count)
{
    json_t *list = json_array();
    for (size_t i = count > MOST_LISTED_POINTS ? count - MOST_LISTED_POINTS : 0; i < count; i++)
        list = json_append(list, point_json(points, i));
    return list;
}

static json_t *chart_json(const struct series_point *points, size_t count, const struct spread *spread)
{
    double lower = spread->mean - 3 * spread->within_sd, upper = spread->mean + 3 * spread->within_sd;
    json_t *beyond = json_array();
    json_int_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += points[i].value < lower || points[i].value > upper;
    for (size_t i = 0, left = total; i < count; i++)
        if ((points[i].value < lower || points[i].value > upper) && left-- <= MOST_LISTED_BEYOND)
            beyond = json_append(beyond, point_json(points, i));
    return json_pack("{so so so so sI so}",
        "centre", json_finite(spread->mean),
        "lower", json_finite(lower),
        "upper", json_finite(upper),
        "moving_range", json_finite(spread->moving_range),
        "beyond_count", total,
        "beyond", beyond);
}

static json_t *yield_json(const struct value_series *series)
{
    const long long *outcomes = series->outcomes;
    long long judged = outcomes[VERDICT_PASS] + outcomes[VERDICT_FAIL] + outcomes[VERDICT_UNDECIDED];
    return json_pack("{so s{sI sI sI} sI}",
        "yield", json_finite(judged ? (double)outcomes[VERDICT_PASS] / (double)judged : NAN),
        "outcomes",
            "pass", outcomes[VERDICT_PASS],
            "fail", outcomes[VERDICT_FAIL],
            "undecided", outcomes[VERDICT_UNDECIDED],
        "unjudged", series->unjudged);
}

json_t *capability_json(const struct value_series *series, bool with_points)
{
    json_t *notes = json_array();
    struct error unlike;
    size_t count = series->count;
    if (!series_check_alike(series, &unlike)) {
        series_note(&notes, "figures_differ", "%c%s.", toupper(*unlike.message), unlike.message + 1);
        count = 0;
    }
    struct spread spread = spread_of(series->points, count);
    if (series->count < 2)
        series_note(&notes, "too_few", "A spread needs two values or more.");
    if (spread.sd == 0)
        series_note(&notes, "no_spread", "All the values are the same, so they give no Cpk or Ppk.");
    struct tolerance tolerance = series_tolerance(series, &notes);
    json_t *answer = json_merge(series_json(series, tolerance, notes), yield_json(series));
    answer = json_merge(answer, json_pack("{so so so so so so so so}",
        "mean", json_finite(spread.mean),
        "sd", json_finite(spread.sd),
        "min", json_finite(spread.min),
        "max", json_finite(spread.max),
        "cpk", json_finite(capability_index(tolerance, spread.mean, spread.within_sd)),
        "ppk", json_finite(capability_index(tolerance, spread.mean, spread.sd)),
        "chart", chart_json(series->points, count, &spread),
        "histogram", histogram_json(series->points, count, &spread)));
    return with_points ? json_merge(answer, json_pack("{so}", "points", points_json(series->points, count))) : answer;
}
/* clang-format on */
