#include "proto/measurement/recorded.h"

/* What the measurement found for itself. A result that does not say had none of it. */
static void read_found(json_t *result, struct measure_options *options)
{
    struct input_options *input = &options->input;
    struct pupil_spec *pupil = &options->fit.plan.pupil;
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
