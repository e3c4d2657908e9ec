#include "proto/formats/history_json.h"

#include "proto/base/text.h"
#include "proto/formats/average.h"

json_t *treatment_json(const struct treatment *treatment)
{
    const struct circle *whole = &treatment->whole;
    /* clang-format off */
    return json_pack("{ss ss so sb ss sb sb sb si sf sf s[fff]}",
        "format", treatment->format,
        "quantity", treatment->of_wavefront ? "wavefront" : "surface",
        "wedge", json_finite(treatment->wedge),
        "invert", treatment->inverted,
        "origin", treatment->bottom_first ? "bottom" : "top",
        "referenced", treatment->referenced,
        "subtracted", treatment->subtracted,
        "thresholded", treatment->thresholded,
        "trim", treatment->trim,
        "clear_aperture", treatment->clear_aperture,
        "clear_rectangle", treatment->clear_rectangle,
        "circle", whole->cx, whole->cy, whole->radius);
    /* clang-format on */
}

struct treatment treatment_from_json(json_t *object)
{
    struct treatment treatment = {0};
    struct circle *whole = &treatment.whole;
    const char *format = "", *origin = "";
    double trim = 0, clear = 1;
    json_unpack(object, "{s?s s?s s?F s?F s?[FFF]}", "format", &format, "origin", &origin, "trim",
                &trim, "clear_aperture", &clear, "circle", &whole->cx, &whole->cy, &whole->radius);
    snprintf(treatment.format, sizeof treatment.format, "%.*s", (int)text_name_length(format),
             format);
    const char *quantity = json_string_value(json_object_get(object, "quantity"));
    double wedge = json_number_or_nan(json_object_get(object, "wedge"));
    treatment.of_wavefront = quantity && strcmp(quantity, "wavefront") == 0;
    treatment.wedge = wedge >= 1e-6 && wedge <= 1e6 ? wedge : NAN;
    treatment.inverted = json_is_true(json_object_get(object, "invert"));
    treatment.bottom_first = strcmp(origin, "bottom") == 0;
    treatment.referenced = json_is_true(json_object_get(object, "referenced"));
    treatment.subtracted = json_is_true(json_object_get(object, "subtracted"));
    treatment.thresholded = json_is_true(json_object_get(object, "thresholded"));
    treatment.trim = (int)fmin(fmax(trim, 0), FRAME_MAX_SIDE);
    treatment.clear_aperture = clear > 0 && clear < 1 ? clear : 1;
    double share = json_number_value(json_object_get(object, "clear_rectangle"));
    treatment.clear_rectangle = share > 0 && share < 1 ? share : 1;
    if (!offset_in_range(whole->cx) || !offset_in_range(whole->cy) ||
        !offset_in_range(whole->radius) || whole->radius < 1)
        *whole = (struct circle){0};
    return treatment;
}

bool treatment_of_input(const struct input *input, struct treatment *treatment, struct error *err)
{
    if (input->header.notes.data) {
        json_t *summary = average_summary(&input->header, NULL, err);
        *treatment = treatment_from_json(json_object_get(summary, "treatment"));
        json_decref(summary);
        return summary != NULL;
    }
    *treatment = (struct treatment){.of_wavefront = input->in_force.quantity == QUANTITY_WAVEFRONT,
                                    .wedge = input->wedge,
                                    .inverted = input->in_force.invert,
                                    .bottom_first = input->in_force.origin == ORIGIN_BOTTOM,
                                    .clear_aperture = 1,
                                    .clear_rectangle = 1};
    snprintf(treatment->format, sizeof treatment->format, "%s", input->header.format);
    return true;
}

struct treatment treatment_of_result(json_t *result)
{
    json_t *options = json_object_get(result, "options"),
           *earlier = json_object_get(json_object_get(result, "average"), "treatment");
    struct treatment own = treatment_from_json(options),
                     all = earlier ? treatment_from_json(earlier) : own;
    json_t *aperture = json_object_get(result, "aperture"),
           *whole = json_object_get(result, "outline"),
           *wedge = json_object_get(json_object_get(result, "input"), "wedge");
    const char *format = "";
    json_unpack(result, "{s{ss}}", "input", "format", &format);
    json_unpack(whole ? whole : aperture, "{sF sF sF}", "cx", &own.whole.cx, "cy", &own.whole.cy,
                "radius", &own.whole.radius);
    if (!whole)
        own.whole.radius /= own.clear_aperture;
    else if (json_object_get(options, "clear_aperture_mm"))
        own.clear_aperture =
            json_number_value(json_object_get(aperture, "radius")) / own.whole.radius;
    if (!earlier) {
        snprintf(all.format, sizeof all.format, "%s", format);
        all.wedge = wedge              ? json_number_or_nan(wedge)
                    : isnan(own.wedge) ? DEFAULT_WEDGE
                                       : own.wedge;
    }
    all.referenced |= json_string_length(json_object_get(options, "reference")) > 0;
    all.subtracted |= json_string_length(json_object_get(options, "subtract")) > 0;
    all.thresholded |= json_object_get(options, "threshold_nm") != NULL;
    all.trim = max_int(all.trim, own.trim);
    all.clear_rectangle = fmin(all.clear_rectangle, own.clear_rectangle);
    if (!earlier || own.clear_aperture < 1) {
        all.clear_aperture = own.clear_aperture;
        all.whole = own.whole;
    }
    return all;
}

void treatment_discount(const struct treatment *treatment, bool reshaped, struct pupil_spec *spec)
{
    const struct circle *whole = &treatment->whole;
    struct rectangle *box = &spec->rectangle;
    spec->trim = max_int(spec->trim - treatment->trim, 0);
    if (box->kind == RECTANGLE_SHARE)
        box->width = box->height = fmin(box->width / treatment->clear_rectangle, 1);
    bool was_cut = treatment->clear_aperture < 1;
    /* A rim that was cut is no longer the one that was trimmed, and cannot be grown back. */
    spec->losses.trim =
        treatment->clear_rectangle < 1 || (was_cut && reshaped) ? 0 : treatment->trim;
    if (spec->aperture.kind != APERTURE_AUTO || spec->clear_aperture == 1 || whole->radius == 0 ||
        (!was_cut && (reshaped || spec->shares_after_trim || box->kind != RECTANGLE_NONE)))
        return;
    if (reshaped) { /* the circle is then found anew, and is the one that was cut out */
        spec->clear_aperture = fmin(spec->clear_aperture / treatment->clear_aperture, 1);
        spec->obscuration /= treatment->clear_aperture;
    } else {
        spec->aperture = (struct aperture){APERTURE_GIVEN, whole->cx, whole->cy, whole->radius};
    }
}

void treatments_compare(const struct treatment *own, const struct treatment *others,
                        const char *other, struct warnings *warnings)
{
    if (strcmp(own->format, others->format) == 0 &&
        (own->inverted != others->inverted || own->bottom_first != others->bottom_first))
        warning_add(warnings, WARN_TREATED_DIFFERENTLY,
                    "%s was read with invert=%s and origin=%s, and this frame was not; from one "
                    "instrument, they need the same",
                    other, others->inverted ? "true" : "false",
                    others->bottom_first ? "bottom" : "top");
}
