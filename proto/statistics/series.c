#include "proto/statistics/series.h"

#include <stdarg.h>

/* A limit that was converted from waves may differ from the same in nanometres by a rounding. */
static bool same_limit(double a, double b)
{
    return a == b || (isnan(a) && isnan(b)) || fabs(a - b) <= 1e-12 * fmin(fabs(a), fabs(b));
}

static void compare_with_earlier(struct value_series *series, const struct reading *reading,
                                 long long seq)
{
    if (series->count > 0 && !series->other_definition_seq &&
        reading->definition != series->latest.definition)
        series->other_definition_seq = seq;
    if (series->count > 0 && !series->other_removed_seq &&
        reading->removed != series->latest.removed)
        series->other_removed_seq = seq;
    series->latest = *reading;
    if (reading->outcome == VERDICT_NONE || series->other_limits_seq)
        return;
    if (!series->is_judged)
        series->lower = reading->lower, series->upper = reading->upper;
    else if (!same_limit(reading->lower, series->lower) ||
             !same_limit(reading->upper, series->upper))
        series->other_limits_seq = seq;
    series->is_judged = true;
}

static bool make_room(struct value_series *series, struct error *err)
{
    if (series->count == MOST_SERIES_POINTS)
        return error_set(err, ERR_TOO_LARGE,
                         "a statistic takes %d values at most; choose fewer, as with lot or since",
                         MOST_SERIES_POINTS);
    if (series->count < series->room)
        return true;
    size_t room = series->room ? 2 * series->room : 1024;
    struct series_point *points = realloc(series->points, room * sizeof *points);
    if (!points)
        return error_no_memory(err);
    series->points = points;
    series->room = room;
    return true;
}

bool series_add(struct value_series *series, struct series_point point,
                const struct reading *reading, struct error *err)
{
    bool lacks_sign =
        reading->state == READING_GOOD && reading->sign_is_doubted && !series->absolute;
    enum reading_state state = lacks_sign ? READING_DOUBTED : reading->state;
    series->states[state]++;
    if (reading->outcome != VERDICT_NONE)
        series->outcomes[reading->outcome]++;
    else if (state != READING_FAILED)
        series->unjudged++;
    if (state != READING_GOOD)
        return true;
    if (!make_room(series, err))
        return false;
    compare_with_earlier(series, reading, point.seq);
    point.value = series->absolute ? fabs(reading->value) : reading->value;
    point.outcome = (int)reading->outcome;
    series->points[series->count++] = point;
    return true;
}

static int compare_places(const void *first, const void *second)
{
    const struct series_point *a = first, *b = second;
    return a->place == b->place ? a->number - b->number : a->place < b->place ? -1 : 1;
}

void series_sort(struct value_series *series)
{
    size_t sorted = 1;
    while (sorted < series->count &&
           compare_places(&series->points[sorted - 1], &series->points[sorted]) <= 0)
        sorted++;
    if (sorted < series->count)
        qsort(series->points, series->count, sizeof *series->points, compare_places);
}

void series_clear(struct value_series *series)
{
    free(series->points);
    *series = (struct value_series){.figure = series->figure, .absolute = series->absolute};
}

void series_note(json_t **notes, const char *code, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    *notes = json_append(
        *notes, json_pack("{ss so}", "code", code, "message", json_vsprintf(format, values)));
    va_end(values);
}

struct tolerance series_tolerance(const struct value_series *series, json_t **notes)
{
    bool folded = series->absolute && series->figure.named->has_sign;
    if (series->other_limits_seq)
        series_note(notes, "limits_differ",
                    "The verdicts have different limits on this figure, first at seq %lld. Choose "
                    "results of one tolerance, or re-analyse the others with it.",
                    series->other_limits_seq);
    else if (!series->is_judged || (isinf(series->lower) && isinf(series->upper)))
        series_note(notes, "no_limits", "No verdict has a limit on this figure.");
    else if (!(series->lower < series->upper) || (folded && series->lower != -series->upper))
        series_note(notes, "limits_not_a_range", "The limits are not one range of this figure.");
    else
        return (struct tolerance){isinf(series->lower) || folded ? NAN : series->lower,
                                  isinf(series->upper) ? NAN : series->upper};
    return (struct tolerance){NAN, NAN};
}

bool series_check_alike(const struct value_series *series, struct error *err)
{
    const struct named_value *named = series->figure.named;
    return !series->other_definition_seq ||
           error_set(err, ERR_UNDETERMINED,
                     "these results mix surfaces with wavefronts%s, first at seq %lld; choose "
                     "results of one kind",
                     !named->stride                ? ""
                     : named->metric == METRIC_PSD ? ", or have different bands"
                                                   : ", or have different bases or normalizations",
                     series->other_definition_seq);
}

/* clang-format off */
json_t *series_json(const struct value_series *series, struct tolerance tolerance, json_t *notes)
{
    char path[FIGURE_TEXT_SIZE];
    if (series->other_removed_seq)
        series_note(&notes, "removed_differs",
                 "The surfaces had different terms removed, first at seq %lld.", series->other_removed_seq);
    return json_pack("{ss sI s{so so} s{sI sI sI sI} so}",
        "figure", figure_text(series->figure.named, series->figure.position, series->absolute, path),
        "count", (json_int_t)series->count,
        "limits",
            "lower", json_finite(tolerance.lower),
            "upper", json_finite(tolerance.upper),
        "left_out",
            "reanalysed", series->reanalysed,
            "failed", series->states[READING_FAILED],
            "no_value", series->states[READING_NO_VALUE],
            "doubted", series->states[READING_DOUBTED],
        "notes", notes);
}
/* clang-format on */
