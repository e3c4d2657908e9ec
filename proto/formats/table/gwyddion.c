/*
 * The notes above Gwyddion's text, which are in its user's language. A matrix has its channel,
 * width, height and value units; a list has its channel, lateral units and value units.
 */
#include "proto/formats/table/table.h"
#include "proto/formats/table/words.h"
#include "proto/options/option.h"

/* A length with few digits is more likely exact than rounded by more than this share. */
#define MOST_ROUNDING 0.01

enum key { WIDTH, HEIGHT, LATERAL_UNITS, VALUE_UNITS, UNKNOWN };

/* From its translations, with a bar after each. */
static const char *const spellings[UNKNOWN] = {
    [WIDTH] = "Width|Šířka|Breite|Anchura|Largeur|Larghezza|幅|폭|Largura|Ширина|",
    [HEIGHT] = "Height|Výška|Höhe|Altura|Hauteur|Altezza|高さ|높이|Высота|",
    [LATERAL_UNITS] = "Lateral units|Jednotky rozměrů|Unités latérales|Unità laterali|水平単位|"
                      "Unidades de laterais|Единицы горизонтальных размеров|",
    [VALUE_UNITS] = "Value units|Jednotky hodnot|Einheiten|Unités|unità valore|値の単位|값 단위|"
                    "Unidades de valor|Единицы измерения|",
};

/* One of its notes: "# Key: value", where the value may be missing. */
struct line {
    struct slice text, value;
    enum key key;
};

static enum key key_spelt(struct slice text)
{
    for (enum key key = 0; key < UNKNOWN; key++)
        for (struct slice rest = slice_of(spellings[key]), one; take_until(&rest, "|", &one);
             rest.at++)
            if (slice_size(one) == slice_size(text) &&
                strncasecmp(one.at, text.at, slice_size(one)) == 0)
                return key;
    return UNKNOWN;
}

static struct line line_of(struct slice text)
{
    struct slice rest = slice_trim(text, "\"" BLANKS), key;
    if (!take_prefix(&rest, "#"))
        return (struct line){text, slice_of(""), UNKNOWN};
    take_until_mark(&rest, ":", &key);
    return (struct line){text, strip_marks(rest, ":,;\"" BLANKS),
                         key_spelt(slice_strip(key, BLANKS))};
}

static double length_nm(struct line line)
{
    return line.value.at < line.value.end ? entry_length_nm(entry_of(line.text)) : NAN;
}

/* Half of its last digit, as a share of it. */
static double rounding_of(struct slice length)
{
    double steps = 0;
    for (; length.at < length.end && is_one_of(*length.at, "0123456789.,"); length.at++)
        steps = is_digit(*length.at) ? 10 * steps + (*length.at - '0') : steps;
    return 0.5 / steps;
}

/* Three lines in a row. A width and a height among other notes may be the part's. */
static void read_lines(struct table *table, const struct line lines[3],
                       const struct input_options *options)
{
    bool has_units = lines[2].key == VALUE_UNITS,
         is_list = has_units && lines[1].key == LATERAL_UNITS;
    if (has_units && lines[0].key == WIDTH && lines[1].key == HEIGHT)
        table->field = (struct field){length_nm(lines[0]), length_nm(lines[1]),
                                      rounding_of(lines[0].value) + rounding_of(lines[1].value)};
    if (is_list)
        table->lateral_unit = lines[1].value;
    if (options->recorded)
        return;
    /* In a language that is not known here, its metres must not pass for a default unit. */
    if (has_units || (!table->said[NOTE_UNIT].line.at && length_nm(lines[0]) > 0 &&
                      length_nm(lines[1]) > 0 && slice_among(lines[2].value, "m")))
        note_add(&table->said[NOTE_UNIT], lines[2].text,
                 has_units ? note_unit(lines[2].value) : NAN);
    if (is_list && !options->unscaled && !table->said[NOTE_ORIGIN].line.at)
        note_add(&table->said[NOTE_ORIGIN], lines[1].text, ORIGIN_TOP);
}

void table_read_gwyddion(struct table *table, const struct input_options *options)
{
    struct line none = line_of(slice_of("")), last[] = {none, none, none};
    table->lateral_unit = none.value;
    for (struct slice rest = table->notes, text; take_line(&rest, &text);) {
        if (slice_size(slice_trim(text, ",;" BLANKS)) == 0)
            continue;
        last[0] = last[1], last[1] = last[2], last[2] = line_of(text);
        read_lines(table, last, options);
    }
}

void table_divide_field(const struct table *table, const struct reader *reader,
                        struct header *header)
{
    double across_nm = table->field.width_nm / header->samples.width,
           down_nm = table->field.height_nm / header->samples.height;
    if (!(across_nm > 0 && down_nm > 0) || reader->options->recorded || reader->options->unscaled)
        return;
    header->pixel_mm = across_nm / units[UNIT_MM].factor;
    header->pixel_aspect =
        aspect_of(across_nm, down_nm, fmin(table->field.rounding, MOST_ROUNDING));
    if (header->pixel_aspect > 1 && isnan(reader->options->pixel_aspect))
        warning_add(reader->warnings, WARN_MAYBE_TRUNCATED,
                    "the table's Width and Height make its pixels taller than wide, as if it had "
                    "lost rows; if it is whole, add pixel_aspect=%.6g",
                    header->pixel_aspect);
}
