/* The unit of the heights, wherever a table names it: in a note, a title or a heading. */
#include "proto/formats/table/table.h"
#include "proto/formats/table/words.h"
#include "proto/options/option.h"

#define HEIGHT_WORDS                                                                               \
    "z dz h height heights höhe höhen hauteur 高度 高さ sag surface opd opl deviation deviations " \
    "error errors phase wavefront wfe twe map data value values figure form elevation depth "      \
    "residual residuals topography departure displacement flatness irregularity"

/* What else has a unit. The first few also make something else of a height: "pixel height". */
#define QUALIFIERS "pixel pixels step pv rms min max peak " WEAK_QUALIFIERS
#define WEAK_QUALIFIERS "image field frame part mean" /* which may leave it the table's */
#define OTHER_WORDS                                                                                \
    QUALIFIERS " x y xy dx dy xpix ypix row rows col column columns lateral size pitch spacing "   \
               "diameter dia ø radius roc aperture width length thickness distance position "      \
               "positions coordinate coordinates coords grid resolution sampling "                 \
               "wavelength lambda λ cutoff filter tilt power slope angle tolerance offset"

/* These stand between a subject and its unit. */
#define LINKS "in unit units"
#define FILLERS "of the are is all axis given"

/* After one of these, the heights may still be the subject: "Height minus power (um)". */
#define PREPOSITIONS                                                                               \
    "minus less without with after over across within from at no above below vs versus against "   \
    "relative"

/* Units that flatd does not convert, and that a default must not stand in for. */
#define FOREIGN_UNITS FINE_FOREIGN_UNITS " cm inch inches mil mils " NO_LENGTHS
#define NO_LENGTHS "deg degrees mrad counts"
#define FINE_FOREIGN_UNITS                                                                         \
    "pm å \u00C5 \u212B k\u00C5 angstrom angstroms ångström Ångström uin µin μin microinch "       \
    "microinches µ μ mu mum"

/* Set apart from their metre, as in "µ m" or "nano-meter". */
#define PREFIXES "µ μ u n micro mikro nano milli"

enum subject { UNKNOWN, HEIGHTS, NEAR_OTHER, OTHER };

/* What the words since the last comma or number are about. */
struct clause {
    enum subject subject;
    bool of_wavefront, linked;
    bool digresses;            /* from the heights, by a preposition */
    bool multiplied;           /* as in "Height x 1000" */
    bool prefixed;             /* its last word is one of PREFIXES */
    bool has_shape;            /* as in "512 x 512", of pixels or of lengths */
    bool after_quantity;       /* whose name may come next, as in "a 50 mm diameter flat" */
    struct token subject_word; /* the word that made the subject something else */
    struct token previous;
};

/* All that the table's words say about the unit of its heights. */
struct mentions {
    struct unit_info unit;
    struct slice line, contrary; /* where that was said, and where another was */
    struct slice unclear;        /* a line whose unit may be the heights', or is not one of ours */
    /* `unclear` is surely about the heights, so an option must give the unit */
    bool must_be_told;
    bool of_wavefront;
    bool of_list;             /* the table is a list of points, whose heights are coordinates too */
    const char *default_unit; /* the name of the one that serves if the table has none */
};

static void note_unit_named(struct mentions *mentions, struct unit_info unit, struct slice line)
{
    if (!unit.name)
        mentions->unclear = line, mentions->must_be_told = true;
    else if (!mentions->unit.name)
        mentions->unit = unit, mentions->line = line;
    else if (unit.name != mentions->unit.name)
        mentions->contrary = line;
}

/* A unit that may be the heights' or something else's matters only if the default is another. */
static void note_unit_unclear(struct mentions *mentions, struct unit_info unit, struct slice line)
{
    if (!mentions->must_be_told && !(unit.name && unit.name == mentions->default_unit))
        mentions->unclear = line;
}

/* What Windows-1252 makes of "µm" in another code page: one or two strange letters, and m. */
static bool is_garbled_micron(struct token word)
{
    int letters = 0;
    for (const char *at = word.text.at; at < word.text.end; at++)
        letters += (*at & 0xC0) != 0x80;
    return word.kind == TOKEN_WORD && *word.text.at & 0x80 && word.text.end[-1] == 'm' &&
           letters <= 3;
}

static bool spells_unit(struct token word)
{
    return word.kind == TOKEN_WORD &&
           (unit_spelt(word.text).name || is_word(word, FOREIGN_UNITS) || is_garbled_micron(word));
}

/* A bare "(mm)" is as likely to be of the part's size, but these are not. */
static bool is_never_lateral(struct token word)
{
    struct unit_info unit = unit_spelt(word.text);
    return unit.name == units[UNIT_NM].name || unit.name == units[UNIT_UM].name ||
           (unit.times_wavelength && slice_size(word.text) > 2) ||
           is_word(word, FINE_FOREIGN_UNITS) || is_garbled_micron(word);
}

static void add_word(struct clause *clause, struct token word, bool of_list)
{
    bool named_quantity = clause->after_quantity, first = clause->subject == UNKNOWN;
    clause->after_quantity = false;
    clause->prefixed = is_word(word, PREFIXES);
    clause->digresses |= clause->subject == HEIGHTS && is_word(word, PREPOSITIONS);
    if (is_word(word, LINKS))
        clause->linked = true;
    else if (is_word(word, FILLERS) || (clause->has_shape && is_word(word, PIXEL_WORDS)) ||
             (named_quantity && is_word(word, "diameter dia aperture")))
        return;
    else if (is_word(word, HEIGHT_WORDS) && !is_word(clause->previous, QUALIFIERS))
        clause->subject = HEIGHTS;
    else if (is_word(word, "scale"))
        clause->subject = first ? NEAR_OTHER : clause->subject;
    else if ((is_word(word, HEIGHT_WORDS) && is_word(clause->previous, WEAK_QUALIFIERS)) ||
             (of_list && first && is_word(word, "coordinates coords positions length")))
        clause->subject = NEAR_OTHER;
    else if (is_word(word, OTHER_WORDS " " HEIGHT_WORDS))
        clause->subject = clause->digresses ? NEAR_OTHER : OTHER, clause->subject_word = word;
    else
        clause->subject = clause->subject == OTHER ? NEAR_OTHER : clause->subject,
        clause->linked = false;
    if (is_word(word, "wavefront wfe twe surface sensor") && !clause->digresses)
        clause->of_wavefront = is_word(word, "wavefront wfe twe");
}

/* As in "Height (mm): 25", which is of one height and not of the table's. */
static bool value_follows(struct slice rest)
{
    struct token next;
    while (is_mark(next = token_take(&rest), ")]:=,;|\t+-."))
        continue;
    struct token after = token_peek(rest);
    return next.kind == TOKEN_NUMBER && (after.kind == TOKEN_END || is_mark(after, ",;|\t"));
}

/* As in "(um*10)", "(nm/10)" or "(um) x 1000". But "λ/10" is a tolerance. */
static bool factor_follows(struct token unit, struct slice rest)
{
    struct token sign = token_take(&rest);
    bool divides = is_mark(sign, "/") && !is_word(unit, "λ lambda wave fringe fr");
    sign = is_mark(sign, ")]") ? token_take(&rest) : sign;
    return (divides || is_mark(sign, "*") || is_word(sign, "x ×")) &&
           token_peek(rest).kind == TOKEN_NUMBER;
}

/* `rest` follows a word that spells a unit. False if it is not used as one. */
static bool weigh_unit(const struct clause *clause, struct token word, struct slice rest,
                       struct slice line, struct mentions *mentions)
{
    struct unit_info unit = unit_spelt(word.text);
    struct token next = token_peek(rest);
    if (clause->subject == HEIGHTS &&
        (clause->multiplied || clause->prefixed || factor_follows(word, rest))) {
        note_unit_named(mentions, (struct unit_info){0}, line);
        return true;
    }
    /* A capital M alone is more likely a mirror's name. */
    bool is_name =
             slice_size(word.text) == 1 && *word.text.at == 'M' && !is_mark(clause->previous, "_/"),
         alone = slice_size(slice_trim(line, "#%!/,;\"" BLANKS)) == slice_size(word.text),
         ends = next.kind == TOKEN_END || is_mark(next, ")],;|\t.:"),
         goes_on = is_mark(next, "@") || is_word(next, "at of surface wavefront"),
         bracketed = (is_mark(clause->previous, "([") && (ends || goes_on)) ||
                     ((alone || (is_mark(clause->previous, ":=") && ends)) && !is_name),
         adjoins = is_word(clause->previous, HEIGHT_WORDS) && is_word(word, "mm"),
         metric = unit.name == units[UNIT_NM].name || unit.name == units[UNIT_UM].name,
         loose = clause->subject == HEIGHTS ? (ends && !is_name) || metric || adjoins ||
                                                  (goes_on && is_word(word, "waves fringes"))
                                            : ends && metric;
    if (is_mark(next, "/^=") || !(bracketed || clause->linked || loose))
        return false;
    /* A thickness or distance in so fine a unit may be what the table maps. */
    if (clause->subject == OTHER &&
        !(is_never_lateral(word) && is_word(clause->subject_word, "thickness distance")))
        return true;
    if (value_follows(rest)) {
        if (clause->subject == HEIGHTS && is_never_lateral(word))
            note_unit_unclear(mentions, unit, line);
    } else if (clause->subject == HEIGHTS ||
               (clause->subject == UNKNOWN && is_never_lateral(word))) {
        note_unit_named(mentions, unit, line);
        mentions->of_wavefront |= clause->of_wavefront;
    } else if (!is_word(word, NO_LENGTHS)) {
        note_unit_unclear(mentions, unit, line);
    }
    return true;
}

/* `rest` follows a bracket, as in "Height (Mikron)" or "Height (λ/2)". */
static bool brackets_unknown_unit(struct slice rest)
{
    struct token word = token_take(&rest), next = token_take(&rest);
    if (spells_unit(word))
        return is_mark(next, "/");
    return word.kind == TOKEN_WORD && is_mark(next, ")]") &&
           !is_word(word, OTHER_WORDS " " HEIGHT_WORDS);
}

/* As in "Height (0.1 nm)" or "Heights in units of 5 nm". */
static bool is_factor(const struct clause *clause, double number)
{
    bool power_of_ten = fabs(remainder(log10(number), 1)) < 1e-9;
    return clause->subject == HEIGHTS &&
           (clause->linked ? is_word(clause->previous, "of") || power_of_ten
                           : is_mark(clause->previous, "([*") && power_of_ten);
}

/* Whether `sign` is that of "Height x 1000" or "(10^-6 m)", and not that of "map 60 x 100". */
static bool multiplies(struct token previous, struct token sign, struct slice rest)
{
    struct token next = token_peek(rest);
    if (previous.kind == TOKEN_NUMBER)
        return previous.value == 10 && is_mark(sign, "^");
    return is_word(previous, HEIGHT_WORDS) && (is_word(sign, "x ×") || is_mark(sign, "*")) &&
           next.kind == TOKEN_NUMBER;
}

/* Passes over the arguments in "z(x, y)". */
static void skip_arguments(struct slice *rest)
{
    struct slice ahead = *rest;
    if (is_mark(token_take(&ahead), "(") && is_word(token_take(&ahead), "x y") &&
        is_mark(token_take(&ahead), ",;") && is_word(token_take(&ahead), "x y") &&
        is_mark(token_take(&ahead), ")"))
        *rest = ahead;
}

/* Whether a comma stands between the heights and their unit, as in "Sag, mm". */
static bool leads_to_unit(const struct clause *clause, struct slice rest)
{
    return clause->subject == HEIGHTS &&
           is_word(token_take(&rest), "mm m cm inch inches waves fringes") &&
           token_take(&rest).kind == TOKEN_END;
}

static void read_title(struct slice line, struct mentions *mentions)
{
    struct clause clause = {0};
    bool scaled = false, before_value = false, after_value = false;
    for (struct slice rest = line; rest.at < rest.end;) {
        struct token token = token_take(&rest), previous = clause.previous;
        bool is_unit =
            spells_unit(token) || (is_word(token, "in") && is_mark(token_peek(rest), ")]"));
        if (is_unit && (previous.kind == TOKEN_NUMBER || after_value)) {
            if ((scaled && previous.kind == TOKEN_NUMBER) || clause.multiplied)
                note_unit_named(mentions, (struct unit_info){0}, line);
            /* The number may be a count or a name, as in "512 x 512 um" or "S/N: 4711 (um)". */
            if (clause.subject != OTHER && is_never_lateral(token) &&
                (clause.has_shape || (clause.subject == UNKNOWN && is_mark(previous, "(["))))
                note_unit_unclear(mentions, unit_spelt(token.text), line);
            clause = (struct clause){.subject = clause.subject == HEIGHTS ? HEIGHTS : UNKNOWN,
                                     .after_quantity = true};
        } else if ((is_unit && weigh_unit(&clause, token, rest, line, mentions)) ||
                   (is_mark(token, ",;|\t") && !clause.linked && !leads_to_unit(&clause, rest))) {
            clause = (struct clause){0};
        } else if (clause.subject == HEIGHTS && multiplies(previous, token, rest)) {
            clause.multiplied = true;
        } else if (previous.kind == TOKEN_NUMBER && is_word(token, "x ×")) {
            clause.subject = clause.subject == OTHER ? OTHER : NEAR_OTHER;
            clause.has_shape = true;
        } else if (clause.subject == HEIGHTS && is_word(previous, HEIGHT_WORDS) &&
                   is_mark(token, "([") && brackets_unknown_unit(rest)) {
            note_unit_unclear(mentions, (struct unit_info){0}, line);
        } else if (token.kind == TOKEN_WORD) {
            add_word(&clause, token, mentions->of_list);
            if (is_word(token, HEIGHT_WORDS))
                skip_arguments(&rest);
        } else if (token.kind == TOKEN_NUMBER) {
            scaled = is_factor(&clause, token.value);
            clause.linked = false;
        }
        /* A value's unit may have brackets or a cell of its own: "Wavelength,1.064,um". */
        after_value =
            token.kind == TOKEN_NUMBER ? before_value : after_value && is_mark(token, ",;|\t([");
        /* The end of "A-17", "2026-03-01" or "12:30" is no value. */
        before_value = is_mark(token, "=,;|\t") ||
                       (is_mark(token, ":") && previous.kind != TOKEN_NUMBER) ||
                       (before_value && is_mark(token, "+-."));
        /* The x of "(x10 nm)" is a sign, and no coordinate. */
        if (is_mark(token, "([") && is_word(token_peek(rest), "x ×")) {
            struct slice ahead = rest;
            token_take(&ahead);
            rest = token_peek(ahead).kind == TOKEN_NUMBER ? ahead : rest;
        }
        clause.previous = token;
    }
}

/* The heading of a list has a unit for each column, of which only that of z counts. */
static void read_titles(const struct table *table, struct mentions *mentions)
{
    const struct slice around[] = {table->notes, table->corner, table_footer(table)};
    for (size_t i = 0; i < COUNT_OF(around); i++)
        for (struct slice rest = around[i], line; take_line(&rest, &line);)
            if (line.at != table->said[NOTE_UNIT].line.at && line.at != table->factor.line.at &&
                !(line.at >= table->column_names.at && line.at < table->column_names.end))
                read_title(line, mentions);
}

/* A list may have a column that repeats a unit, which is passed over as a remark is. */
static void read_first_point(const struct table *table, struct mentions *mentions)
{
    struct slice rest = table->body, line, cell;
    if (!mentions->of_list || !table_take_row(table, &rest, &line))
        return;
    take_line(&(struct slice){line.at, table->body.end}, &line); /* with its remark */
    bool is_quantity = false;                                    /* as in "2 mm long" */
    for (struct slice cells = line; take_cell(&cells, table->separator, &cell);) {
        struct token word = token_peek(cell);
        if (!is_quantity && spells_unit(word) && slice_size(word.text) == slice_size(cell))
            note_unit_unclear(mentions, unit_spelt(word.text), line);
        is_quantity = table->separator == BY_BLANKS && word.kind == TOKEN_NUMBER;
    }
}

/* Whatever sets a unit off from the name of the heights, as in R's "z..um.". */
static void read_z_heading(const struct table *table, struct mentions *mentions)
{
    struct slice rest = table->z.text;
    if (!rest.at)
        return;
    struct slice joined = token_take(&rest).text; /* as in "Zum" */
    if ((take_prefix(&joined, "z") || take_prefix(&joined, "height")) && slice_size(joined) > 1 &&
        unit_spelt(joined).name)
        note_unit_named(mentions, unit_spelt(joined), table->heading);
    while (rest.at < rest.end) {
        struct token word = token_take(&rest);
        if (spells_unit(word) || (is_word(word, "in") && rest.at == rest.end))
            note_unit_named(mentions, unit_spelt(word.text), table->heading);
    }
}

static bool check_mentions(const struct table *table, const struct mentions *mentions,
                           struct error *err)
{
    if (mentions->contrary.at)
        return error_set(err, ERR_AMBIGUOUS,
                         "line %zu, \"%.*s\", and line %zu, \"%.*s\", disagree about the unit of "
                         "the heights; add unit",
                         line_number(table->whole, mentions->line.at), QUOTE(mentions->line),
                         line_number(table->whole, mentions->contrary.at),
                         QUOTE(mentions->contrary));
    return !mentions->unclear.at || (mentions->unit.name && !mentions->must_be_told) ||
           error_set(err, ERR_AMBIGUOUS,
                     "line %zu, \"%.*s\", leaves the unit of the heights unclear; add unit",
                     line_number(table->whole, mentions->unclear.at), QUOTE(mentions->unclear));
}

/* Fringes and radians are scaled by a wedge that is noted. Of waves, it may be in them or not. */
static bool resolve_wedge(const struct table *table, struct unit_info unit,
                          const struct reader *reader, struct header *header, struct error *err)
{
    struct note wedge = table->said[NOTE_WEDGE];
    if (unit.times_wedge) {
        header->wedge = wedge.value;
        return table_check_clear(table, wedge, isnan(reader->options->wedge), "wedge", err);
    }
    if (table->from_4sight)
        header->is_wavefront |= wedge.value == 1;
    else if (unit.times_wavelength && wedge.line.at && wedge.value != 1 &&
             !has_word(wedge.line, "arcmin arcsec deg degrees ° mrad urad µrad μrad"))
        warning_add(reader->warnings, WARN_WEDGE_ASSUMED,
                    "the heights are in waves, and \"%.*s\" was taken to be in them already; if it "
                    "is not, they are fringes, so name that as their unit",
                    QUOTE(wedge.line));
    return true;
}

bool table_resolve_unit(const struct table *table, const struct reader *reader,
                        struct header *header, struct error *err)
{
    const struct input_options *options = reader->options;
    struct note note = table->said[NOTE_UNIT];
    struct unit_info noted = isnan(note.value) ? (struct unit_info){0} : units[(int)note.value],
                     headed = unit_spelt(table->z.unit);
    if (options->unscaled)
        return true;
    if (options->recorded) {
        header->unit = options->unit != OPTION_UNSET ? header->unit : headed.name ? headed : noted;
        return table_apply_factor(table, noted, options, header, err);
    }
    struct mentions mentions = {
        .of_wavefront = has_word(slice_of(table->z.name), "wavefront wavefronterror wfe twe"),
        .of_list = table_has_points(table),
        .default_unit =
            options->default_unit == OPTION_UNSET ? NULL : units[options->default_unit].name};
    if (note.line.at)
        note_unit_named(&mentions, noted, note.line);
    if (table->z.unit.at < table->z.unit.end)
        note_unit_named(&mentions, headed, table->heading);
    else
        read_z_heading(table, &mentions);
    read_titles(table, &mentions);
    read_first_point(table, &mentions);
    if (options->unit == OPTION_UNSET && !check_mentions(table, &mentions, err))
        return false;
    if (!mentions.contrary.at && !mentions.must_be_told)
        header->unit = mentions.unit;
    if (!header->unit.name && table->from_4sight && options->unit == OPTION_UNSET)
        header->unit = units[UNIT_WAVES];
    if (!table_apply_factor(table, mentions.unit, options, header, err))
        return false;
    int given = options->unit != OPTION_UNSET ? options->unit : options->default_unit;
    struct unit_info unit =
        header->unit.name || given == OPTION_UNSET ? header->unit : units[given];
    /* Fringes become a surface's heights by the wedge, whatever they were fringes of. */
    header->is_wavefront =
        !unit.times_wedge &&
        (mentions.of_wavefront || table->said[NOTE_QUANTITY].value == QUANTITY_WAVEFRONT);
    return resolve_wedge(table, unit, reader, header, err);
}
