/* The kinds of value that options take. */
#include "proto/options/option.h"

#include "proto/base/encoding.h"
#include "proto/base/text.h"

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

static void unset_number(void *field)
{
    *(double *)field = NAN;
}

const struct option_type option_number = {parse_in_range, number_to_json, describe_number,
                                          unset_number};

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
    int value = *(const int *)field;
    return value == OPTION_UNSET ? json_null() : json_integer(value);
}

static void describe_integer(const struct option_def *option, FILE *out)
{
    fprintf(out, "a whole number from %.0f", option->min);
    if (option->max < INT32_MAX)
        fprintf(out, " to %.0f", option->max);
}

static void unset_integer(void *field)
{
    *(int *)field = OPTION_UNSET;
}

const struct option_type option_integer = {parse_integer, integer_to_json, describe_integer,
                                           unset_integer};

static bool parse_integer_or_auto(const struct option_def *option, const char *text, void *field)
{
    *(int *)field = OPTION_AUTO;
    return names_equal(text, "auto") || parse_integer(option, text, field);
}

static json_t *integer_or_auto_to_json(const struct option_def *option, const void *field)
{
    return *(const int *)field == OPTION_AUTO ? json_string("auto")
                                              : integer_to_json(option, field);
}

static void describe_integer_or_auto(const struct option_def *option, FILE *out)
{
    fputs("auto, or ", out);
    describe_integer(option, out);
}

const struct option_type option_integer_or_auto = {parse_integer_or_auto, integer_or_auto_to_json,
                                                   describe_integer_or_auto, NULL};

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

static void describe_boolean(const struct option_def *option, FILE *out)
{
    (void)option;
    fputs("true or false", out);
}

const struct option_type option_boolean = {parse_boolean, boolean_to_json, describe_boolean, NULL};

const char *option_keyword_name(const struct option_def *option, int value)
{
    return *(const char *const *)((const char *)option->keywords.first +
                                  value * option->keywords.stride);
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
    int value = *(const int *)field;
    return value == OPTION_UNSET ? json_null() : json_string(option_keyword_name(option, value));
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
                                           unset_integer};

enum { SET_TEXT_SIZE = 256 };

static bool parse_keyword_set(const struct option_def *option, const char *text, void *field)
{
    unsigned *set = field;
    *set = 0;
    if (names_equal(text, "none"))
        return true;
    char list[SET_TEXT_SIZE], *rest;
    if (snprintf(list, sizeof list, "%s", text) >= SET_TEXT_SIZE)
        return false;
    for (char *word = strtok_r(list, ", ", &rest); word; word = strtok_r(NULL, ", ", &rest)) {
        int value;
        if (!parse_keyword(option, word, &value))
            return false;
        *set |= 1U << value;
    }
    return *set != 0;
}

static json_t *keyword_set_to_json(const struct option_def *option, const void *field)
{
    char list[SET_TEXT_SIZE] = "none";
    int used = 0;
    for (int i = 0; i < option->keywords.count; i++)
        if (*(const unsigned *)field >> i & 1)
            used += snprintf(list + used, sizeof list - used, "%s%s", used ? "," : "",
                             option_keyword_name(option, i));
    return json_string(list);
}

static void describe_keyword_set(const struct option_def *option, FILE *out)
{
    fputs("none, or a list of ", out);
    describe_keyword(option, out);
}

const struct option_type option_keyword_set = {parse_keyword_set, keyword_set_to_json,
                                               describe_keyword_set, NULL};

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

static json_t *text_to_json(const struct option_def *option, const void *field)
{
    (void)option;
    return json_text(field);
}

static void describe_text(const struct option_def *option, FILE *out)
{
    fprintf(out, "one line of UTF-8, up to %.0f bytes", option->max);
}

static void unset_text(void *field)
{
    *(char *)field = '\0';
}

const struct option_type option_text = {parse_text, text_to_json, describe_text, unset_text};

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

const struct option_type option_keyword_or_name = {parse_keyword_or_name, text_to_json,
                                                   describe_keyword_or_name, NULL};
