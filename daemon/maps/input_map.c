#include "daemon/maps/input_map.h"

#include "proto/formats/scale.h"
#include "proto/measurement/recorded.h"
#include "proto/options/warnings.h"

#include <stdlib.h>
#include <string.h>

/* Filtered or resampled heights no longer say what each pixel of the camera saw. */
static bool check_unaltered(const struct entry *entry, struct error *err)
{
    struct measure_options options;
    const struct step *step;
    return entry_options(entry, &options, err) &&
           (options.input.points != POINTS_SCATTERED ||
            error_set(err, ERR_GRID_MISMATCH, "%s is of scattered points, and not on a grid",
                      entry->id)) &&
           (options.recipe.parts != PARTS_EACH ||
            error_set(
                err, ERR_BAD_REQUEST,
                "%s is of several parts; reanalyze it with parts=none, or with the number of one",
                entry->id)) &&
           (!(step = recipe_step_with(&options.recipe, STEP_CONVERTS)) ||
            error_set(err, ERR_BAD_REQUEST,
                      "%s had %s; reanalyze it without that, and give it to the outcome instead",
                      entry->id, step->name)) &&
           (!(step = recipe_step_with(&options.recipe, STEP_ALTERS)) ||
            error_set(err, ERR_GRID_MISMATCH,
                      "%s had %s, so its pixels are no longer the camera's; measure it without "
                      "that, and give it to the outcome instead%s",
                      entry->id, step->name,
                      options.recipe.reshaping.flip
                          ? ". A file that is stored mirrored needs axes or origin"
                          : ""));
}

bool input_map_find(struct loader *loader, const char *id, struct entry *entry, struct error *err)
{
    entry_clear(entry);
    if (!archive_find_finished(loader->archive, id, entry, err))
        return err->code == ERR_NOT_FOUND &&
               error_set(err, err->code, "%s; measure it on this node, with keep=frame",
                         err->message);
    return archive_check_done(entry, err) && check_unaltered(entry, err) &&
           archive_check_frame(loader->archive, entry, err);
}

void warnings_pass_on(const struct warnings *from, const char *name, struct warnings *to)
{
    warning_set passed = warning_bit(WARN_MAPS_REPEATED) | warning_bit(WARN_DETAIL_UNSEEN) |
                         warning_bit(WARN_DETAIL_SMEARED) | warning_bit(WARN_GRADIENT_UNSEEN) |
                         (warnings_bearing_on(from, ON_SURFACE) & ~warning_bit(WARN_NO_VALUE));
    for (int code = 0; code < WARNING_CODE_COUNT; code++)
        if (passed & from->raised & ~to->raised & warning_bit(code))
            warning_add(to, code, "in %s, %s", name, from->message[code]);
    /* Beside other maps, a wrong sign changes every height. */
    if (warning_raised(from, WARN_SIGN_UNKNOWN) && !warning_raised(to, WARN_SIGN_ASSUMED))
        warning_add(to, WARN_SIGN_ASSUMED, "in %s, %s", name, from->message[WARN_SIGN_UNKNOWN]);
}

int step_sign_of(const struct measure_options *options)
{
    const struct fringes *fringes = &options->recipe.fringes;
    const struct numbers *shifts = options->input.interferogram == INTERFEROGRAM_MOSAIC
                                       ? &fringes->mosaic_deg
                                       : &fringes->steps_deg;
    if (!is_interferogram(&options->input) || fringes->sign > 0)
        return 0;
    /* The first shift that is not a whole number of half turns shows which way they go. */
    double step_deg = shifts->count > 0 ? 0 : fringes->step_deg;
    for (int i = 1; i < shifts->count && remainder(step_deg, 180) == 0; i++)
        step_deg = shifts->values[i] - shifts->values[0];
    step_deg = remainder(step_deg, 360);
    return (step_deg > 0) - (step_deg < 0);
}

bool input_map_describe(const struct entry *entry, struct input_map *input,
                        struct warnings *inherited, struct error *err)
{
    json_t *body = json_parse_own(entry->body);
    struct circle *circle = &input->footprint.circle;
    struct warnings own = {0};
    json_int_t pixels = 0;
    bool ok = recorded_map(body, &input->map) &&
              json_unpack(body, "{s{sF sF sF sI}}", "aperture", "cx", &circle->cx, "cy",
                          &circle->cy, "radius", &circle->radius, "pixels", &pixels) == 0;
    input->noise_nm =
        json_number_or_nan(json_object_get(json_object_get(body, "average"), "noise_nm"));
    warnings_add_json(&own, json_object_get(body, "warnings"));
    json_decref(body);
    if (!ok)
        return error_no_memory(err);
    struct measure_options options;
    if (!entry_options(entry, &options, err))
        return false;
    if (is_interferogram(&options.input))
        input->map.history.step_sign = step_sign_of(&options);
    if (inherited)
        warnings_pass_on(&own, entry->id, inherited);
    circle->cx += input->map.grid.window.left;
    circle->cy += input->map.grid.window.top;
    circle->aspect = input->map.grid.aspect;
    input->footprint = (struct footprint){input->map.grid, *circle, pixels};
    return true;
}

bool input_maps_match(const struct map *first, const struct map *other, bool alike,
                      struct error *err)
{
    const struct map_history *a = &first->history, *b = &other->history;
    double wedge = first->meaning.wedge, other_wedge = other->meaning.wedge;
    if (!grids_match(&first->grid, &other->grid, err))
        return error_prefix(err, "%s", "it is not on the first one's camera grid");
    if (alike && (a->subtracted != b->subtracted || a->referenced != b->referenced))
        return error_set(err, ERR_BAD_REQUEST,
                         "only one of it and the first has reference or subtract; reanalyze so "
                         "that all are corrected alike");
    if (alike && a->reweighted != b->reweighted)
        return error_set(err, ERR_BAD_REQUEST,
                         "only one of it and the first is a weighted or turned sum");
    return (first->meaning.of_wavefront == other->meaning.of_wavefront &&
            (isnan(wedge + other_wedge) || settings_agree(wedge, other_wedge))) ||
           error_set(
               err, ERR_BAD_REQUEST,
               "it has another wedge or quantity than the first, so they are not of one set-up");
}

void input_maps_share_light(struct map *outcome, const struct map *own)
{
    if (fabs(own->meaning.wavelength_nm / outcome->meaning.wavelength_nm - 1) > SAME_LIGHT)
        outcome->meaning.wavelength_nm = NAN;
}

/* The setting that b was read with, and a was not; or NULL. */
static const char *other_reading(const struct map_history *a, const struct map_history *b)
{
    if (a->inverted != b->inverted)
        return b->inverted ? "invert=true" : "invert=false";
    if (a->bottom_first != b->bottom_first)
        return b->bottom_first ? "origin=bottom" : "origin=top";
    if (a->mirrored != b->mirrored || a->swapped != b->swapped)
        return b->mirrored ? "axes=mirrored" : b->swapped ? "axes=swapped" : "axes=plain";
    if (a->by_columns != b->by_columns)
        return b->by_columns ? "layout=columns" : "layout=rows";
    if (a->step_sign * b->step_sign < 0)
        return b->step_sign > 0 ? "rising steps of phase" : "falling steps of phase";
    return NULL;
}

void input_maps_compare(const struct map *own, const char *own_name, const struct map *other,
                        const char *other_name, struct warnings *warnings)
{
    const char *setting = other_reading(&own->history, &other->history);
    if (setting && strcmp(own->history.format, other->history.format) == 0 &&
        !warning_raised(warnings, WARN_TREATED_DIFFERENTLY))
        warning_add(warnings, WARN_TREATED_DIFFERENTLY,
                    "%s was read with %s, and %s was not; from one instrument, they need the same",
                    other_name, setting, own_name);
}

static bool copy_heights(const struct analysis *analysis, const struct patch *patch,
                         double *base_nm, struct error *err)
{
    struct workspace *ws = analysis->ws;
    float *pixels =
        ws->host.alloc(ws->host.context, sizeof(float) * window_size(analysis->grid->window), err);
    struct frame drawn;
    if (!pixels || !fit_render(ws, FIT_PUPIL, pixels, &drawn, err))
        return false;
    patch_copy(patch, &drawn, analysis->grid->window);
    *base_nm = drawn.offset_nm;
    return true;
}

bool input_map_heights(struct loader *loader, const char *id, const struct patch *patch,
                       double *base_nm, struct error *err)
{
    struct measurement *measurement = measurement_load(loader, id, err);
    if (!measurement)
        return false;
    struct lane_task task = measurement_task(measurement);
    struct analysis analysis;
    while (lane_task_next(&task, err))
        task.ok = measurement_fit(measurement, &task, &analysis, err) &&
                  copy_heights(&analysis, patch, base_nm, err);
    measurement_free(measurement);
    return task.ok;
}

struct buffer *derived_frame(struct pool *pool, const struct derived_map *derived,
                             struct error *err)
{
    char *notes = derived_notes(derived);
    struct buffer *file = notes || error_no_memory(err)
                              ? pool_take(pool, derived_file_size(derived, notes), err)
                              : NULL;
    if (file)
        derived_file_write(derived, notes, file->data);
    free(notes);
    json_decref(derived->summary);
    return file;
}
