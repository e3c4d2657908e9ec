#include "proto/measurement/result.h"

#include "proto/formats/derived.h"
#include "proto/measurement/phase_json.h"
#include "proto/options/timestamp.h"
#include "proto/options/warnings.h"

/* clang-format off */
static json_t *padding_json(const struct input *input)
{
    json_t *list = json_array();
    for (const struct padding *padding = input->in_force.padding;
         padding < input->in_force.padding + input->in_force.paddings; padding++)
        list = json_append(list, json_pack("{so s[ii] so}",
            "value", json_finite(input_stored_value(input, padding->at)),
            "at_px", padding->at.column, padding->at.row,
            "kept_within", json_finite(padding->kept_within)));
    return list;
}

static json_t *picture_json(const struct header *header)
{
    return !header->cloud.places ? NULL : json_pack("{so so so}",
        "x", json_finite(header->picture.x),
        "y", json_finite(header->picture.y),
        "pitch", json_finite(header->picture.pitch));
}

static json_t *input_json(const struct result *result, const char *checksum)
{
    const struct header *header = &result->input.header;
    const struct input_options *in_force = &result->input.in_force;
    char date[DATE_TEXT_SIZE];
    return json_pack("{ss ss? so si si s[ii] sb sI so ss so so so so so*}",
        "format", header->format,
        "measured_at", date_text(header->measured_at, date),
        "xxh128", json_text(checksum),
        "width", header->samples.width,
        "height", header->samples.height,
        "offset_px", header->offset_px[0], header->offset_px[1],
        "located", header->located,
        "valid_pixels", (json_int_t)result->part.valid_pixels,
        "padding", padding_json(&result->input),
        "quantity", quantity_names[in_force->quantity],
        "wedge", json_finite(result->input.wedge),
        "wavelength_nm", json_finite(in_force->wavelength_nm),
        "pixel_mm", json_finite(in_force->pixel_mm),
        "pixel_aspect", json_finite(in_force->pixel_aspect),
        "scattered", picture_json(header));
}

static json_t *aperture_json(const struct result *result)
{
    const struct fit_result *fit = &result->found.fit;
    return json_pack("{so so so so sI so}",
        "cx", json_finite(fit->circle.cx),
        "cy", json_finite(fit->circle.cy),
        "radius", json_finite(fit->circle.radius),
        "diameter_mm", json_finite(2 * fit->circle.radius * result->part.map.grid.pixel_mm),
        "pixels", (json_int_t)fit->pixels,
        "coverage", json_finite(fit->coverage));
}

static json_t *outline_json(const struct result *result)
{
    const struct circle *whole = &result->part.whole;
    const struct pupil_spec *spec = &result->options.recipe.fit.plan.pupil;
    return json_pack("{so so so so*}",
        "cx", json_finite(whole->cx),
        "cy", json_finite(whole->cy),
        "radius", json_finite(whole->radius),
        "mask_at_px", spec->mask ? json_pack("[ii]", spec->mask_shift.columns, spec->mask_shift.rows) : NULL);
}

static json_t *conditioning_json(const struct map *map, const struct report *report)
{
    const double (*m)[3] = map->from_input.m;
    json_t *object = json_pack("{si si so so s[[ooo][ooo][ooo]]}",
        "width", map->frame.width,
        "height", map->frame.height,
        "pixel_mm", json_finite(map->grid.pixel_mm),
        "pixel_aspect", json_finite(map->grid.aspect),
        "from_input",
            json_finite(m[0][0]), json_finite(m[0][1]), json_finite(m[0][2]),
            json_finite(m[1][0]), json_finite(m[1][1]), json_finite(m[1][2]),
            json_finite(m[2][0]), json_finite(m[2][1]), json_finite(m[2][2]));
    for (const struct count *count = report->counts; count->name; count++)
        object = json_merge(object, json_pack(count->values[1] ? "{s[II]}" : "{sI}", count->name,
            (json_int_t)count->values[0], (json_int_t)count->values[1]));
    return object;
}

/* Where the terms are orthonormal, if that is not the whole circle. */
static json_t *domain_json(const struct domain *domain, const struct circle *circle)
{
    double rows = circle->radius / circle->aspect;
    if (domain->family == FAMILY_ANNULAR)
        return json_pack("{so}", "annular_ratio", json_finite(domain->ratio));
    return domain->family == FAMILY_CIRCULAR ? json_object() : json_pack("{s{so so so so}}", "rectangle",
        "cx", json_finite(round(2 * (circle->cx + domain->x * circle->radius)) / 2),
        "cy", json_finite(round(2 * (circle->cy - domain->y * rows)) / 2),
        "width", json_finite(round(2 * domain->half_width * circle->radius)),
        "height", json_finite(round(2 * domain->half_height * rows)));
}

static json_t *term_json(const struct basis_info *basis, int position)
{
    struct term term = basis->term(position);
    return json_pack("[ii]", basis->family == FAMILY_LEGENDRE ? term.n - term.m : term.n, term.m);
}

static json_t *fit_json(const struct measure_options *options, const struct fit_result *fit)
{
    const struct fit_spec *spec = &options->recipe.fit;
    json_t *terms = json_array(), *coefficients = json_array();
    for (int i = 0; i < fit->terms; i++) {
        terms = json_append(terms, i < fit->modes ? json_pack("[i]", i + 1)
                                                  : term_json(&bases[spec->plan.basis], i - fit->modes));
        coefficients = json_append(coefficients, json_finite(fit->coefficients_nm[i]));
    }
    json_t *object = json_merge(json_pack("{ss ss so ss so so so}",
        "basis", options->basis,
        "normalization", normalization_names[spec->normalization],
        "condition", json_finite(fit->condition),
        "precision", precision_names[fit->precision],
        "power_nm", json_finite(fit->power_nm),
        "terms", terms,
        "coefficients_nm", coefficients), domain_json(&fit->domain, &fit->circle));
    return spec->plan.method == METHOD_DENSE ? json_merge(object, json_pack("{si}", "iterations", fit->iterations))
                                             : object;
}

static json_t *timing_json(const struct result *result)
{
    const struct stages *stages = &result->found.fit.stages;
    json_t *object = json_pack("{ss ss so so so}",
        "backend", result->timing.backend,
        "plan", result->found.fit.warm ? "warm" : "cold",
        "receive_ms", json_milliseconds(result->timing.receive_ms),
        "queue_ms", json_milliseconds(result->timing.queue_ms),
        "compute_ms", json_milliseconds(result->timing.compute_ms));
    return result->options.recipe.fit.plan.method != METHOD_DENSE ? object : json_merge(object, json_pack("{so so so}",
        "basis_ms", json_milliseconds(stages->basis_ms),
        "solve_ms", json_milliseconds(stages->solve_ms),
        "surface_ms", json_milliseconds(stages->surface_ms)));
}

static json_t *corrections_json(const struct result *result)
{
    json_t *scales = json_object();
    for (int kind = 0; kind < CORRECTION_KINDS; kind++)
        if (result->options.recipe.corrections[kind].heights.scale != 0)
            scales = json_merge(scales, json_pack("{so}", correction_names[kind],
                json_finite(result->options.recipe.corrections[kind].heights.scale)));
    return json_pack("{so}", "correction_scales", scales);
}

static json_t *surface_json(unsigned remove, const struct pv_rms *surface)
{
    json_t *removed = json_array();
    for (int i = 0; i < ABERRATION_COUNT; i++)
        if (remove >> i & 1)
            removed = json_append(removed, json_string(aberrations[i].name));
    return json_pack("{so so so so so}",
        "removed", removed,
        "pv_nm", json_finite(surface->pv_nm),
        "rms_nm", json_finite(surface->rms_nm),
        "peak_nm", json_finite(surface->peak_nm),
        "valley_nm", json_finite(surface->valley_nm));
}

static json_t *resources_json(const struct measure_options *options, const struct provenance *provenance)
{
    const char *const used[][3] = {{"mask", options->mask, provenance->mask},
                                   {"basis", options->basis, provenance->basis},
                                   {"profile", options->profile, provenance->profile},
                                   {"reference", options->reference, provenance->calibration}};
    json_t *resources = json_object();
    for (size_t i = 0; i < COUNT_OF(used); i++)
        if (*used[i][2])
            resources = json_merge(resources, json_pack("{s{ss ss}}", used[i][0],
                "name", used[i][1],
                "sha256", used[i][2]));
    return resources;
}

/* What every measurement has, whatever became of it. */
static json_t *common_json(const char *status, const struct measure_options *options,
                           const struct provenance *provenance)
{
    char time[TIMESTAMP_SIZE];
    json_t *common = json_pack("{ss}", "status", status);
    for (int i = 0; i < LABEL_COUNT; i++)
        common = json_merge(common, json_pack("{ss?}", label_names[i], *options->labels[i] ? options->labels[i] : NULL));
    return json_merge(common, json_pack("{ss ss? ss* so so}",
        "received_at", timestamp_text(provenance->received_ms, time),
        "reanalysis_of", *provenance->parent ? provenance->parent : NULL,
        "original", *provenance->origin ? provenance->origin : NULL,
        "resources", resources_json(options, provenance),
        "options", options_to_json(&measure_option_table, options)));
}

/* What each part in a frame has of its own. */
static json_t *figures_json(const struct result *result)
{
    const struct measure_options *options = &result->options;
    const struct fit_result *fit = &result->found.fit;
    json_t *figures = json_pack("{so so so so s{so so} so so}",
        "outline", outline_json(result),
        "aperture", aperture_json(result),
        "fit", fit_json(options, fit),
        "surface", surface_json(options->recipe.fit.plan.remove, &fit->surface),
        "residual",
            "pv_nm", json_finite(fit->residual.pv_nm),
            "rms_nm", json_finite(fit->residual.rms_nm),
        "metrics", metrics_json(&result->found),
        "warnings", warnings_to_json(&result->warnings, acceptable(options->accept)));
    if (step_conic.given(&options->recipe))
        figures = json_merge(figures, json_pack("{s{so}}", "null", "spherical_nm", json_finite(result->report.null_nm)));
    if (!isnan(result->found.homogeneity.pv_ppm))
        figures = json_merge(figures, json_pack("{s{so so}}", "homogeneity",
            "pv_ppm", json_finite(result->found.homogeneity.pv_ppm),
            "rms_ppm", json_finite(result->found.homogeneity.rms_ppm)));
    return result->verdict.outcome == VERDICT_NONE ? figures : json_merge(figures, json_pack("{so}", "verdict",
        verdict_json(&options->limits, &result->found, &result->verdict, *options->callout ? options->callout_wavelength_nm : NAN)));
}

json_t *result_part_json(const struct result *result)
{
    return json_merge(json_pack("{si}", "number", part_number(&result->options.recipe)), figures_json(result));
}

/* A derived map can be uploaded, so its summary must not pass for another part of the result. */
static json_t *with_summary(json_t *body, const struct result *result)
{
    const struct header *header = &result->input.header;
    const char *kind = header->derivation.kind;
    json_t *own = json_object_get(body, kind);
    if (!*kind || (own && strcmp(kind, "homogeneity") != 0) ||
        slice_among(slice_of(kind), "id seq frame original error verdict phase conditioning correction_scales null parts worst_part progress"))
        return body;
    json_t *summary = derived_summary(header, result->options.recipe.fit.plan.remove);
    return json_merge(body, json_pack("{so}", kind, own ? json_merge(summary, json_incref(own)) : summary));
}

json_t *result_body_json(const struct result *result, const struct provenance *provenance, const char *checksum)
{
    struct measure_options in_force = result->options;
    in_force.input = result->input.in_force;
    json_t *body = json_merge(common_json("done", &in_force, provenance), json_pack("{ss so}",
        "version", FLATD_VERSION,
        "input", input_json(result, checksum)));
    body = json_merge(json_merge(body, figures_json(result)), json_pack("{so}", "timing", timing_json(result)));
    if (*in_force.reference || *in_force.subtract)
        body = json_merge(body, corrections_json(result));
    if (step_unwrap.given(&in_force.recipe))
        body = json_merge(body, json_pack("{so}", "phase", phase_json(&result->report.phase)));
    if (recipe_step_with(&in_force.recipe, STEP_CONDITIONS))
        body = json_merge(body, json_pack("{so}", "conditioning", conditioning_json(&result->part.map, &result->report)));
    if (result->parts)
        body = json_merge(body, json_pack("{si sO}", "worst_part", part_number(&in_force.recipe), "parts", result->parts));
    return with_summary(body, result);
}

json_t *problem_json(const struct error *err)
{
    const struct error_info *info = &error_codes[err->code];
    return json_pack("{so ss si ss so}",
        "type", json_sprintf("urn:flatd:problem:%s", info->code),
        "title", info->meaning,
        "status", info->status,
        "code", info->code,
        "detail", json_text(err->message));
}
/* clang-format on */

char *result_document(const char *id, long long seq, const char *frame, const char *body)
{
    char number[NUMBER_TEXT_SIZE] = "null", *document;
    if (seq > 0)
        snprintf(number, sizeof number, "%lld", seq);
    /* The daemon makes ids from characters that need no escaping. */
    return asprintf(&document, "{\"id\":\"%s\",\"seq\":%s,\"frame\":\"%s\",%s", id, number, frame,
                    body + 1) < 0
               ? NULL
               : document;
}

char *unfinished_body(const char *status, const struct measure_options *options,
                      const struct provenance *provenance, int step, int total)
{
    json_t *body = common_json(status, options, provenance);
    return json_finish(total == 0 ? body
                                  : json_merge(body, json_pack("{s{si si}}", "progress", "step",
                                                               step, "steps", total)));
}

char *failed_body(const struct measure_options *options, const struct provenance *provenance,
                  const struct error *failure)
{
    return json_finish(json_merge(common_json("failed", options, provenance),
                                  json_pack("{so}", "error", problem_json(failure))));
}
