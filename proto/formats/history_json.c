#include "proto/formats/history_json.h"

#include "proto/base/text.h"
#include "proto/formats/format.h"

json_t *map_history_json(const struct map *map)
{
    const struct map_history *history = &map->history;
    const struct circle *whole = &history->whole;
    /* clang-format off */
    return json_pack("{ss ss so sb ss ss* ss* so* sb sb sb si sf sf s[fff] so* so*}",
        "format", history->format,
        "quantity", map->meaning.of_wavefront ? "wavefront" : "surface",
        "wedge", json_finite(map->meaning.wedge),
        "invert", history->inverted,
        "origin", history->bottom_first ? "bottom" : "top",
        "axes", history->mirrored ? "mirrored" : history->swapped ? "swapped" : NULL,
        "layout", history->by_columns ? "columns" : NULL,
        "step_sign", history->step_sign ? json_integer(history->step_sign) : NULL,
        "referenced", history->referenced,
        "subtracted", history->subtracted,
        "thresholded", history->thresholded,
        "trim", history->trim,
        "clear_aperture", history->clear_aperture,
        "clear_rectangle", history->clear_rectangle,
        "circle", whole->cx, whole->cy, whole->radius,
        "reweighted", history->reweighted ? json_true() : NULL,
        "less_cavity", history->less_cavity ? json_true() : NULL);
    /* clang-format on */
}

static bool says(json_t *object, const char *name, const char *word)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text && strcasecmp(text, word) == 0;
}

void map_history_add_axes(json_t *object, struct map_history *history)
{
    history->mirrored |= says(object, "axes", "mirrored");
    history->swapped |= says(object, "axes", "swapped");
    history->by_columns |= says(object, "layout", "columns");
}

void map_history_read(json_t *object, struct map *map)
{
    struct map_history *history = &map->history;
    struct circle *whole = &history->whole;
    *history = (struct map_history){0};
    const char *format = "";
    double trim = 0, clear = 1;
    json_unpack(object, "{s?s s?F s?F s?[FFF]}", "format", &format, "trim", &trim, "clear_aperture",
                &clear, "circle", &whole->cx, &whole->cy, &whole->radius);
    snprintf(history->format, sizeof history->format, "%.*s", (int)text_name_length(format),
             format);
    double wedge = json_number_or_nan(json_object_get(object, "wedge"));
    map->meaning.of_wavefront = says(object, "quantity", "wavefront");
    map->meaning.wedge = wedge >= 1e-6 && wedge <= 1e6 ? wedge : NAN;
    history->inverted = json_is_true(json_object_get(object, "invert"));
    history->bottom_first = says(object, "origin", "bottom");
    map_history_add_axes(object, history);
    json_int_t step_sign = json_integer_value(json_object_get(object, "step_sign"));
    history->step_sign = (step_sign > 0) - (step_sign < 0);
    history->referenced = json_is_true(json_object_get(object, "referenced"));
    history->subtracted = json_is_true(json_object_get(object, "subtracted"));
    history->thresholded = json_is_true(json_object_get(object, "thresholded"));
    history->reweighted = json_is_true(json_object_get(object, "reweighted"));
    history->less_cavity = json_is_true(json_object_get(object, "less_cavity"));
    history->trim = (int)fmin(fmax(trim, 0), FRAME_MAX_SIDE);
    history->clear_aperture = clear > 0 && clear < 1 ? clear : 1;
    double share = json_number_value(json_object_get(object, "clear_rectangle"));
    history->clear_rectangle = share > 0 && share < 1 ? share : 1;
    if (!offset_in_range(whole->cx) || !offset_in_range(whole->cy) ||
        !offset_in_range(whole->radius) || whole->radius < 1)
        *whole = (struct circle){0};
}
