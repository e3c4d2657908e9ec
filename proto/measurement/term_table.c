/*
 * A table has a term to a line, among names, indices and formulas, or it is a plain list that may
 * run over several lines. Either may lie between a heading and a summary, which have numbers too.
 */
#include "proto/measurement/term_table.h"

#include "optics/map/bitmask.h"
#include "proto/base/json.h"
#include "proto/formats/list_lines.h"
#include "proto/formats/scan.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Indices count from no more than the first of these, and skip fewer terms than that. */
enum { MOST_SKIPPED = 5, LEAST_INDICES = 6, LEAST_IN_LIST = 9 };

struct line {
    json_t *numbers;
    int index;     /* the whole number that it starts with, or -1 */
    int fractions; /* its numbers that have decimals or an exponent */
    bool has_words;
    double value; /* the last of those, or else the last number but the index; or NaN */
};

/* A word processor's minus signs and spaces. */
static void make_plain(char *text)
{
    static const struct {
        const char *from;
        char to;
    } marks[] = {{"\u2212", '-'}, {"\u2013", '-'}, {"\u2014", '-'}, {"\u2011", '-'},
                 {"\u00A0", ' '}, {"\u202F", ' '}, {"\u2009", ' '}};
    char *to = text;
    while (*text) {
        size_t i = 0;
        while (i < COUNT_OF(marks) && strncmp(text, marks[i].from, strlen(marks[i].from)) != 0)
            i++;
        *to++ = (char)(i < COUNT_OF(marks) ? marks[i].to : *text);
        text += i < COUNT_OF(marks) ? strlen(marks[i].from) : 1;
    }
    *to = '\0';
}

/* They do beside decimal points. A date or a version in the heading has points too, but few. */
static bool commas_separate(const char *text)
{
    int points = 0, commas = 0; /* the second, of those that could be decimal */
    for (const char *c = text; *c; c++) {
        points += *c == '.' && is_digit(c[1]);
        commas += c > text && is_digit(c[-1]) && *c == ',' && is_digit(c[1]) &&
                  c[1 + strcspn(c + 1, ", \t;\r\n")] != ',';
    }
    return (points > 0 && 3 * points >= commas) || (strstr(text, ",-") && !strpbrk(text, ";\t"));
}

/* Where some number has its own minus sign, a lone one is only a dash. */
static bool signs_stand_apart(const char *text)
{
    for (const char *c = text; (c = strchr(c, '-')); c++)
        if ((is_digit(c[1]) || c[1] == '.') && (c == text || strchr(" \t\r\n,;:=|\"([", c[-1])))
            return false;
    return true;
}

static bool is_among(const char *word, size_t length, const char *const *words)
{
    while (*words && (strlen(*words) != length || strncasecmp(word, *words, length) != 0))
        words++;
    return *words;
}

static bool is_summary(const char *line)
{
    static const char *const names[] = {"pv",       "pvr",        "p-v",   "peak",   "rms",
                                        "strehl",   "wavelength", "wedge", "radius", "diameter",
                                        "aperture", "date",       "time",  "file",   "terms",
                                        "total",    "residual",   NULL};
    line += strspn(line, "\"");
    return is_among(line, strcspn(line, " \t,;:=(\""), names);
}

/* A unit may be joined to it. */
static bool read_number(char *word, double *value, bool *is_fraction)
{
    static const char *const endings[] = {"",  "nm", "um",    "\u00B5m", "\u03BCm", "\u03BB",
                                          "w", "wv", "waves", "fr",      NULL};
    size_t length = strspn(word, "+-0123456789.,eE");
    if (!is_among(word + length, strlen(word + length), endings))
        return false;
    word[length] = '\0';
    *is_fraction = strpbrk(word, ".,eE");
    return list_number(word, value);
}

/* As in "4", "4." or "Z4"; or -1. */
static int index_in(const char *word)
{
    word += *word == 'Z' || *word == 'z';
    size_t digits = strspn(word, "0123456789");
    return digits > 0 && digits <= 3 && !word[digits + strspn(word + digits, ".)")]
               ? (int)strtol(word, NULL, 10)
               : -1;
}

static struct line read_line(char *text, const char *separators, bool signs_apart)
{
    static const char *const blanks[] = {"nan", "n/a", "na", "null", "none", "--", "---", NULL};
    struct line line = {json_array(), -1, .value = NAN};
    bool is_first = true, is_negated = false;
    char *rest;
    for (char *word = strtok_r(text, separators, &rest); word;
         word = strtok_r(NULL, separators, &rest)) {
        double value = NAN;
        int index = is_first ? index_in(word) : -1;
        bool is_fraction = false, is_minus = strcmp(word, "-") == 0,
             is_blank = is_among(word, strlen(word), blanks),
             is_number = !is_blank && read_number(word, &value, &is_fraction);
        is_fraction &= is_number && index < 0;
        value = !is_number ? NAN : is_negated && is_fraction ? -value : value;
        if (is_number || is_blank)
            line.numbers = json_append(line.numbers, json_finite(value));
        if (index >= 0)
            line.index = index;
        else if (is_fraction || ((is_number || is_blank) && line.fractions == 0))
            line.value = value;
        line.fractions += is_fraction;
        line.has_words |= !is_number && !is_blank;
        is_first &= line.index < 0 && !is_number;
        is_negated = is_minus && signs_apart;
    }
    return line;
}

/* The longest stretch of lines whose indices count up, if there is one. */
static struct span find_indexed(const struct line *lines, int count)
{
    struct span best = {0, -1};
    for (int first = 0, last = 0; first < count; first = ++last) {
        if (lines[first].index < 0 || lines[first].index > MOST_SKIPPED)
            continue;
        int skips = 0;
        for (; last + 1 < count && lines[last + 1].index > lines[last].index &&
               lines[last + 1].index <= lines[last].index + MOST_SKIPPED;
             last++)
            skips += lines[last + 1].index > lines[last].index + 1;
        if (last - first + 1 >= max_int(max_int(LEAST_INDICES, 4 * skips), span_length(best)))
            best = (struct span){first, last};
    }
    /* Orders, or the 45 of an astigmatism, may count up for a while too. */
    for (int i = best.last + 1, others = 0; i < count; i++)
        if ((others += lines[i].index >= 0) >= LEAST_INDICES)
            return (struct span){0, -1};
    return best;
}

static bool is_list(const struct line *lines, int count)
{
    int worded = 0, fractions = 0;
    for (int i = 0; i < count; i++) {
        if (lines[i].fractions >= LEAST_IN_LIST)
            return true;
        worded += lines[i].has_words && lines[i].fractions > 0;
        fractions = max_int(fractions, lines[i].fractions);
    }
    return count < LEAST_INDICES || (fractions > 2 && worded <= 2);
}

/* As in "1: 0.5, 2: -0.3". */
static json_t *without_labels(json_t *list)
{
    size_t pairs = json_array_size(list) / 2, i = 0;
    double first = json_number_value(json_array_get(list, 0));
    while (i < pairs && json_number_value(json_array_get(list, 2 * i)) == first + (double)i)
        i++;
    if (i == pairs && pairs >= LEAST_INDICES)
        for (i = 0; i < pairs; i++)
            json_array_remove(list, i);
    return list;
}

static json_t *coefficients_of(const struct line *lines, int count)
{
    json_t *list = json_array();
    struct span indexed = find_indexed(lines, count);
    for (int i = indexed.first; i <= indexed.last; i++) {
        while ((int)json_array_size(list) < lines[i].index - lines[indexed.first].index && list)
            list = json_append(list, json_null());
        list = json_append(list, json_finite(lines[i].value));
    }
    bool flows = is_list(lines, count), any_fractions = false;
    for (int i = 0; i < count; i++)
        any_fractions |= lines[i].fractions > 0;
    for (const struct line *line = lines; indexed.last < 0 && line < lines + count; line++) {
        size_t numbers = json_array_size(line->numbers);
        if (flows && (line->fractions > 0 || !any_fractions))
            for (size_t i = 0; i < numbers; i++)
                list = json_append(list, json_incref(json_array_get(line->numbers, i)));
        else if (!flows && numbers > 0)
            list = json_append(list, line->fractions > 0
                                         ? json_real(line->value)
                                         : json_incref(json_array_get(line->numbers, numbers - 1)));
    }
    return list;
}

json_t *term_table_read(char *text)
{
    make_plain(text);
    const char *separators = commas_separate(text) ? " \t;,\"[]()|=:" : " \t;\"[]()|=:";
    bool signs_apart = signs_stand_apart(text);
    size_t most = 1;
    for (const char *c = text; *c; c++)
        most += *c == '\n' || *c == '\r';
    struct line *lines = calloc(most, sizeof *lines);
    int count = 0, number = 0;
    bool ok = lines != NULL;
    for (char *line; ok && (line = list_next_line(&text, &number));) {
        if (is_summary(line))
            continue;
        lines[count] = read_line(line, separators, signs_apart);
        ok = lines[count].numbers != NULL;
        if (lines[count].index >= 0 || json_array_size(lines[count].numbers) > 0)
            count++;
        else
            json_decref(lines[count].numbers);
    }
    json_t *list = ok ? without_labels(coefficients_of(lines, count)) : NULL;
    for (int i = 0; i < count; i++)
        json_decref(lines[i].numbers);
    free(lines);
    return list;
}
