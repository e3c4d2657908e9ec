#include "proto/statistics/readings.h"

#include "optics/base/hashing.h"
#include "proto/measurement/verdict.h"

#include <string.h>

/* The member at a path such as "metrics.bands[2].rms_nm", or NULL. */
static json_t *member_at(json_t *value, const char *path)
{
    while (value && *path) {
        size_t length = strcspn(path + 1, ".[") + 1;
        value = *path == '['   ? json_array_get(value, strtoul(path + 1, NULL, 10))
                : *path == '.' ? json_object_getn(value, path + 1, length - 1)
                               : json_object_getn(value, path, length);
        path += length;
    }
    return value;
}

static const char *text_at(json_t *object, const char *path)
{
    const char *text = json_string_value(member_at(object, path));
    return text ? text : "";
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return XXH64(text, strlen(text), seed);
}

uint64_t figure_key(struct named_figure figure)
{
    return hash_text(figure.named->path, (uint64_t)figure.position);
}

static uint32_t definition_of(json_t *result, json_t *part, struct named_figure figure)
{
    uint64_t hash = strcmp(text_at(result, "input.quantity"), "wavefront") == 0;
    if (figure.named->metric == METRIC_PSD) {
        json_t *band = json_array_get(member_at(part, "metrics.bands"), figure.position);
        const double periods_mm[] = {json_number_value(json_object_get(band, "shortest_mm")),
                                     json_number_value(json_object_get(band, "longest_mm"))};
        hash = XXH64(periods_mm, sizeof periods_mm, hash);
    } else if (figure.named->group == ON_COEFFICIENTS) {
        hash = hash_text(text_at(part, "fit.basis"), hash);
        hash = hash_text(text_at(part, "fit.normalization"), hash);
        hash = hash_text(text_at(result, "resources.basis.sha256"), hash);
    }
    return (uint32_t)hash;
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

/* A line that only its guard band left undecided has a value as good as any. */
static bool line_is_doubted(json_t *line, json_t *verdict)
{
    return verdict_outcome_of(line) == VERDICT_UNDECIDED &&
           (!json_is_true(json_object_get(line, "within_uncertainty")) ||
            json_array_size(json_object_get(verdict, "doubts")) > 0);
}

/* A result says which figures its doubts bear on only for those with limits, so any may. */
static bool has_doubt(json_t *part)
{
    size_t i;
    json_t *warning;
    json_array_foreach (json_object_get(part, "warnings"), i, warning) {
        if (strcmp(text_at(warning, "kind"), "doubt") == 0 &&
            strcmp(text_at(warning, "code"), warning_codes[WARN_NO_VALUE].code) != 0 &&
            !json_is_true(json_object_get(warning, "accepted")))
            return true;
    }
    return false;
}

struct reading reading_of(json_t *result, json_t *part, struct named_figure figure)
{
    char path[FIGURE_TEXT_SIZE], magnitude[FIGURE_TEXT_SIZE];
    figure_text(figure.named, figure.position, false, path);
    figure_text(figure.named, figure.position, true, magnitude);
    json_t *verdict = json_object_get(part, "verdict"), *line;
    struct reading reading = {.key = figure_key(figure),
                              .value = json_number_or_nan(member_at(part, path)),
                              .lower = -INFINITY,
                              .upper = INFINITY,
                              .definition = definition_of(result, part, figure),
                              .removed = figure.named->group & ON_SURFACE
                                             ? hash_text(text_at(result, "options.remove"), 0)
                                             : 0,
                              .outcome = (int8_t)verdict_outcome_of(verdict)};
    bool judged = false, doubted = false;
    size_t i;
    json_array_foreach (json_object_get(verdict, "limits"), i, line) {
        bool on_magnitude = strcmp(text_at(line, "figure"), magnitude) == 0;
        if (!on_magnitude && strcmp(text_at(line, "figure"), path) != 0)
            continue;
        take_limit(&reading, line, on_magnitude && figure.named->has_sign);
        judged = true;
        doubted |= line_is_doubted(line, verdict);
    }
    reading.state = json_object_get(result, "error")       ? READING_FAILED
                    : isnan(reading.value)                 ? READING_NO_VALUE
                    : (judged ? doubted : has_doubt(part)) ? READING_DOUBTED
                                                           : READING_GOOD;
    return reading;
}

static void add_reading(struct common_readings *readings, json_t *result,
                        struct named_figure figure)
{
    uint64_t key = figure_key(figure);
    for (int i = 0; i < readings->count; i++)
        if (readings->items[i].key == key)
            return;
    if (readings->count < MOST_COMMON_READINGS)
        readings->items[readings->count++] = reading_of(result, result, figure);
}

/* Each reading makes a lot slower to read, so coefficients, bands, peaks and angles have none. */
static bool is_common(const struct named_value *named)
{
    return !named->stride && !(named->group & (ON_APERTURE | ON_SIGN));
}

static void add_readings(struct common_readings *readings, json_t *result)
{
    size_t i;
    json_t *line;
    json_array_foreach (member_at(result, "verdict.limits"), i, line) {
        char path[FIGURE_TEXT_SIZE];
        struct figure_amount limited = {0};
        snprintf(path, sizeof path, "%s", text_at(line, "figure"));
        if (figure_parse("limits", path, true, &limited, &(struct error){0}))
            add_reading(readings, result, (struct named_figure){limited.named, limited.position});
    }
    for (i = 0; i < named_value_count; i++)
        if (is_common(&named_values[i]) && member_at(result, named_values[i].path))
            add_reading(readings, result, (struct named_figure){&named_values[i], 0});
}

bool common_readings_of(const char *body, struct common_readings *readings, struct error *err)
{
    struct json_scratch scratch;
    json_scratch_begin(&scratch);
    json_t *result = json_parse_own(body);
    bool ok = result || error_no_memory(err);
    readings->count = 0;
    if (!json_object_get(result, "parts"))
        add_readings(readings, result);
    json_decref(result);
    json_scratch_end();
    return ok;
}
