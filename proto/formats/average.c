#include "proto/formats/average.h"

#include "proto/formats/bundle.h"
#include "proto/formats/history_json.h"
#include "proto/formats/npy.h"
#include "proto/options/warnings.h"

#include <string.h>

#define SIGNATURE "FLATDAV1"
enum { NOTES, MEAN, SCATTER, PARTS };
enum { PLANE_SET = 1 << ABERRATION_PISTON | 1 << ABERRATION_TILT };

char *average_notes_text(const struct average_notes *notes)
{
    const struct grid *grid = &notes->grid;
    json_t *variances = json_array();
    for (int set = 0; set < REMOVAL_SETS; set++)
        variances = json_append(variances, json_finite(notes->scatter->less[set]));
    /* clang-format off */
    return json_finish(json_pack("{sO sb s[ii] so so so so so so so}",
        "summary", notes->summary,
        "located", grid->located,
        "offset_px", grid->window.left, grid->window.top,
        "pixel_mm", json_finite(grid->pixel_mm),
        "pixel_aspect", json_finite(grid->aspect),
        "wavelength_nm", json_finite(notes->wavelength_nm),
        "level_nm", json_finite(notes->level_nm),
        "variances_nm2", variances,
        "noise_variance_nm2", json_finite(notes->scatter->noise),
        "warnings", warnings_to_json(notes->warnings, 0)));
    /* clang-format on */
}

static void size_parts(const char *notes, const struct patch *mean, struct bytes parts[PARTS])
{
    struct frame frame = patch_frame(mean);
    parts[NOTES].size = strlen(notes);
    parts[MEAN].size = parts[SCATTER].size = npy_size(&frame, SAMPLE_F32);
}

size_t average_file_size(const char *notes, const struct patch *mean)
{
    struct bytes parts[PARTS];
    size_parts(notes, mean, parts);
    return bundle_size(parts, PARTS);
}

void average_file_write(const char *notes, const struct patch *mean, float *scatter, uint8_t *out)
{
    struct bytes parts[PARTS];
    uint8_t *places[PARTS];
    size_parts(notes, mean, parts);
    bundle_lay_out(SIGNATURE, parts, PARTS, out, places);
    memcpy(places[NOTES], notes, parts[NOTES].size);
    struct frame frame = patch_frame(mean);
    npy_write(&frame, SAMPLE_F32, places[MEAN]);
    frame = patch_frame(&(struct patch){scatter, mean->window});
    npy_write(&frame, SAMPLE_F32, places[SCATTER]);
}

static json_t *parse_notes(const struct header *header, struct error *err)
{
    json_t *notes = json_parse_within(header->notes.data, header->notes.size, 2 * JSON_MAX_BYTES,
                                      "the average's notes", err);
    if (!notes && err->code == ERR_BAD_REQUEST)
        err->code = ERR_DAMAGED_FRAME;
    return notes;
}

json_t *average_summary(const struct header *header, struct warnings *warnings, struct error *err)
{
    json_t *notes = parse_notes(header, err),
           *summary = json_incref(json_object_get(notes, "summary"));
    if (warnings)
        warnings_add_json(warnings, json_object_get(notes, "warnings"));
    json_decref(notes);
    return summary;
}

/* NaN where the notes do not say. */
static struct scatter scatter_in(json_t *notes)
{
    struct scatter scatter = {.noise =
                                  json_number_or_nan(json_object_get(notes, "noise_variance_nm2"))};
    for (int set = 0; set < REMOVAL_SETS; set++)
        scatter.less[set] =
            json_number_or_nan(json_array_get(json_object_get(notes, "variances_nm2"), set));
    return scatter;
}

json_t *average_summary_less(const struct header *header, unsigned remove, struct error *err)
{
    json_t *notes = parse_notes(header, err),
           *summary = json_incref(json_object_get(notes, "summary"));
    if (json_object_get(notes, "variances_nm2") || remove != PLANE_SET)
        summary = json_merge(summary, json_pack("{so}", "repeatability_nm",
                                                json_finite(sqrt(scatter_in(notes).less[remove]))));
    json_decref(notes);
    return summary;
}

bool average_doubt_unlike(const struct header *header, unsigned remove,
                          const struct fit_result *fit, struct warnings *warnings,
                          struct error *err)
{
    json_t *notes = parse_notes(header, err);
    if (!notes)
        return false;
    struct scatter scatter = scatter_in(notes);
    int maps = (int)json_array_size(json_object_get(json_object_get(notes, "summary"), "ids"));
    json_decref(notes);
    /* Noise leaves its mark on the mean. A ripple that cancels there was not noise. */
    scatter.noise = fmin(scatter.noise, 2 * maps * pow(fit->residual.rms_nm, 2));
    /* Power that drifts is harmless once it is removed, except to the figures that still have it.
     */
    double difference_nm,
        power_rms_nm = remove >> ABERRATION_POWER & 1 ? fit->power_nm / sqrt(12) : 0;
    unsigned bears_on =
        scatter_is_unlike(&scatter, remove | PLANE_SET, maps, fit->deviation_nm, &difference_nm)
            ? ON_HEIGHTS
        : scatter_is_unlike(&scatter, PLANE_SET, maps, hypot(fit->deviation_nm, power_rms_nm),
                            &difference_nm)
            ? ON_SAG | ON_COEFFICIENTS
            : 0;
    if (bears_on)
        warning_add_on(warnings, WARN_MAPS_UNLIKE, bears_on,
                       "the %d maps differ in figure by %.3g nm RMS, and their mean has %.3g", maps,
                       difference_nm, fit->deviation_nm);
    return true;
}

static bool read_notes(struct header *header, struct error *err)
{
    json_t *notes = parse_notes(header, err), *pixel_mm = NULL, *wavelength_nm = NULL;
    int located = 0, *offset = header->offset_px;
    if (!notes)
        return false;
    bool ok =
        json_unpack(notes, "{s{} sb s[ii] so sF so}", "summary", "located", &located, "offset_px",
                    &offset[0], &offset[1], "pixel_mm", &pixel_mm, "pixel_aspect",
                    &header->pixel_aspect, "wavelength_nm", &wavelength_nm) == 0;
    struct treatment maps =
        treatment_from_json(json_object_get(json_object_get(notes, "summary"), "treatment"));
    header->wedge = maps.wedge;
    header->is_wavefront = maps.of_wavefront;
    header->zero = json_number_value(json_object_get(notes, "level_nm"));
    header->located = located;
    header->pixel_mm = json_number_or_nan(pixel_mm);
    header->wavelength_nm = json_number_or_nan(wavelength_nm);
    json_decref(notes);
    return (ok && offset_in_range(offset[0]) && offset_in_range(offset[1]) &&
            header->pixel_aspect >= LEAST_PIXEL_ASPECT &&
            header->pixel_aspect <= MOST_PIXEL_ASPECT && !(header->wavelength_nm <= 0) &&
            !(header->pixel_mm <= 0)) ||
           error_set(err, ERR_DAMAGED_FRAME, "the average's notes are not as flatd writes them");
}

static bool read_file(struct reader *reader, struct bytes bytes, struct header *header,
                      struct error *err)
{
    struct bytes parts[PARTS];
    int count = PARTS;
    if (!bundle_open(SIGNATURE, bytes, parts, &count, err))
        return false;
    if (count != PARTS || parts[MEAN].size < NPY_HEADER_SIZE ||
        parts[SCATTER].size != parts[MEAN].size || !format_matches(&format_npy, parts[MEAN]))
        return error_set(err, ERR_DAMAGED_FRAME, "the average lacks its mean or its scatter");
    if (!format_npy.read(reader, parts[MEAN], header, err))
        return false;
    header->notes = parts[NOTES];
    header->scatter = parts[SCATTER];
    return read_notes(header, err);
}

const struct format format_average = {"average", SIGNED(SIGNATURE), .read = read_file};
