#include "proto/formats/history_json.h"

#include "proto/base/text.h"
#include "proto/formats/format.h"

json_t *map_history_json(const struct map *map)
{
    const struct map_history *history = &map->history;
    const struct circle *whole = &history->whole;
    /* clang-format off */
    return json_pack("{ss ss so sb ss sb sb sb si sf sf s[fff] so* so*}",
        "format", history->format,
        "quantity", map->meaning.of_wavefront ? "wavefront" : "surface",
        "wedge", json_finite(map->meaning.wedge),
        "invert", history->inverted,
        "origin", history->bottom_first ? "bottom" : "top",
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

void map_history_read(json_t *object, struct map *map)
{
    struct map_history *history = &map->history;
    struct circle *whole = &history->whole;
    *history = (struct map_history){0};
    const char *format = "", *origin = "";
    double trim = 0, clear = 1;
    json_unpack(object, "{s?s s?s s?F s?F s?[FFF]}", "format", &format, "origin", &origin, "trim",
                &trim, "clear_aperture", &clear, "circle", &whole->cx, &whole->cy, &whole->radius);
    snprintf(history->format, sizeof history->format, "%.*s", (int)text_name_length(format),
             format);
    const char *quantity = json_string_value(json_object_get(object, "quantity"));
    double wedge = json_number_or_nan(json_object_get(object, "wedge"));
    map->meaning.of_wavefront = quantity && strcmp(quantity, "wavefront") == 0;
    map->meaning.wedge = wedge >= 1e-6 && wedge <= 1e6 ? wedge : NAN;
    history->inverted = json_is_true(json_object_get(object, "invert"));
    history->bottom_first = strcmp(origin, "bottom") == 0;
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
