/* The lines around a table that say something of it. Any other is a title. */
#include "proto/formats/table/table.h"
#include "proto/formats/table/words.h"
#include "proto/options/option.h"

#define PADDING "#%!/,;|\"=:" BLANKS

static const char *const spellings[NOTE_KEYS] = {
    [NOTE_UNIT] = "unit units heightunit heightunits zunit zunits dataunit dataunits",
    [NOTE_WAVELENGTH] = "lambda",
    [NOTE_COLUMN_PITCH] = "xpix pixel pixelsize pixelpitch pitch dx",
    [NOTE_ROW_PITCH] = "ypix dy",
    [NOTE_ASPECT] = "aspect pixelaspect",
    [NOTE_WEDGE] = "wedge wedgefactor interferometricscalefactor intfscalefactor",
    [NOTE_MARKER] = "nodatavalue invalidvalue",
    [NOTE_ORIGIN] = "origin",
    [NOTE_QUANTITY] = "quantity datatype maptype",
};

/* The unit is what stands in brackets, or else a last word that is known for one. */
struct label label_of(struct slice text)
{
    struct label label = {.text = text};
    struct slice words, rest = text = slice_trim(text, BLANKS);
    take_until_mark(&rest, "([", &words);
    label.unit = strip_marks(rest, "()[]" BLANKS);
    if (rest.at == rest.end) {
        while (rest.at > text.at && !is_one_of(rest.at[-1], "_/ "))
            rest.at--;
        if (rest.at > text.at && unit_spelt(rest).name)
            label.unit = rest, words.end = rest.at;
    }
    for (size_t used = 0; words.at < words.end && used + 1 < sizeof label.name; words.at++)
        if (is_letter(*words.at) || is_digit(*words.at))
            label.name[used++] = *words.at;
    return label;
}

/* Leaves *line after the mention. */
static bool take_mention(struct slice *line)
{
    for (; line->at < line->end; line->at++)
        if (take_prefix(line, "wavelength") || take_prefix(line, "λ"))
            return true;
    return false;
}

static bool mentions_wavelength(struct slice line)
{
    return take_mention(&line);
}

bool entry_take_number(struct table_entry *entry, double *number)
{
    struct slice other = entry->value;
    double with_comma;
    if (!take_number(&entry->value, '.', number))
        return false;
    if (!entry->commas_separate && take_number(&other, ',', &with_comma) &&
        other.at > entry->value.at + 1)
        *number = with_comma, entry->value = other;
    entry->value = strip_marks(entry->value, ",;|\"()[]" BLANKS);
    entry->key.unit = entry->value.at < entry->value.end ? entry->value : entry->key.unit;
    return true;
}

/* A number, then perhaps a unit of length, and nothing more. */
static double quantity(struct table_entry entry, struct slice *unit)
{
    double number;
    bool found = entry_take_number(&entry, &number);
    *unit = entry.key.unit;
    return found && (unit->at == unit->end || !isnan(length_spelt(*unit))) ? number : NAN;
}

/* "1,064 nm" is not what it seems. With no unit, only light in nanometres or metres is beyond
 * doubt. */
static double wavelength_nm(double number, struct slice unit)
{
    bool bare = unit.at == unit.end;
    double nm = !bare ? number * length_spelt(unit) : number < 1e-3 ? number * 1e9 : number;
    return nm >= (bare ? 100 : 10) && nm <= 20000 ? nm : NAN;
}

double entry_length_nm(struct table_entry entry)
{
    struct slice unit;
    double number = quantity(entry, &unit);
    return number * length_spelt(unit);
}

double note_unit(struct slice text)
{
    const char *name = unit_spelt(text).name;
    for (int i = 0; i < UNIT_COUNT; i++)
        if (name == units[i].name)
            return i;
    return NAN;
}

static double value_of(enum note_key key, struct table_entry entry)
{
    struct slice text = entry.value, unit;
    if (key == NOTE_UNIT)
        return note_unit(text);
    if (key == NOTE_ORIGIN)
        return take_prefix(&text, "bottom") || take_prefix(&text, "lower") ? ORIGIN_BOTTOM
               : take_prefix(&text, "top") || take_prefix(&text, "upper")  ? ORIGIN_TOP
                                                                           : NAN;
    if (key == NOTE_QUANTITY)
        return has_word(text, "wavefront") && !has_word(text, "surface") ? QUANTITY_WAVEFRONT
                                                                         : QUANTITY_SURFACE;
    double number = quantity(entry, &unit);
    return key == NOTE_WAVELENGTH ? wavelength_nm(number, unit)
           : key == NOTE_COLUMN_PITCH || key == NOTE_ROW_PITCH
               ? number * length_spelt(unit) / units[UNIT_MM].factor
               : number;
}

/* In a title, as "Heights in waves (λ = 1064 nm)". */
static double wavelength_within(struct slice line)
{
    struct slice value = slice_of("");
    for (struct slice rest = line; take_mention(&rest);)
        value = rest;
    struct token number = token_take(&value);
    if (is_mark(number, ":=") || is_word(number, "of"))
        number = token_take(&value);
    struct token unit = token_take(&value);
    return number.kind == TOKEN_NUMBER && unit.kind == TOKEN_WORD
               ? wavelength_nm(number.value, unit.text)
               : NAN;
}

/* After the unit, as "in waves at 1064 nm" or "(fringes), HeNe 543 nm". Not "0.2 waves, 127 nm". */
static double wavelength_after_waves(struct slice line)
{
    enum { SHORTEST_IN_AIR_NM = 190 };
    struct token previous = {0}, token;
    while (token = token_take(&line),
           !is_word(token, "waves wv fringes") || previous.kind == TOKEN_NUMBER)
        if ((previous = token).kind == TOKEN_END)
            return NAN;
    bool linked = false;
    while (token = token_take(&line),
           is_mark(token, "()[],@") || is_word(token, "at of hene laser"))
        linked |= is_mark(token, "@") || token.kind == TOKEN_WORD;
    struct token unit = token_take(&line);
    return token.kind == TOKEN_NUMBER && unit.kind == TOKEN_WORD &&
                   (linked || (is_word(unit, "nm") && token.value >= SHORTEST_IN_AIR_NM &&
                               token_peek(line).kind != TOKEN_WORD))
               ? wavelength_nm(token.value, unit.text)
               : NAN;
}

/* The lines of 4Sight's header are all "key: value", and these are among the keys. */
struct fourd_keys {
    bool xpix, wavelength;
    int lines;
};

struct table_entry entry_of(struct slice line)
{
    struct slice rest = slice_trim(line, PADDING), key;
    take_until_mark(&rest, ":=,;|\t", &key);
    if (rest.at == rest.end) {
        rest = key;
        take_until(&rest, "0123456789", &key);
        while (rest.at > key.at && is_one_of(rest.at[-1], "-."))
            rest.at--;
    }
    return (struct table_entry){label_of(key), strip_marks(rest, PADDING),
                                rest.end - rest.at > 1 && rest.at[0] == ',' && rest.at[1] != '"'};
}

void note_add(struct note *note, struct slice line, double value)
{
    *note = (struct note){line, !note->line.at || note->value == value ? value : NAN};
}

static void read_line(struct slice line, struct note notes[NOTE_KEYS], struct fourd_keys *fourd)
{
    struct table_entry entry = entry_of(line);
    struct label label = entry.key;
    struct slice rest = entry.value;
    fourd->xpix |= strcasecmp(label.name, "xpix") == 0;
    fourd->wavelength |= mentions_wavelength(line);
    fourd->lines += slice_has(line, ':');
    for (enum note_key key = 0; key < NOTE_KEYS; key++) {
        bool named =
            rest.at < rest.end && (slice_among(slice_of(label.name), spellings[key]) ||
                                   (key == NOTE_WAVELENGTH && mentions_wavelength(label.text)));
        double value = named ? value_of(key, entry) : NAN;
        /* With no figure beside it, λ is only a unit. */
        if (key == NOTE_WAVELENGTH && isnan(value)) {
            struct slice figures = line, words;
            take_until(&figures, "0123456789", &words);
            named = mentions_wavelength(line) ? figures.at < figures.end : named;
            value =
                mentions_wavelength(line) ? wavelength_within(line) : wavelength_after_waves(line);
            named |= !isnan(value);
        }
        if (named)
            note_add(&notes[key], line, value);
    }
}

/* Two dates that differ leave it open which is the measurement's. */
static struct date noted_date(const struct table *table)
{
    struct slice day = slice_of(""), time = day;
    for (struct slice rest = table->notes, line; table_take_note(table, &rest, &line);) {
        struct table_entry entry = entry_of(line);
        struct slice name = slice_of(entry.key.name);
        if (slice_among(name, "time measurementtime acquisitiontime zeit uhrzeit") &&
            !date_from_text(entry.value).kind) {
            time = entry.value;
        } else if (slice_among(name, "date datum time datetime timestamp measured measuredat "
                                     "measuredon measurementdate measurementtime acquired "
                                     "acquisitiondate acquisitiontime")) {
            if (day.at < day.end &&
                date_from_text(day).seconds != date_from_text(entry.value).seconds)
                return (struct date){0};
            day = entry.value;
        }
    }
    return date_from_parts(day, time);
}

bool table_take_note(const struct table *table, struct slice *rest, struct slice *line)
{
    if (rest->at == rest->end && rest->end == table->notes.end)
        *rest = table_footer(table);
    return take_line(rest, line);
}

bool table_check_clear(const struct table *table, struct note note, bool matters,
                       const char *option, struct error *err)
{
    return !matters || !note.line.at || !isnan(note.value) ||
           error_set(err, ERR_AMBIGUOUS,
                     "line %zu, \"%.*s\", is unclear or contradicts another; add %s",
                     line_number(table->whole, note.line.at), QUOTE(note.line), option);
}

bool table_read_notes(struct table *table, bool has_empty_last_column,
                      const struct input_options *options, struct header *header, struct error *err)
{
    enum { FOURD_LINES = 10 };
    struct note *notes = table->said;
    struct fourd_keys fourd = {0};
    for (int key = 0; key < NOTE_KEYS; key++)
        notes[key] = (struct note){.value = NAN};
    for (struct slice rest = table->notes, line; table_take_note(table, &rest, &line);)
        read_line(line, notes, &fourd);
    table_read_factor(table);
    table_read_gwyddion(table, options);
    header->measured_at = noted_date(table);

    /* A spreadsheet that saves 4Sight's export again drops the comma from the end of each row. */
    table->ends_in_separator = fourd.xpix && fourd.wavelength;
    table->from_4sight = table->ends_in_separator && notes[NOTE_ASPECT].line.at &&
                         (has_empty_last_column || fourd.lines >= FOURD_LINES);
    double pitches = notes[NOTE_ROW_PITCH].value / notes[NOTE_COLUMN_PITCH].value;
    header->wavelength_nm = notes[NOTE_WAVELENGTH].value;
    header->pixel_mm = notes[NOTE_COLUMN_PITCH].value;
    header->pixel_aspect = pitches > 0 ? pitches : notes[NOTE_ASPECT].value;
    header->marker = notes[NOTE_MARKER].value;
    header->bottom_up = notes[NOTE_ORIGIN].value == ORIGIN_BOTTOM;
    return table_check_clear(table, notes[NOTE_ASPECT], isnan(options->pixel_aspect),
                             "pixel_aspect", err) &&
           table_check_clear(table, notes[NOTE_ORIGIN], options->origin == OPTION_UNSET, "origin",
                             err);
}
