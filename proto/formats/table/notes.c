/* The lines above a table that say something of it. Any other is a title. */
#include "proto/formats/table/table.h"

#define PADDING "#%!/,;|\"=:" BLANKS
#define BRACKETS "()[]_/ "

/* "Wavelength (nm): 632.8" and "wavelength_nm,632.8" are both {wavelength, 632.8, nm}. */
struct note {
    char key[32]; /* its letters alone */
    struct slice value, unit;
    double number;
};

/* Takes off the key's last word if that is a unit. */
static struct slice take_unit(struct slice *key)
{
    struct slice unit = slice_trim(*key, BRACKETS), words = unit;
    for (unit.at = unit.end; unit.at > words.at && !is_one_of(unit.at[-1], BRACKETS);)
        unit.at--;
    if (unit.at == words.at || isnan(length_spelt(unit)))
        return slice_of("");
    key->end = unit.at;
    return unit;
}

static bool read_note(struct slice line, struct note *note)
{
    struct slice key, word;
    line = slice_trim(line, PADDING);
    if (!take_until(&line, ":=,;|\t", &key) || line.at == line.end)
        return false;
    bool commas_separate = *line.at == ',';
    *note = (struct note){.unit = take_unit(&key), .number = NAN};
    for (size_t used = 0; key.at < key.end && used + 1 < sizeof note->key; key.at++)
        if ((*key.at | ' ') >= 'a' && (*key.at | ' ') <= 'z')
            note->key[used++] = *key.at;
    struct slice rest = line = slice_trim(line, PADDING), other = rest;
    take_until(&line, "(,;|\"" BLANKS, &note->value);
    double with_comma;
    if (take_number(&rest, '.', &note->number) && (!commas_separate || rest.at[-1] == '"') &&
        take_number(&other, ',', &with_comma) && other.at > rest.at + 1)
        note->number = with_comma, rest = other;
    rest = slice_trim(rest, PADDING BRACKETS);
    if (take_until(&rest, PADDING ")]", &word))
        note->unit = word;
    return true;
}

/* Without a unit, only visible and near-infrared light in nanometres or in metres is beyond doubt.
 */
static double wavelength_in(const struct note *note)
{
    if (note->unit.at < note->unit.end)
        return note->number * length_spelt(note->unit);
    double nm = note->number < 1e-3 ? note->number * 1e9 : note->number;
    return nm >= 100 && nm <= 20000 ? nm : NAN;
}

void table_read_notes(struct table *table, const struct input_options *options,
                      struct header *header)
{
    struct note note;
    bool has_xpix = false;
    double row_pitch_mm = NAN;
    for (struct slice rest = table->notes, line; take_line(&rest, &line);) {
        if (!read_note(line, &note))
            continue;
        struct slice key = slice_of(note.key);
        double length_mm = note.number * length_spelt(note.unit) / units[UNIT_MM].factor;
        has_xpix |= slice_among(key, "xpix");
        if (slice_among(key, "wavelength lambda")) {
            header->wavelength_nm = wavelength_in(&note);
            header->needs_wavelength = true;
        } else if (slice_among(key, "unit units heightunit heightunits zunit zunits dataunits")) {
            header_name_unit(header, note.value);
        } else if (slice_among(key, "xpix pixel pixelsize pixelpitch pitch dx")) {
            header->pixel_mm = length_mm;
        } else if (slice_among(key, "ypix dy")) {
            row_pitch_mm = length_mm;
        } else if (slice_among(key, "aspect pixelaspect")) {
            header->pixel_aspect = note.number;
        } else if (slice_among(key, "wedge")) {
            header->wedge = note.number;
        } else if (slice_among(key, "invalid nodata nodatavalue")) {
            header->marker = note.number;
        } else if (slice_among(key, "origin")) {
            header->bottom_up = slice_among(note.value, "bottom lower");
        }
    }
    if (row_pitch_mm / header->pixel_mm > 0)
        header->pixel_aspect = row_pitch_mm / header->pixel_mm;
    /* 4Sight's export names no unit. */
    table->ends_in_separator = has_xpix && header->needs_wavelength;
    if (table->ends_in_separator && !header->unit.name && !*header->unknown_unit &&
        options->unit < 0)
        header->unit = units[UNIT_WAVES];
}
