/* The search proposes conventions by algebra. Each that is shown has then been measured with its
 * own options. */
#include "daemon/maps/match.h"

#include "optics/metrics/conventions.h"
#include "optics/steps/regrid.h"
#include "proto/measurement/term_table.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_SHOWN = 8, MOST_TRIED = 24 };

struct matching {
    struct measurement *measurement;
    struct convention_search search;
    struct recipe own;      /* as it was measured */
    struct recipe unturned; /* the same, with its outlines on the input's grid */
    struct lane_task *task;
    int earlier_trim; /* that a derived map's own maps had */
    struct convention shown[MOST_SHOWN];
    int count;
};

static bool refuse_body(struct error *err)
{
    return error_set(err, ERR_BAD_REQUEST,
                     "the body must be {\"coefficients\": [...]}: the table's numbers in their "
                     "order, with null for any that it lacks; or {\"text\": \"...\"}");
}

/* The table's entries, which the request either lists or has as text. NULL on failure. */
static json_t *read_entries(struct bytes request, struct error *err)
{
    json_t *body = json_parse_object(request.data, request.size, "the request", err),
           *list = json_object_get(body, "coefficients"), *entries = NULL;
    const char *text = json_string_value(json_object_get(body, "text"));
    if (body &&
        ((json_object_size(body) == 1 && (text || json_is_array(list))) || refuse_body(err))) {
        char *copy = text ? strdup(text) : NULL;
        if (!(entries = copy ? term_table_read(copy) : json_incref(list)))
            error_no_memory(err);
        free(copy);
    }
    json_decref(body);
    return entries;
}

static bool take_entries(json_t *entries, struct printed_table *table, struct error *err)
{
    table->count = (int)json_array_size(entries);
    for (int i = 0; i < min_int(table->count, MOST_PRINTED); i++) {
        table->values[i] = json_number_or_nan(json_array_get(entries, i));
        if (isnan(table->values[i]) && !json_is_null(json_array_get(entries, i)))
            return refuse_body(err);
        if (fabs(table->values[i]) >= 1e30)
            return error_set(err, ERR_BAD_REQUEST, "entry %d, %g, is too large for a coefficient",
                             i + 1, table->values[i]);
    }
    return table->count <= MOST_PRINTED ||
           error_set(err, ERR_TOO_LARGE, "the table has %d entries; the limit is %d", table->count,
                     MOST_PRINTED);
}

/* `invert` comes before a correction, a null or a stated sign, and cannot reach a derived map.
 * There the unit takes the sign. */
static bool can_invert(const struct matching *job)
{
    return !step_subtract.given(&job->own) && !step_conic.given(&job->own) &&
           !step_threshold.given(&job->own) && job->own.fringes.sign <= 0 &&
           !job->measurement->result.input.header.derivation.history.derived;
}

/* Where a pixel of the input lies once it has been flipped and turned; or the other way about. */
static struct place place_turned(const struct matching *job, const struct reshaping *reshaping,
                                 bool back, struct place at)
{
    struct map map = input_to_map(&job->measurement->result.input);
    struct projection onward, inverse;
    map.grid.aspect *= cos(job->own.incidence_deg * M_PI / 180);
    map.frame.width = map.grid.window.width, map.frame.height = map.grid.window.height;
    bool moves =
        (reshaping->flip || reshaping->rotate_deg != 0 || reshaping->transform.count > 0) &&
        reshaping_project(reshaping, &map, &onward, &(struct place){0}, &(struct error){0}) &&
        projection_invert(&onward, &inverse);
    return moves ? projection_apply(back ? &inverse : &onward, at.column, at.row) : at;
}

/* A given circle or rectangle is on the grid as it has been flipped and turned. */
static void turn_outlines(const struct matching *job, struct recipe *recipe, bool back)
{
    struct aperture *circle = &recipe->fit.plan.pupil.aperture;
    struct rectangle *box = &recipe->fit.plan.pupil.rectangle;
    double *sides_mm = recipe->rectangle_mm.values;
    struct place at =
        place_turned(job, &recipe->reshaping, back, (struct place){circle->cx, circle->cy});
    if (circle->kind == APERTURE_GIVEN)
        circle->cx = at.column, circle->cy = at.row;
    at = place_turned(job, &recipe->reshaping, back, (struct place){box->cx, box->cy});
    if (box->kind == RECTANGLE_GIVEN)
        box->cx = at.column, box->cy = at.row;
    if (fabs(remainder(recipe->reshaping.rotate_deg, 180)) > 45) {
        double width_mm = sides_mm[0];
        *box = (struct rectangle){box->kind, box->cx, box->cy, box->height, box->width};
        sides_mm[0] = sides_mm[1], sides_mm[1] = width_mm;
    }
}

/* Gives the measurement the options of a convention. Its sign is left for the caller. */
static void take_convention(struct matching *job, const struct convention *convention,
                            struct cut cut, double obscuration)
{
    struct measure_options *options = &job->measurement->result.options;
    struct recipe *recipe = &options->recipe;
    struct pupil_spec *pupil = &recipe->fit.plan.pupil;
    int turns = convention->quarter_turns;
    *recipe = job->unturned;
    recipe->reshaping =
        convention->mirrored && turns == 2
            ? (struct reshaping){.flip = FLIP_TOP_BOTTOM}
            : (struct reshaping){.flip = convention->mirrored, .rotate_deg = 90.0 * turns};
    recipe->diameter_mm = recipe->fit.target_rms_nm = 0;
    recipe->fit.plan = (struct plan_spec){*pupil, convention->basis, convention->terms,
                                          .remove = job->own.fit.plan.remove};
    recipe->fit.normalization = convention->normalization;
    snprintf(options->basis, sizeof options->basis, "%s", bases[convention->basis].name);
    pupil->trim = cut.trim + job->earlier_trim;
    pupil->aperture = cut.aperture;
    pupil->clear_aperture = cut.clear_aperture;
    pupil->obscuration = obscuration;
    pupil->shares_after_trim = false;
    turn_outlines(job, recipe, false);
}

static void take_found(struct matching *job, const struct convention *convention)
{
    take_convention(job, convention, job->search.cuts[convention->cut],
                    job->own.fit.plan.pupil.obscuration);
}

/* A clip goes by the fit, so that has the measurement's own terms. */
static bool measure_cut(void *context, const struct cut *cut, struct analysis *analysis,
                        struct error *err)
{
    struct matching *job = context;
    const struct plan_spec *own = &job->own.fit.plan;
    struct convention plain = {.terms = 1};
    if (cut && step_clip.given(&job->own) && !own->modes.stack)
        plain = (struct convention){own->basis, .terms = own->terms};
    lane_task_clear(job->task);
    take_convention(job, &plain, cut ? *cut : (struct cut){.clear_aperture = 1},
                    cut ? own->pupil.obscuration : 0);
    return measurement_fit(job->measurement, job->task, analysis, err);
}

static bool search(struct matching *job, struct lane_task *task, struct error *err)
{
    const struct pupil_spec *pupil = &job->unturned.fit.plan.pupil;
    struct cutter cutter = {
        {max_int(pupil->trim - job->earlier_trim, 0), pupil->aperture, pupil->clear_aperture},
        pupil->obscuration,
        step_clip.given(&job->own) || step_filter.given(&job->own) || step_rescale.given(&job->own),
        measure_cut,
        job};
    job->task = task;
    if (job->own.diameter_mm > 0) {
        struct analysis analysis;
        if (!measure_cut(job, &(struct cut){0, pupil->aperture, 1}, &analysis, err))
            return false;
        cutter.own.clear_aperture = fmin(
            job->own.diameter_mm / (2 * analysis.fit->circle.radius * analysis.grid->pixel_mm), 1);
    }
    return conventions_search(&job->search, &cutter, err);
}

/* A convention whose options are refused, as for too many terms, gets an infinite error. */
static bool confirm(struct matching *job, struct lane_task *task, struct convention *convention,
                    struct error *err)
{
    struct analysis analysis;
    lane_task_clear(task);
    take_found(job, convention);
    convention->error = INFINITY;
    if (!measurement_fit(job->measurement, task, &analysis, err))
        return error_codes[err->code].status == 422 || err->code == ERR_BAD_OPTION;
    convention_assess(&job->search, convention, analysis.fit->coefficients_nm);
    return true;
}

static bool is_shown(const struct matching *job, const struct convention *convention)
{
    for (int i = 0; i < job->count; i++)
        if (conventions_alike(&job->shown[i], convention))
            return true;
    return false;
}

static bool choose(struct matching *job, struct lane_task *task, struct error *err)
{
    struct convention_search *search = &job->search;
    job->count = 0;
    for (int i = 0, tried = 0; i < search->count && job->count < MOST_SHOWN && tried < MOST_TRIED;
         i++) {
        if (is_shown(job, &search->found[i]))
            continue;
        struct convention *next = &job->shown[job->count];
        *next = search->found[i];
        if (!confirm(job, task, next, err))
            return false;
        job->count += next->error <= 1;
        tried++;
    }
    return job->count > 0 || isinf(search->nearest.error) ||
           confirm(job, task, &search->nearest, err);
}

/* An option that is off is named only where the measurement had it on. */
static json_t *options_json(struct matching *job, const struct convention *convention)
{
    static const char *const names[] = {"basis",
                                        "terms",
                                        "normalization",
                                        "invert",
                                        "flip",
                                        "rotate_deg",
                                        "trim",
                                        "aperture",
                                        "clear_aperture",
                                        "transform",
                                        "clear_aperture_mm",
                                        "clear_rectangle",
                                        "clear_rectangle_mm",
                                        "target_rms_nm"};
    struct measure_options *options = &job->measurement->result.options, before = *options;
    before.recipe = job->own;
    take_found(job, convention);
    options->input.invert ^= convention->negated && can_invert(job);
    json_t *now = options_to_json(&measure_option_table, options),
           *earlier = options_to_json(&measure_option_table, &before),
           *chosen = now && earlier ? json_object() : NULL;
    options->input.invert = before.input.invert;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        json_t *value = json_object_get(now, names[i]);
        if (value || json_object_get(earlier, names[i]))
            chosen =
                json_merge(chosen, json_pack("{so}", names[i],
                                             value ? json_incref(value) : json_string("none")));
    }
    json_decref(now);
    json_decref(earlier);
    return chosen;
}

static json_t *names_json(const char *const *names, unsigned set)
{
    json_t *list = json_array();
    for (int i = 0; set >> i; i++)
        list = set >> i & 1 ? json_append(list, json_string(names[i])) : list;
    return list;
}

/* Other values of these options would have fitted as well. */
static json_t *undetermined_json(const struct convention_search *search,
                                 const struct convention *shown)
{
    static const char *const names[] = {"terms", "trim", "aperture", "clear_aperture"};
    const struct cut *own = &search->cuts[shown->cut];
    unsigned set = 0;
    for (const struct convention *other = search->found; other < search->found + search->count;
         other++) {
        const struct cut *cut = &search->cuts[other->cut];
        if (conventions_alike(other, shown))
            set |= (other->terms != shown->terms) | (cut->trim != own->trim) << 1 |
                   (cut->aperture.kind != own->aperture.kind) << 2 |
                   (cut->clear_aperture != own->clear_aperture) << 3;
    }
    return names_json(names, set);
}

static json_t *match_json(struct matching *job, const struct convention *convention)
{
    static const char *const optional[] = {"power", "spherical"};
    const struct table_unit *unit = &job->search.units[convention->unit];
    /* clang-format off */
    return json_pack("{so ss ss so si so sb sb so so}",
        "options", options_json(job, convention),
        "unit", unit->name,
        "quantity", quantity_names[unit->of_wavefront],
        "unit_nm", json_finite(convention->negated && !can_invert(job) ? -unit->nm : unit->nm),
        "first_term", bases[convention->basis].first_index + convention->first,
        "rms_error_nm", json_finite(convention->error_nm),
        "exact", convention->exactness != INEXACT,
        "tilt_agrees", convention->tilt_agrees,
        "not_compared", names_json(optional, convention->without),
        "undetermined", undetermined_json(&job->search, convention));
    /* clang-format on */
}

static const char *why_nothing_fits(const struct matching *job)
{
    const struct reshaping *own = &job->own.reshaping;
    if (own->transform.count > 0 || fmod(own->rotate_deg, 90) != 0)
        return "Nothing fits. Only flips and quarter turns were tried, and not the measurement's "
               "own transform or rotate_deg.";
    if (isnan(job->measurement->result.input.in_force.wavelength_nm))
        return "Nothing fits. Waves and fringes were not tried, for want of a wavelength; "
               "reanalyze with wavelength_nm.";
    return "Nothing fits. The table may be of another part, come from another mask, filter or "
           "correction, or have other terms than a disc's Zernikes.";
}

static json_t *answer_json(struct matching *job, json_t *entries)
{
    json_t *matches = json_array();
    for (int i = 0; i < job->count; i++)
        matches = json_append(matches, match_json(job, &job->shown[i]));
    const char *message = job->count > 1    ? "Several conventions fit equally; a part with less "
                                              "symmetry, or a longer table, would tell them apart."
                          : job->count == 1 ? "One convention fits."
                                            : why_nothing_fits(job);
    json_t *answer = json_pack("{ss ss sO so}", "outcome",
                               job->count > 1 ? "several"
                               : job->count   ? "one"
                                              : "none",
                               "message", message, "coefficients", entries, "matches", matches);
    return job->count > 0 || isinf(job->search.nearest.error)
               ? answer
               : json_merge(answer,
                            json_pack("{so}", "nearest", match_json(job, &job->search.nearest)));
}

json_t *match_table(struct measurement *measurement, struct bytes body, struct error *err)
{
    struct matching *job = alloc_zeroed(sizeof *job, err);
    struct lane_task task = measurement_task(measurement);
    json_t *entries = NULL, *answer = NULL;
    if (!job)
        return NULL;
    *job =
        (struct matching){measurement, .own = measurement->result.options.recipe,
                          .earlier_trim = measurement->result.input.header.derivation.history.trim};
    job->unturned = job->own;
    turn_outlines(job, &job->unturned, true);
    if (require_grid(task.cloud, "match", err) &&
        (job->own.parts != PARTS_EACH ||
         error_set(err, ERR_BAD_OPTION,
                   "a table is of one part; reanalyze with its number as parts, and match that")) &&
        (entries = read_entries(body, err)) && take_entries(entries, &job->search.table, err))
        while (lane_task_next(&task, err))
            task.ok = search(job, &task, err) && choose(job, &task, err);
    if (task.ok && !(answer = answer_json(job, entries)))
        error_no_memory(err);
    json_decref(entries);
    conventions_clear(&job->search);
    free(job);
    return answer;
}
