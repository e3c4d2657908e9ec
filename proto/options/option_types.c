/* The kinds of value that options take. */
#include "proto/options/option.h"

#include "optics/steps/recipe.h"
#include "proto/base/encoding.h"
#include "proto/base/text.h"
#include "proto/options/input_options.h"

#include <ctype.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

bool parse_number(const char *text, double *value)
{
    char *end;
    *value = strtod(text, &end);
    return end != text && end[strspn(end, " ")] == '\0' && isfinite(*value) && !strpbrk(text, "xX");
}

static bool parse_in_range(const struct option_def *option, const char *text, void *field)
{
    double *value = field;
    return parse_number(text, value) && *value >= option->min && *value <= option->max;
}

static json_t *number_to_json(const struct option_def *option, const void *field)
{
    (void)option;
    return json_finite(*(const double *)field);
}

static void describe_number(const struct option_def *option, FILE *out)
{
    if (isinf(option->max))
        fputs("a number", out);
    else
        fprintf(out, "a number from %g to %g", option->min, option->max);
}

const struct option_type option_number = {parse_in_range, number_to_json, describe_number,
                                          UNSET_AS(double, NAN)};
const struct option_type option_amount = {parse_in_range,      number_to_json,
                                          describe_number,     "none, or ",
                                          UNSET_AS(double, 0), .words = {OFF_OR_ZERO}};
const struct option_type option_target = {
    parse_in_range,      number_to_json,
    describe_number,     "auto, none, or ",
    UNSET_AS(double, 0), .words = {{"auto", &(const double){TARGET_PLATEAU}}, OFF_OR_ZERO}};
const struct option_type option_invalid = {
    parse_in_range,        number_to_json,
    describe_number,       "auto, none, or ",
    UNSET_AS(double, NAN), .words = {{"auto", NULL}, {"none", &(const double){INVALID_NONE}}}};

static bool parse_integer(const struct option_def *option, const char *text, void *field)
{
    double value;
    if (!parse_in_range(option, text, &value) || value != floor(value))
        return false;
    *(int *)field = (int)value;
    return true;
}

static json_t *integer_to_json(const struct option_def *option, const void *field)
{
    (void)option;
    return json_integer(*(const int *)field);
}

static void describe_integer(const struct option_def *option, FILE *out)
{
    fprintf(out, "a whole number from %.0f", option->min);
    if (option->max < INT32_MAX)
        fprintf(out, " to %.0f", option->max);
}

const struct option_type option_integer = {parse_integer, integer_to_json, describe_integer,
                                           UNSET_AS(int, OPTION_UNSET)};
const struct option_type option_count = {parse_integer, integer_to_json,  describe_integer,
                                         "none, or ",   UNSET_AS(int, 0), .words = {OFF_OR_ZERO}};
const struct option_type option_integer_or_auto = {
    parse_integer, integer_to_json, describe_integer,
    "auto, or ",   sizeof(int),     .words = {{"auto", &(const int){OPTION_AUTO}}}};

const struct option_type option_parts = {
    parse_integer,    integer_to_json,
    describe_integer, "each, none, or ",
    UNSET_AS(int, 0), .words = {{"each", &(const int){PARTS_EACH}}, OFF_OR_ZERO}};

static bool parse_boolean(const struct option_def *option, const char *text, void *field)
{
    (void)option;
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (names_equal(text, words[i])) {
            *(bool *)field = i % 2;
            return true;
        }
    return false;
}

static json_t *boolean_to_json(const struct option_def *option, const void *field)
{
    (void)option;
    return json_boolean(*(const bool *)field);
}

const struct option_type option_boolean = {parse_boolean, boolean_to_json,
                                           .values = "true or false"};

const char *option_keyword_name(const struct option_def *option, int value)
{
    return *(const char *const *)((const char *)option->keywords.first +
                                  value * option->keywords.stride);
}

json_t *option_keywords_json(const struct option_def *option)
{
    json_t *names = json_array();
    for (int i = 0; i < option->keywords.count; i++)
        names = json_append(names, json_string(option_keyword_name(option, i)));
    return names;
}

static bool parse_keyword(const struct option_def *option, const char *text, void *field)
{
    for (int i = 0; i < option->keywords.count; i++)
        if (names_equal(text, option_keyword_name(option, i))) {
            *(int *)field = i;
            return true;
        }
    return false;
}

static json_t *keyword_to_json(const struct option_def *option, const void *field)
{
    return json_string(option_keyword_name(option, *(const int *)field));
}

static void describe_keyword(const struct option_def *option, FILE *out)
{
    int count = option->keywords.count;
    for (int i = 0; i < count; i++)
        fprintf(out, "%s%s",
                i == 0          ? ""
                : i + 1 < count ? ", "
                                : " or ",
                option_keyword_name(option, i));
}

const struct option_type option_keyword = {parse_keyword, keyword_to_json, describe_keyword,
                                           UNSET_AS(int, OPTION_UNSET)};

enum { SET_TEXT_SIZE = 32 * WARNING_CODE_COUNT, LONGEST_KEYWORD_SET = 255 };

/* `none`, or any number of the option's keywords. No set is larger than the warnings'. */
static bool parse_set(const struct option_def *option, const char *text, warning_set *set)
{
    char list[SET_TEXT_SIZE], *rest;
    *set = 0;
    if (names_equal(text, "none"))
        return true;
    if (snprintf(list, sizeof list, "%s", text) >= SET_TEXT_SIZE)
        return false;
    for (char *word = strtok_r(list, ", ", &rest); word; word = strtok_r(NULL, ", ", &rest)) {
        int value;
        if (!parse_keyword(option, word, &value))
            return false;
        *set |= (warning_set)1 << value;
    }
    return true;
}

static json_t *set_to_json(const struct option_def *option, warning_set set)
{
    char list[SET_TEXT_SIZE] = "none";
    int used = 0;
    for (int i = 0; i < option->keywords.count; i++)
        if (set >> i & 1)
            used += snprintf(list + used, sizeof list - used, "%s%s", used ? "," : "",
                             option_keyword_name(option, i));
    return json_string(list);
}

static bool parse_keyword_set(const struct option_def *option, const char *text, void *field)
{
    warning_set set;
    bool ok = parse_set(option, text, &set) && strlen(text) <= LONGEST_KEYWORD_SET;
    *(unsigned *)field = (unsigned)set;
    return ok && (set != 0 || names_equal(text, "none"));
}

static json_t *keyword_set_to_json(const struct option_def *option, const void *field)
{
    return set_to_json(option, *(const unsigned *)field);
}

const struct option_type option_keyword_set = {parse_keyword_set, keyword_set_to_json,
                                               describe_keyword, .values = "none, or a list of "};
const struct option_type option_flags = {parse_keyword_set,     keyword_set_to_json,
                                         describe_keyword,      "none, or a list of ",
                                         UNSET_AS(unsigned, 0), .words = {OFF_WORDS}};

static const struct option_def warning_keywords = {
    .keywords = {&warning_codes[0].code, sizeof *warning_codes, WARNING_CODE_COUNT}};

static bool parse_warning_set(const struct option_def *option, const char *text, void *field)
{
    (void)option;
    return parse_set(&warning_keywords, text, field);
}

static json_t *warning_set_to_json(const struct option_def *option, const void *field)
{
    (void)option;
    return set_to_json(&warning_keywords, *(const warning_set *)field);
}

const struct option_type option_warning_set = {parse_warning_set, warning_set_to_json,
                                               .values = "none, or a list of warnings' codes",
                                               UNSET_AS(warning_set, 0)};

static bool parse_text(const struct option_def *option, const char *text, void *field)
{
    size_t length = strlen(text);
    if ((double)length > option->max || !utf8_valid(text))
        return false;
    for (size_t i = 0; i < length; i++)
        if (iscntrl((unsigned char)text[i]))
            return false;
    memcpy(field, text, length + 1);
    return true;
}

json_t *option_text_to_json(const struct option_def *option, const void *field)
{
    (void)option;
    return json_text(field);
}

void option_text_describe(const struct option_def *option, FILE *out)
{
    fprintf(out, "one line of UTF-8, up to %.0f bytes", option->max);
}

const struct option_type option_text = {parse_text, option_text_to_json, option_text_describe,
                                        UNSET_AS(char, 0)};

/* A keyword is held in its own spelling, and a user's name as it was typed. */
static bool parse_keyword_or_name(const struct option_def *option, const char *text, void *field)
{
    int keyword;
    if (parse_keyword(option, text, &keyword))
        text = option_keyword_name(option, keyword);
    return text_check_name(text, (int)option->max, &(struct error){0}) &&
           parse_text(option, text, field);
}

static void describe_keyword_or_name(const struct option_def *option, FILE *out)
{
    describe_keyword(option, out);
    fputs(", or the name of a stored one", out);
}

const struct option_type option_keyword_or_name = {parse_keyword_or_name, option_text_to_json,
                                                   .describe = describe_keyword_or_name};
