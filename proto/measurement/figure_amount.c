#include "proto/measurement/figure_amount.h"

#include "proto/options/option.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name, *spellings;
} drawn_units[] = {
    [BARE] = {"", ""},
    [IN_NM] = {"nm", "nm"},
    [IN_UM] = {"um", "um|\u00b5m|\u03bcm"},
    [IN_FRINGES] = {"fringes", "fringes|fringe|fr"},
    [IN_WAVES] = {"waves", "waves|wave|wv|λ|lambda"},
};

static bool take_at_once(const char **rest, const char *words)
{
    for (size_t length; *words; words += length + (words[length] == '|')) {
        length = strcspn(words, "|");
        if (strncasecmp(*rest, words, length) == 0) {
            *rest += length;
            return true;
        }
    }
    return false;
}

const char *after_blanks(const char *text)
{
    while (take_at_once(&text, " |\u00a0|\u2009|\u202f"))
        continue;
    return text;
}

void cut_final_blanks(char *text)
{
    while (*after_blanks(text))
        text++;
    *text = '\0';
}

bool take_spelling(const char **rest, const char *words)
{
    *rest = after_blanks(*rest);
    return take_at_once(rest, words);
}

enum drawn_unit drawn_unit_take(const char **rest)
{
    for (enum drawn_unit unit = IN_NM; unit <= IN_WAVES; unit++)
        if (take_spelling(rest, drawn_units[unit].spellings))
            return unit;
    return BARE;
}

const char *drawn_unit_counted(enum drawn_unit unit)
{
    return unit == IN_FRINGES || unit == IN_WAVES ? drawn_units[unit].name : NULL;
}

double drawn_unit_nm(enum drawn_unit unit, double wavelength_nm, double wedge)
{
    return unit == IN_FRINGES ? wavelength_nm * wedge
           : unit == IN_WAVES ? wavelength_nm
           : unit == IN_UM    ? 1e3
                              : 1;
}

char *figure_list_next(char **rest)
{
    char *item = *rest, *comma = strchr(item, ',');
    while (comma && comma > item && isdigit((unsigned char)comma[-1]) &&
           isdigit((unsigned char)comma[1]))
        comma = strchr(comma + 1, ',');
    if (comma)
        *comma++ = '\0';
    *rest = comma;
    return item + (after_blanks(item) - item);
}

static bool take_number(const char **rest, double *value)
{
    const char *start = after_blanks(*rest);
    char *end;
    *value = strtod(start, &end);
    *rest = end;
    return end > start && isfinite(*value);
}

bool amount_parse(const char *text, struct figure_amount *amount)
{
    const char *rest = text;
    double divisor = 1;
    bool share_of_wave = take_spelling(&rest, "λ|lambda");
    amount->value = 1;
    if (!share_of_wave && !take_number(&rest, &amount->value))
        return false;
    if (take_spelling(&rest, "/") && !(take_number(&rest, &divisor) && divisor > 0))
        return false;
    amount->value /= divisor;
    amount->unit = share_of_wave ? IN_WAVES : drawn_unit_take(&rest);
    /* A bare fraction, such as 1/10, means waves to one reader and fringes to the next. */
    bool is_clear = amount->unit != BARE || !strchr(text, '/');
    return !*after_blanks(rest) && is_clear && isfinite(amount->value) && !strpbrk(text, "xX");
}

/* A figure's last word, such as the B of metrics.iso.b_nm, is what a drawing or a shop calls it. */
static int path_unlikeness(const char *typed, const char *path)
{
    const char *word = strrchr(path, '.') + 1;
    size_t length = strlen(typed);
    if (strncasecmp(typed, word, length) == 0 && (!word[length] || word[length] == '_'))
        return 0;
    return min_int(name_unlikeness(typed, path), name_unlikeness(typed, strchr(path, '.') + 1));
}

static bool refuse_path(const char *option, const char *path, struct error *err)
{
    const char *nearest = named_values[0].path;
    for (size_t i = 0; i < named_value_count; i++)
        if (path_unlikeness(path, named_values[i].path) < path_unlikeness(path, nearest))
            nearest = named_values[i].path;
    return error_set(
        err, ERR_BAD_OPTION, "%s: a result has no figure \"%.60s\"; the nearest is %s%s", option,
        path, nearest, strchr(nearest, '[') ? ", with a position from 0 in the brackets" : "");
}

/* The path with "nm" for any other unit of height that it ends in. Returns that unit, or BARE. */
static enum drawn_unit path_in_nm(const char *path, char in_nm[FIGURE_TEXT_SIZE])
{
    const char *last = strrchr(path, '_'), *rest = last ? last + 1 : "";
    enum drawn_unit unit = drawn_unit_take(&rest);
    if (!last || unit == BARE || unit == IN_NM || (*rest && *rest != '[')) {
        snprintf(in_nm, FIGURE_TEXT_SIZE, "%s", path);
        return BARE;
    }
    snprintf(in_nm, FIGURE_TEXT_SIZE, "%.*s_nm%s", (int)(last - path), path, rest);
    return unit;
}

static bool settle_unit(const char *option, enum drawn_unit of_path, struct figure_amount *amount,
                        struct error *err)
{
    if (of_path != BARE && amount->unit != BARE && amount->unit != of_path)
        return error_set(err, ERR_BAD_OPTION,
                         "%s: a figure in %s has a number in %s; write the unit once", option,
                         drawn_units[of_path].name, drawn_units[amount->unit].name);
    amount->unit = of_path == BARE ? amount->unit : of_path;
    return amount->unit == BARE || strstr(amount->named->path, "_nm") ||
           error_set(err, ERR_BAD_OPTION,
                     "%s: %s is not a height, so it cannot be in %s; write the number alone",
                     option, amount->named->path, drawn_units[amount->unit].name);
}

bool figure_parse(const char *option, char *path, bool of_fields, struct figure_amount *amount,
                  struct error *err)
{
    cut_final_blanks(path);
    size_t length = strlen(path);
    if ((amount->absolute = strncasecmp(path, "abs(", 4) == 0 && path[length - 1] == ')'))
        path[length - 1] = '\0', path += 4;
    char *bracket = strchr(path, '['), in_nm[FIGURE_TEXT_SIZE];
    size_t digits = bracket ? strspn(bracket + 1, "0123456789") : 0;
    bool placed = digits > 0 && digits < 5;
    amount->position = placed ? (int)strtol(bracket + 1, NULL, 10) : 0;
    if (placed)
        memmove(bracket + 1, bracket + 1 + digits, strlen(bracket + digits));
    enum drawn_unit of_path = path_in_nm(path, in_nm);
    amount->named = named_value_at(in_nm);
    if (!amount->named && of_fields)
        amount->named = named_value_of_fields_at(in_nm);
    return amount->named && placed == (amount->named->stride > 0)
               ? settle_unit(option, of_path, amount, err)
               : refuse_path(option, path, err);
}

char *figure_text(const struct named_value *named, int position, bool absolute,
                  char text[FIGURE_TEXT_SIZE])
{
    const char *path = named->path, *bracket = strchr(path, ']');
    char digits[NUMBER_TEXT_SIZE] = "";
    if (bracket)
        snprintf(digits, sizeof digits, "%d", position);
    snprintf(text, FIGURE_TEXT_SIZE, "%s%.*s%s%s%s", absolute ? "abs(" : "",
             (int)strcspn(path, "]"), path, digits, bracket ? bracket : "", absolute ? ")" : "");
    return text;
}

char *amount_text(double value, enum drawn_unit unit, char text[AMOUNT_TEXT_SIZE])
{
    char number[NUMBER_TEXT_SIZE];
    snprintf(text, AMOUNT_TEXT_SIZE, "%s%s", number_text(value, number), drawn_units[unit].name);
    return text;
}
