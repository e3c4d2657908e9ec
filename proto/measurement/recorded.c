#include "proto/measurement/recorded.h"
#include "proto/formats/history_json.h"
#include "proto/measurement/phase_json.h"

/*
 * What the measurement worked out for itself, such as padding. What a result omits did not apply.
 */
static void read_found(json_t *result, struct measure_options *options)
{
    struct input_options *input = &options->input;
    struct pupil_spec *pupil = &options->recipe.fit.plan.pupil;
    json_t *outline = json_object_get(result, "outline"), *frame = json_object_get(result, "input"),
           *paddings = json_object_get(frame, "padding"),
           *scales = json_object_get(result, "correction_scales");
    const char *format = json_string_value(json_object_get(frame, "format"));
    snprintf(input->recorded_format, FORMAT_NAME_SIZE, "%s", format ? format : "");
    input->paddings = min_int((int)json_array_size(paddings), MOST_PADDINGS);
    for (int i = 0; i < input->paddings; i++) {
        struct padding *padding = &input->padding[i];
        double kept_within = 0;
        json_unpack(json_array_get(paddings, i), "{s[ii] sF}", "at_px", &padding->at.column,
                    &padding->at.row, "kept_within", &kept_within);
        padding->kept_within = (float)kept_within;
    }
    json_unpack(outline, "{s[ii]}", "mask_at_px", &pupil->mask_shift.columns,
                &pupil->mask_shift.rows);
    pupil->shares_after_trim = !outline;
    options->recipe.each_at =
        max_int((int)json_integer_value(json_object_get(result, "worst_part")) - 1, 0);
    phase_read_model(json_object_get(result, "phase"), &options->recipe.fringes.recorded);
    for (int kind = 0; kind < CORRECTION_KINDS; kind++) {
        json_t *scale = json_object_get(scales, correction_names[kind]);
        options->correction_scales[kind] = scale ? json_number_value(scale) : 1;
    }
}

bool recorded_options(const char *body, struct measure_options *options, struct error *err)
{
    json_t *result = json_parse_own(body);
    struct settings settings = {0};
    bool ok = (result || error_no_memory(err)) &&
              settings_add_json(&settings, json_object_get(result, "options"), err);
    settings_remove(&settings, "limits");
    settings_remove(&settings, "callout");
    settings_remove(&settings, "metrics");
    ok = ok && measure_options_parse(&settings, options, err);
    options->input.recorded = true;
    if (ok)
        read_found(result, options);
    settings_clear(&settings);
    json_decref(result);
    return ok;
}

/* The history of the maps that the frame was derived from, or NULL. */
static json_t *earlier_history(json_t *result)
{
    const char *name;
    json_t *block;
    json_object_foreach (result, name, block)
        if (json_object_get(block, "treatment"))
            return json_object_get(block, "treatment");
    return NULL;
}

bool recorded_map(json_t *result, struct map *map)
{
    json_t *options = json_object_get(result, "options"), *input = json_object_get(result, "input"),
           *earlier = earlier_history(result), *aperture = json_object_get(result, "aperture"),
           *whole = json_object_get(result, "outline"), *wedge = json_object_get(input, "wedge");
    *map = map_on_grid((struct grid){0});
    map->meaning.wavelength_nm = json_number_or_nan(json_object_get(input, "wavelength_nm"));
    map_history_read(options, map);
    struct map_history own = map->history, *all = &map->history;
    json_unpack(whole ? whole : aperture, "{sF sF sF}", "cx", &own.whole.cx, "cy", &own.whole.cy,
                "radius", &own.whole.radius);
    if (!whole)
        own.whole.radius /= own.clear_aperture;
    else if (json_object_get(options, "clear_aperture_mm"))
        own.clear_aperture =
            json_number_value(json_object_get(aperture, "radius")) / own.whole.radius;

    if (earlier) {
        map_history_read(earlier, map);
    } else {
        const char *format = json_string_value(json_object_get(input, "format"));
        snprintf(all->format, sizeof all->format, "%s", format ? format : "");
        map->meaning.wedge = wedge ? json_number_or_nan(wedge) : meaning_wedge(&map->meaning);
    }
    all->referenced |= json_string_length(json_object_get(options, "reference")) > 0;
    all->subtracted |= json_string_length(json_object_get(options, "subtract")) > 0;
    all->thresholded |= json_object_get(options, "threshold_nm") != NULL;
    all->trim = max_int(all->trim, own.trim);
    all->clear_rectangle = fmin(all->clear_rectangle, own.clear_rectangle);
    if (!earlier || own.clear_aperture < 1) {
        all->clear_aperture = own.clear_aperture;
        all->whole = own.whole;
    }
    return grid_from_json(input, &map->grid);
}
