#include "proto/statistics/readings.h"

#include "optics/base/hashing.h"
#include "proto/measurement/verdict.h"
#include "proto/options/warnings.h"

#include <string.h>

static const char *text_at(json_t *object, const char *path)
{
    const char *text = json_string_value(json_at(object, path));
    return text ? text : "";
}

static uint32_t hash_text(const char *text, uint32_t seed)
{
    return (uint32_t)XXH64(text, strlen(text), seed);
}

struct named_figure named_figure(const struct named_value *named, int position)
{
    return (struct named_figure){named, position, hash_text(named->path, position)};
}

struct reading_context reading_context_of(json_t *result, json_t *part)
{
    struct reading_context context = {
        .removed = hash_text(text_at(result, "options.remove"), 0),
        .outcome = verdict_outcome_of(json_object_get(part, "verdict")),
        .of_wavefront = strcmp(text_at(result, "input.quantity"), "wavefront") == 0,
        .failed = json_object_get(result, "error") != NULL};
    context.basis = hash_text(text_at(part, "fit.basis"), 0);
    context.basis = hash_text(text_at(part, "fit.normalization"), context.basis);
    context.basis = hash_text(text_at(result, "resources.basis.sha256"), context.basis);
    /* The modes come first, and each has one index where a polynomial has two. */
    json_t *terms = json_at(part, "fit.terms"), *warning;
    while (json_array_size(json_array_get(terms, context.modes)) == 1)
        context.modes++;
    size_t i;
    json_array_foreach (json_object_get(part, "warnings"), i, warning)
        if (!json_is_true(json_object_get(warning, "accepted")))
            context.doubted |= warning_groups_of(warning);
    return context;
}

struct reading reading_of_value(const struct reading_context *context, struct named_figure figure,
                                double value)
{
    const struct named_value *named = figure.named;
    bool doubted = context->doubted & named_value_groups(named, figure.position, context->modes);
    struct reading reading = {.key = figure.key,
                              .definition = context->of_wavefront,
                              .value = value,
                              .lower = -INFINITY,
                              .upper = INFINITY,
                              .removed = named->group & ON_SURFACE ? context->removed : 0,
                              .outcome = context->outcome,
                              .state = context->failed ? READING_FAILED
                                       : isnan(value)  ? READING_NO_VALUE
                                       : doubted       ? READING_DOUBTED
                                                       : READING_GOOD,
                              .sign_is_doubted = named->has_sign && context->doubted & ON_SIGN};
    /* Past the modes, which polynomial a position holds depends on how many they are. */
    if (named->group == ON_COEFFICIENTS)
        reading.definition +=
            context->basis + 2 * (figure.position < context->modes ? 0 : context->modes);
    return reading;
}

static uint32_t hash_band(json_t *part, int position, uint32_t seed)
{
    json_t *band = json_array_get(json_at(part, "metrics.bands"), position);
    const double periods_mm[] = {json_number_value(json_object_get(band, "shortest_mm")),
                                 json_number_value(json_object_get(band, "longest_mm"))};
    return (uint32_t)XXH64(periods_mm, sizeof periods_mm, seed);
}

/* Narrows the reading's limits by one line of its verdict. */
static void take_limit(struct reading *reading, json_t *line, bool on_magnitude)
{
    double bound = json_number_or_nan(json_object_get(line, "limit"));
    bool above = *text_at(line, "relation") == '>';
    if (isnan(reading->lower) || (on_magnitude && above)) {
        reading->lower = reading->upper = NAN;
        return;
    }
    if (above || on_magnitude)
        reading->lower = fmax(reading->lower, above ? bound : -bound);
    if (!above)
        reading->upper = fmin(reading->upper, bound);
}

struct reading reading_of(const struct reading_context *context, json_t *part,
                          struct named_figure figure)
{
    char path[FIGURE_TEXT_SIZE], magnitude[FIGURE_TEXT_SIZE];
    figure_text(figure.named, figure.position, false, path);
    figure_text(figure.named, figure.position, true, magnitude);
    struct reading reading =
        reading_of_value(context, figure, json_number_or_nan(json_at(part, path)));
    if (figure.named->metric == METRIC_PSD)
        reading.definition = hash_band(part, figure.position, reading.definition);
    size_t i;
    json_t *line;
    json_array_foreach (json_at(part, "verdict.limits"), i, line) {
        bool on_magnitude = strcmp(text_at(line, "figure"), magnitude) == 0;
        if (!on_magnitude && strcmp(text_at(line, "figure"), path) != 0)
            continue;
        take_limit(&reading, line, on_magnitude && figure.named->has_sign);
        /* This clears the figure of a doubt that does not say what it bears on. */
        if (reading.state == READING_DOUBTED && verdict_outcome_of(line) != VERDICT_UNDECIDED)
            reading.state = READING_GOOD;
    }
    return reading;
}
