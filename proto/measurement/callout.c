/* A callout is 3/A(B/C), then any of RMSt, RMSi, RMSa, PVr, the wavelength and "all Ø". */
#include "proto/measurement/callout.h"

#include <ctype.h>
#include <stdlib.h>

#define CUSTOMARY_WAVELENGTH_NM 546.07

enum entry { FORM_A, FORM_B, FORM_C, RMS_T, RMS_I, RMS_A, PV_R, ENTRY_COUNT };

/*
 * With no unit, A, B and C count fringes and the others nanometres. `turn` is where the other
 * reading becomes likely: from there up for the first three, and below it for the rest.
 */
static const struct {
    const char *name, *path;
    double turn;
} entries[] = {
    [FORM_A] = {"A", METRICS_PATH "iso.a_nm", 20},
    [FORM_B] = {"B", METRICS_PATH "iso.b_nm", 10},
    [FORM_C] = {"C", METRICS_PATH "iso.c_nm", 10},
    [RMS_T] = {"RMSt", METRICS_PATH "iso.rmst_nm", 5},
    [RMS_I] = {"RMSi", METRICS_PATH "iso.rmsi_nm", 5},
    [RMS_A] = {"RMSa", METRICS_PATH "iso.rmsa_nm", 5},
    [PV_R] = {"PVr", METRICS_PATH "pvr_nm", 10},
};

struct parser {
    const char *rest;
    const char *expected; /* at `rest`, if it is not there */
    bool of_wavefront;
    struct amount {
        bool given, or_equal;
        double value;
        enum drawn_unit unit;
    } amounts[ENTRY_COUNT];
    double wavelength_nm, field_mm; /* or 0 */
};

static const char *skip_blanks(struct parser *parser)
{
    return parser->rest = after_blanks(parser->rest);
}

static bool take(struct parser *parser, const char *words)
{
    return take_spelling(&parser->rest, words);
}

/* Takes both words, one after the other, or else neither. */
static bool take_both(struct parser *parser, const char *first, const char *second)
{
    const char *start = parser->rest;
    bool found = take(parser, first) && take(parser, second);
    parser->rest = found ? parser->rest : start;
    return found;
}

static bool expect(struct parser *parser, const char *words, const char *described)
{
    parser->expected = described;
    return take(parser, words);
}

/* Drawings use a decimal comma as often as a point. */
static bool take_number(struct parser *parser, double *value)
{
    char digits[CALLOUT_TEXT_MAX + 1], *end = digits;
    const char *at = skip_blanks(parser);
    for (bool marked = false; end < digits + CALLOUT_TEXT_MAX; at++) {
        bool mark = !marked && (*at == '.' || *at == ',') && isdigit((unsigned char)at[1]);
        if (!mark && !isdigit((unsigned char)*at))
            break;
        marked |= mark;
        *end++ = mark ? '.' : *at;
    }
    *end = '\0';
    *value = strtod(digits, NULL);
    parser->rest = at;
    return end > digits;
}

static bool take_wavelength_sign(struct parser *parser)
{
    return take_both(parser, "λ|lambda|wavelength", "=") || take(parser, "@");
}

static enum drawn_unit take_unit(struct parser *parser)
{
    struct parser ahead = *parser;
    return take_wavelength_sign(&ahead) ? BARE : drawn_unit_take(&parser->rest);
}

static bool take_amount(struct parser *parser, struct amount *amount)
{
    amount->given = take_number(parser, &amount->value);
    amount->unit = amount->given ? take_unit(parser) : BARE;
    return amount->given;
}

/* The most that is allowed, or a dash for no limit. */
static bool take_form(struct parser *parser, enum entry entry)
{
    parser->amounts[entry].or_equal = true;
    return expect(parser, "-|\u2013|\u2014|\u2212", "a number of fringes or a dash") ||
           take_amount(parser, &parser->amounts[entry]);
}

/* The wavelength and "all Ø" may have brackets of their own. */
static bool opens_remark(struct parser ahead)
{
    return take(&ahead, "(") && (take(&ahead, "all") || take_wavelength_sign(&ahead));
}

/* A unit after the bracket is that of each number before it that has none. */
static bool take_forms(struct parser *parser)
{
    if (!take_form(parser, FORM_A))
        return false;
    enum drawn_unit common = BARE;
    if (!opens_remark(*parser) && take(parser, "(")) {
        if (!take_form(parser, FORM_B) || (take(parser, "/") && !take_form(parser, FORM_C)) ||
            !expect(parser, ")", "a closing bracket"))
            return false;
        common = take_unit(parser);
    }
    bool bare = false, of_length = false;
    for (struct amount *amount = parser->amounts; amount <= parser->amounts + FORM_C; amount++) {
        amount->unit = amount->unit == BARE ? common : amount->unit;
        bare |= amount->given && amount->unit == BARE;
        of_length |= amount->unit != BARE && amount->unit != IN_FRINGES;
    }
    parser->expected = "nm on all of A, B and C, or on none of them,";
    return !bare || !of_length;
}

static bool take_bound(struct parser *parser, enum entry entry)
{
    struct amount *amount = &parser->amounts[entry];
    parser->expected = "each limit at most once";
    if (amount->given)
        return false;
    amount->or_equal = take(parser, "<=|\u2264|\u2a7d");
    if (!amount->or_equal && !expect(parser, "<", "<"))
        return false;
    parser->expected = "a number";
    return take_amount(parser, amount);
}

static bool take_wavelength(struct parser *parser)
{
    struct amount amount;
    parser->expected = "one wavelength, from 100 to 20000 nm,";
    if (parser->wavelength_nm > 0 || !take_amount(parser, &amount) || amount.unit > IN_UM)
        return false;
    parser->wavelength_nm = amount.value * (amount.unit == IN_UM ? 1e3 : 1);
    return parser->wavelength_nm >= 100 && parser->wavelength_nm <= 20000;
}

/* What follows "all": the diameter of the test fields, if they are not the whole aperture. */
static bool take_field(struct parser *parser)
{
    double field_mm;
    if (!expect(parser, "Ø|ø|\u2300|\u2205|Φ|φ|ϕ|diameter|dia.|dia", "Ø"))
        return false;
    if (take_number(parser, &field_mm)) {
        take(parser, "mm");
        bool first = parser->field_mm == 0;
        parser->field_mm = field_mm;
        parser->expected = first ? "a diameter above 0" : "one diameter";
        return first && field_mm > 0;
    }
    return true;
}

static bool take_remark(struct parser *parser)
{
    if (take_wavelength_sign(parser))
        return take_wavelength(parser);
    return expect(parser, "all", "RMSt, RMSi or RMSa, or PVr, λ = or all Ø,") && take_field(parser);
}

static bool take_clause(struct parser *parser)
{
    if (take(parser, ";|,"))
        return true;
    if (take_both(parser, "RMS", "t|_t"))
        return take_bound(parser, RMS_T);
    if (take_both(parser, "RMS", "i|_i"))
        return take_bound(parser, RMS_I);
    if (take_both(parser, "RMS", "a|_a"))
        return take_bound(parser, RMS_A);
    if (take_both(parser, "PV", "r|_r"))
        return take_bound(parser, PV_R);
    if (opens_remark(*parser) && take(parser, "("))
        return take_remark(parser) && expect(parser, ")", "a closing bracket");
    return take_remark(parser);
}

static bool take_callout(struct parser *parser)
{
    parser->of_wavefront = take_both(parser, "13", "/");
    parser->expected = "3/";
    if (!parser->of_wavefront && !take_both(parser, "3", "/"))
        return false;
    struct parser ahead = *parser;
    if (!take(&ahead, "RMS|PV") && !take_forms(parser))
        return false;
    while (*skip_blanks(parser))
        if (!take_clause(parser))
            return false;
    parser->expected = "some limit";
    for (int entry = 0; entry < ENTRY_COUNT; entry++)
        if (parser->amounts[entry].given)
            return true;
    return false;
}

/* What a bare A, B or C counts. */
static enum drawn_unit usual_unit(const struct parser *parser)
{
    return parser->of_wavefront ? IN_WAVES : IN_FRINGES;
}

/* A drawing's fringe is half a wave, whatever the set-up. */
static double unit_nm(enum drawn_unit unit, double wavelength_nm)
{
    return drawn_unit_nm(unit, wavelength_nm, 0.5);
}

/* The limit of an entry whose unit is known; NaN if it has none. */
static double bound_nm(const struct parser *parser, enum entry entry)
{
    const struct amount *amount = &parser->amounts[entry];
    return amount->given ? amount->value * unit_nm(amount->unit, parser->wavelength_nm) : NAN;
}

/* A bare RMS or PVr is no count of fringes if that would pass the PV that A and B allow. */
static bool could_be_count(const struct parser *parser, enum entry entry)
{
    double value = parser->amounts[entry].value,
           most_nm = bound_nm(parser, FORM_B) +
                     (entry == RMS_T || entry == PV_R ? bound_nm(parser, FORM_A) : 0);
    return value < 1 ||
           (isnan(most_nm) ? value < entries[entry].turn
                           : value * unit_nm(usual_unit(parser), parser->wavelength_nm) <= most_nm);
}

static bool resolve_unit(struct parser *parser, enum entry entry, struct error *err)
{
    struct amount *amount = &parser->amounts[entry];
    const char *name = entries[entry].name, *counted = drawn_unit_counted(usual_unit(parser));
    if (amount->unit == IN_FRINGES && parser->of_wavefront)
        return error_set(err, ERR_BAD_OPTION,
                         "callout: a wavefront's fringes depend on how often the light passes; "
                         "write %s in waves or nm",
                         name);
    if (amount->unit != BARE)
        return true;
    amount->unit = entry <= FORM_C ? usual_unit(parser) : IN_NM;
    if (entry <= FORM_C)
        return amount->value < entries[entry].turn ||
               error_set(err, ERR_BAD_OPTION,
                         "callout: %s is %g, which is more likely nm than %s; write nm or %s after "
                         "the bracket, or after each number",
                         name, amount->value, counted, counted);
    return !could_be_count(parser, entry) ||
           error_set(err, ERR_BAD_OPTION,
                     "callout: %s<%g could be in nm or in %s; write %s<%g nm or %s<%g %s", name,
                     amount->value, counted, name, amount->value, name, amount->value, counted);
}

static bool resolve_wavelength(struct parser *parser, double given_nm, struct error *err)
{
    if (parser->wavelength_nm == 0)
        parser->wavelength_nm = isnan(given_nm) ? CUSTOMARY_WAVELENGTH_NM : given_nm;
    return isnan(given_nm) || fabs(given_nm / parser->wavelength_nm - 1) <= SAME_LIGHT ||
           error_set(err, ERR_BAD_OPTION,
                     "the callout says λ = %g nm, but callout_wavelength_nm is %g; give one of "
                     "them, or make them agree",
                     parser->wavelength_nm, given_nm);
}

bool callout_parse(const char *text, double wavelength_nm, struct callout *callout,
                   struct error *err)
{
    struct parser parser = {.rest = text};
    *callout = (struct callout){.wavelength_nm = wavelength_nm};
    if (!*text)
        return true;
    if (!take_callout(&parser))
        return error_set(err, ERR_BAD_OPTION,
                         "callout: expected %s after \"%.*s\"; write 3/A(B/C), or 13/ for a "
                         "wavefront, with a dash for no limit, as in 3/0.5(0.25/-) RMSi<20 nm; "
                         "λ = 632.8 nm",
                         parser.expected, (int)(parser.rest - text), text);
    if (!resolve_wavelength(&parser, wavelength_nm, err))
        return false;
    callout->of_wavefront = parser.of_wavefront;
    callout->wavelength_nm = parser.wavelength_nm;
    callout->field_mm = parser.field_mm;
    for (int entry = 0; entry < ENTRY_COUNT; entry++) {
        const struct amount *amount = &parser.amounts[entry];
        if (!amount->given)
            continue;
        if (!resolve_unit(&parser, entry, err))
            return false;
        const struct named_value *named = named_value_at(entries[entry].path);
        callout->limits.items[callout->limits.count++] = (struct limit){
            parser.field_mm > 0 ? named_value_of_fields(named) : named,
            .or_equal = amount->or_equal, .of_callout = true, .bound = bound_nm(&parser, entry),
            .drawing = {.unit = amount->unit,
                        .bound = amount->value,
                        .unit_nm = unit_nm(amount->unit, parser.wavelength_nm)}};
    }
    return true;
}
