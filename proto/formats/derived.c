#include "proto/formats/derived.h"

#include "optics/fit/part.h"
#include "proto/base/text.h"
#include "proto/formats/bundle.h"
#include "proto/formats/history_json.h"
#include "proto/formats/npy.h"
#include "proto/options/warnings.h"

#include <string.h>

#define AVERAGE_SIGNATURE "FLATDAV1"
#define SIGNATURE "FLATDMP1"
enum { NOTES, HEIGHTS, DEVIATIONS, MOST_PARTS };

char *derived_notes(const struct derived_map *derived)
{
    const struct map *map = &derived->map;
    const struct scatter *scatter = derived->scatter;
    json_t *variances = scatter ? json_array() : NULL;
    for (int set = 0; scatter && set < REMOVAL_SETS; set++)
        variances = json_append(variances, json_finite(scatter->less[set]));
    /* clang-format off */
    return json_finish(json_pack("{so ss* sb s[ii] so so so so so* so* so}",
        "summary", json_merge(json_incref(derived->summary), json_pack("{so}", "treatment", map_history_json(map))),
        "kind", scatter ? NULL : derived->kind,
        "located", map->grid.located,
        "offset_px", map->grid.window.left, map->grid.window.top,
        "pixel_mm", json_finite(map->grid.pixel_mm),
        "pixel_aspect", json_finite(map->grid.aspect),
        "wavelength_nm", json_finite(map->meaning.wavelength_nm),
        "level_nm", json_finite(map->frame.offset_nm),
        "variances_nm2", variances,
        "noise_variance_nm2", scatter ? json_finite(scatter->noise) : NULL,
        "warnings", warnings_to_json(derived->warnings, 0)));
    /* clang-format on */
}

/* Returns how many there are. */
static int size_parts(const struct derived_map *derived, const char *notes,
                      struct bytes parts[MOST_PARTS])
{
    parts[NOTES].size = strlen(notes);
    parts[HEIGHTS].size = parts[DEVIATIONS].size = npy_size(&derived->map.frame, SAMPLE_F32);
    return derived->scatter ? MOST_PARTS : DEVIATIONS;
}

size_t derived_file_size(const struct derived_map *derived, const char *notes)
{
    struct bytes parts[MOST_PARTS];
    return bundle_size(parts, size_parts(derived, notes, parts));
}

void derived_file_write(const struct derived_map *derived, const char *notes, uint8_t *out)
{
    struct bytes parts[MOST_PARTS];
    uint8_t *places[MOST_PARTS];
    int count = size_parts(derived, notes, parts);
    bundle_lay_out(derived->scatter ? AVERAGE_SIGNATURE : SIGNATURE, parts, count, out, places);
    memcpy(places[NOTES], notes, parts[NOTES].size);
    struct frame frame = derived->map.frame;
    frame.offset_nm = 0; /* which is in the notes, as it may be too large for float32 */
    for (int part = HEIGHTS; part < count; part++, frame.pixels = derived->deviations)
        npy_write(&frame, SAMPLE_F32, places[part]);
}

static json_t *parse_notes(const struct header *header, struct error *err)
{
    struct bytes text = header->derivation.notes;
    json_t *notes =
        json_parse_within(text.data, text.size, 2 * JSON_MAX_BYTES, "the map's notes", err);
    if (!notes && err->code == ERR_BAD_REQUEST)
        err->code = ERR_DAMAGED_FRAME;
    return notes;
}

bool derived_warnings(const struct header *header, struct warnings *warnings, struct error *err)
{
    json_t *notes = parse_notes(header, err);
    warnings_add_json(warnings, json_object_get(notes, "warnings"));
    json_decref(notes);
    return notes != NULL;
}

json_t *derived_summary(const struct header *header, unsigned remove)
{
    json_t *notes = parse_notes(header, &(struct error){0}),
           *summary = json_incref(json_object_get(notes, "summary"));
    if (header->derivation.deviations.data &&
        (json_object_get(notes, "variances_nm2") || remove != PLANE_TERMS))
        summary = json_merge(summary,
                             json_pack("{so}", "repeatability_nm",
                                       json_finite(sqrt(header->derivation.scatter.less[remove]))));
    json_decref(notes);
    return summary;
}

/* What the notes do not say is NaN. */
static void read_scatter(json_t *notes, struct scatter *scatter)
{
    scatter->maps = (int)json_array_size(json_object_get(json_object_get(notes, "summary"), "ids"));
    scatter->noise = json_number_or_nan(json_object_get(notes, "noise_variance_nm2"));
    for (int set = 0; set < REMOVAL_SETS; set++)
        scatter->less[set] =
            json_number_or_nan(json_array_get(json_object_get(notes, "variances_nm2"), set));
}

static bool read_notes(struct header *header, struct error *err)
{
    struct derivation *derivation = &header->derivation;
    json_t *notes = parse_notes(header, err), *pixel_mm = NULL, *wavelength_nm = NULL;
    const char *kind = "average";
    int located = 0, *offset = header->offset_px;
    if (!notes)
        return false;
    bool ok =
        json_unpack(notes, "{s{} sb s[ii] so sF so}", "summary", "located", &located, "offset_px",
                    &offset[0], &offset[1], "pixel_mm", &pixel_mm, "pixel_aspect",
                    &header->pixel_aspect, "wavelength_nm", &wavelength_nm) == 0 &&
        (derivation->deviations.data ||
         (json_unpack(notes, "{ss}", "kind", &kind) == 0 && strcmp(kind, "average") != 0));
    snprintf(derivation->kind, sizeof derivation->kind, "%.*s", (int)text_name_length(kind), kind);
    struct map maps;
    map_history_read(json_object_get(json_object_get(notes, "summary"), "treatment"), &maps);
    derivation->history = maps.history;
    derivation->history.derived = true;
    read_scatter(notes, &derivation->scatter);
    json_t *summary = json_object_get(notes, "summary");
    derivation->thickness_mm = json_number_value(json_object_get(summary, "thickness_mm"));
    derivation->aperture_mm = json_number_value(json_object_get(summary, "aperture_mm"));
    derivation->mismatch_nm = json_number_value(json_object_get(summary, "mismatch_nm"));
    derivation->blurred_mismatch_nm =
        json_number_value(json_object_get(summary, "blurred_mismatch_nm"));
    derivation->scatter.turned = json_object_get(summary, "mixed_orders") != NULL;
    header->wedge = maps.meaning.wedge;
    header->is_wavefront = maps.meaning.of_wavefront;
    header->zero = json_number_value(json_object_get(notes, "level_nm"));
    header->located = located;
    header->pixel_mm = json_number_or_nan(pixel_mm);
    header->wavelength_nm = json_number_or_nan(wavelength_nm);
    json_decref(notes);
    return (ok && offset_in_range(offset[0]) && offset_in_range(offset[1]) &&
            header->pixel_aspect >= LEAST_PIXEL_ASPECT &&
            header->pixel_aspect <= MOST_PIXEL_ASPECT && !(header->wavelength_nm <= 0) &&
            !(header->pixel_mm <= 0)) ||
           error_set(err, ERR_DAMAGED_FRAME, "the map's notes are not as flatd writes them");
}

static bool read_file(struct reader *reader, struct bytes bytes, struct header *header,
                      struct error *err)
{
    bool is_average = format_matches(&format_average, bytes);
    struct bytes parts[MOST_PARTS] = {0};
    int count = MOST_PARTS;
    if (!bundle_open(is_average ? AVERAGE_SIGNATURE : SIGNATURE, bytes, parts, &count, err))
        return false;
    if (count != (is_average ? MOST_PARTS : DEVIATIONS) || parts[HEIGHTS].size < NPY_HEADER_SIZE ||
        (is_average && parts[DEVIATIONS].size != parts[HEIGHTS].size) ||
        !format_matches(&format_npy, parts[HEIGHTS]))
        return error_set(err, ERR_DAMAGED_FRAME,
                         is_average ? "the average lacks its mean or its scatter"
                                    : "the map lacks its heights");
    if (!format_npy.read(reader, parts[HEIGHTS], header, err))
        return false;
    header->derivation.notes = parts[NOTES];
    header->derivation.deviations = parts[DEVIATIONS];
    return read_notes(header, err);
}

const struct format format_average = {"average", SIGNED(AVERAGE_SIGNATURE), .read = read_file},
                    format_derived = {"derived", SIGNED(SIGNATURE), .read = read_file};
