#include "proto/base/text.h"
#include "proto/calibration/calibration.h"
#include "proto/formats/npy.h"
#include "proto/options/warnings.h"

#include <string.h>

static bool read_geometry(json_t *body, struct calibration *calibration, struct error *err)
{
    struct grid *grid = &calibration->first.grid;
    struct circle *circle = &calibration->circle;
    if (!grid_from_json(json_object_get(body, "grid"), grid) ||
        json_unpack(body, "{s{sF sF sF}}", "aperture", "cx", &circle->cx, "cy", &circle->cy,
                    "radius", &circle->radius) != 0)
        return false;
    circle->aspect = grid->aspect;
    return circle_check_within(circle, grid->window, err);
}

static bool read_flat(const char *name, json_t *flat, struct calibration *calibration,
                      struct error *err)
{
    struct flat_names *flat_names = &calibration->flat_names;
    json_t *values = json_object_get(flat, "coefficients_nm");
    int count = terms_to_order(calibration->order);
    if (flat_names->count == SET_MAX_FLATS || !text_check_name(name, FLAT_NAME_MAX, err) ||
        json_array_size(values) != (size_t)count - FIRST_FIGURE_TERM)
        return false;
    double shift = calibration->shifts[flat_names->count] =
        json_number_or_nan(json_object_get(flat, "detail_shift_px"));
    double *terms = calibration->terms[flat_names->count];
    for (int i = 0; i < count; i++)
        terms[i] = i < FIRST_FIGURE_TERM
                       ? 0
                       : json_number_or_nan(json_array_get(values, i - FIRST_FIGURE_TERM));
    snprintf(flat_names->names[flat_names->count++], sizeof flat_names->names[0], "%s", name);
    return fabs(shift) <= 0.5;
}

static bool read_files(json_t *files, struct calibration *calibration)
{
    calibration->files = (int)json_array_size(files);
    int details = calibration->files - calibration->maps;
    if (calibration->maps < 1 || calibration->maps > SET_MAX_MAPS ||
        (details != 0 && details != calibration->flat_names.count))
        return false;
    for (int i = 0; i < calibration->files; i++) {
        const char *checksum = json_string_value(json_array_get(files, i));
        snprintf(calibration->checksums[i], CHECKSUM_SIZE, "%s", checksum ? checksum : "");
    }
    return true;
}

static bool read_body(json_t *body, struct calibration *calibration, struct error *err)
{
    const char *name, *status;
    json_t *flats, *measurements, *warnings, *files, *flat;
    if (json_unpack(body, "{ss ss si so so so so}", "name", &name, "status", &status, "order",
                    &calibration->order, "flats", &flats, "measurements", &measurements, "warnings",
                    &warnings, "files", &files) != 0 ||
        strcmp(status, "done") != 0 || json_object_get(body, "sha256") ||
        !text_check_name(name, RESOURCE_NAME_MAX, err) || calibration->order < FIRST_FIGURE_ORDER ||
        calibration->order > ZERNIKE_MAX_ORDER)
        return false;
    snprintf(calibration->name, sizeof calibration->name, "%s", name);
    map_history_read(json_object_get(body, "treatment"), &calibration->first);
    /* One that does not give its axes or its wedge may have them among its first map's options. */
    json_t *options = json_object_get(json_array_get(measurements, 0), "options");
    if (!json_object_get(json_object_get(body, "treatment"), "axes"))
        map_history_add_axes(options, &calibration->first.history);
    const char *wedge = "";
    json_unpack(options, "{ss}", "wedge", &wedge);
    double given;
    if (isnan(calibration->first.meaning.wedge) && parse_number(wedge, &given) && given > 0)
        calibration->first.meaning.wedge = given;
    calibration->warnings = (struct warnings){0};
    warnings_add_json(&calibration->warnings, warnings);
    calibration->maps = (int)json_array_size(measurements);
    calibration->flat_names.count = 0;
    json_object_foreach (flats, name, flat)
        if (!read_flat(name, flat, calibration, err))
            return false;
    return calibration->flat_names.count > 0 && read_files(files, calibration) &&
           read_geometry(body, calibration, err);
}

bool calibration_read(struct bytes text, struct calibration *calibration, struct error *err)
{
    json_t *body =
        json_parse_within(text.data, text.size, CALIBRATION_MAX_BYTES, "the calibration", err);
    bool ok =
        body && ((text.data[0] == '{' && read_body(body, calibration, err)) ||
                 error_set(err, ERR_DAMAGED_FRAME, "the calibration is not as flatd writes them"));
    json_decref(body);
    return ok;
}

size_t detail_file_size(const struct circle *circle)
{
    return NPY_HEADER_SIZE + sizeof(float) * window_size(window_around(circle, DETAIL_MARGIN));
}

struct figure calibration_figure(const struct calibration *calibration, int flat)
{
    return (struct figure){calibration->order,
                           calibration->terms[flat],
                           {NULL, window_around(&calibration->circle, DETAIL_MARGIN)},
                           calibration->circle,
                           calibration->shifts[flat]};
}
