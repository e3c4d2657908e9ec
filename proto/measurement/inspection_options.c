#include "proto/measurement/inspection_options.h"

#include "optics/metrics/metrics.h"
#include "proto/options/input_options.h"

#include "proto/measurement/verdict.h"

#include <stdlib.h>
#include <string.h>

static bool means_off(const char *text)
{
    return !*text || names_equal(text, "none");
}

static bool is_zero(const char *text)
{
    double value;
    return means_off(text) || (parse_number(text, &value) && value == 0);
}

static void unset_amount(void *field)
{
    *(double *)field = 0;
}

static bool parse_amount(const struct option_def *option, const char *text, void *field)
{
    unset_amount(field);
    return is_zero(text) || option_number.parse(option, text, field);
}

static json_t *amount_to_json(const struct option_def *option, const void *field)
{
    return *(const double *)field == 0 ? json_null() : option_number.to_json(option, field);
}

static void describe_amount(const struct option_def *option, FILE *out)
{
    fputs("none, or ", out);
    option_number.describe(option, out);
}

const struct option_type option_amount = {parse_amount, amount_to_json, describe_amount,
                                          unset_amount};

static void unset_count(void *field)
{
    *(int *)field = 0;
}

static bool parse_count(const struct option_def *option, const char *text, void *field)
{
    unset_count(field);
    return is_zero(text) || option_integer.parse(option, text, field);
}

static json_t *count_to_json(const struct option_def *option, const void *field)
{
    return *(const int *)field == 0 ? json_null() : option_integer.to_json(option, field);
}

static void describe_count(const struct option_def *option, FILE *out)
{
    fputs("none, or ", out);
    option_integer.describe(option, out);
}

const struct option_type option_count = {parse_count, count_to_json, describe_count, unset_count};

static bool parse_flags(const struct option_def *option, const char *text, void *field)
{
    return option_keyword_set.parse(option, means_off(text) ? "none" : text, field);
}

static json_t *flags_to_json(const struct option_def *option, const void *field)
{
    return *(const unsigned *)field ? option_keyword_set.to_json(option, field) : json_null();
}

static void describe_flags(const struct option_def *option, FILE *out)
{
    option_keyword_set.describe(option, out);
}

const struct option_type option_flags = {parse_flags, flags_to_json, describe_flags, unset_count};

static bool parse_target(const struct option_def *option, const char *text, void *field)
{
    *(double *)field = TARGET_PLATEAU;
    return names_equal(text, "auto") || parse_amount(option, text, field);
}

static json_t *target_to_json(const struct option_def *option, const void *field)
{
    return *(const double *)field == TARGET_PLATEAU ? json_string("auto")
                                                    : amount_to_json(option, field);
}

static void describe_target(const struct option_def *option, FILE *out)
{
    fputs("auto, ", out);
    describe_amount(option, out);
}

const struct option_type option_target = {parse_target, target_to_json, describe_target,
                                          unset_amount};

static bool parse_invalid(const struct option_def *option, const char *text, void *field)
{
    *(double *)field = names_equal(text, "none") ? INVALID_NONE : NAN;
    return names_equal(text, "none") || names_equal(text, "auto") ||
           option_number.parse(option, text, field);
}

static json_t *invalid_to_json(const struct option_def *option, const void *field)
{
    return *(const double *)field == INVALID_NONE ? json_string("none")
                                                  : option_number.to_json(option, field);
}

static void describe_invalid(const struct option_def *option, FILE *out)
{
    fputs("auto, ", out);
    describe_amount(option, out);
}

static void unset_invalid(void *field)
{
    option_number.unset(field);
}

const struct option_type option_invalid = {parse_invalid, invalid_to_json, describe_invalid,
                                           unset_invalid};

static void unset_rule(void *field)
{
    option_text.unset(field);
}

static bool parse_rule(const struct option_def *option, const char *text, void *field)
{
    return option_text.parse(option, rule_after_none(text), field);
}

static json_t *rule_to_json(const struct option_def *option, const void *field)
{
    return option_text.to_json(option, field);
}

static void describe_rule(const struct option_def *option, FILE *out)
{
    fputs("none, or ", out);
    option_text.describe(option, out);
}

const struct option_type option_rule = {parse_rule, rule_to_json, describe_rule, unset_rule};

/* Numbers within the option's range. The marks between them are taken from `marks` in turn. */
static bool parse_numbers(const struct option_def *option, const char *text, const char *marks,
                          struct numbers *list)
{
    list->count = 0;
    if (means_off(text))
        return true;
    for (char *end; list->count < MOST_NUMBERS && !strpbrk(text, "xX"); text = end + 1) {
        double value = list->values[list->count++] = strtod(text, &end);
        if (end == text || !(value >= option->min && value <= option->max))
            return false;
        end += strspn(end, " ");
        if (*end != marks[(list->count - 1) % strlen(marks)])
            return !*end;
    }
    return false;
}

static json_t *numbers_text(const struct numbers *list, const char *marks)
{
    char text[MOST_NUMBERS * NUMBER_TEXT_SIZE], *end = text;
    for (int i = 0; i < list->count; i++) {
        end += strlen(number_text(list->values[i], end));
        *end++ = marks[i % strlen(marks)];
    }
    return list->count ? json_stringn(text, end - 1 - text) : json_null();
}

static json_t *numbers_to_json(const struct option_def *option, const void *field)
{
    return numbers_text(field, option->type == &option_bands ? "-," : ",");
}

static void unset_numbers(void *field)
{
    ((struct numbers *)field)->count = 0;
}

static bool parse_pair(const struct option_def *option, const char *text, void *field)
{
    const struct numbers *list = field;
    return parse_numbers(option, text, ",", field) &&
           (list->count == 0 || (list->count == 2 && (option->type != &option_range ||
                                                      list->values[0] < list->values[1])));
}

static bool parse_transform(const struct option_def *option, const char *text, void *field)
{
    const struct numbers *list = field;
    return parse_numbers(option, text, ",", field) &&
           (list->count == 0 || list->count == 6 || list->count == 9);
}

static bool parse_bands(const struct option_def *option, const char *text, void *field)
{
    const struct numbers *list = field;
    bool ok = parse_numbers(option, text, "-,", field) && list->count % 2 == 0;
    for (int i = 0; ok && i < list->count; i += 2)
        ok = list->values[i] < list->values[i + 1];
    return ok;
}

static void describe_numbers(const struct option_def *option, FILE *out)
{
    if (option->type == &option_bands)
        fprintf(out, "none, or up to %d of SHORTEST-LONGEST, as in 2.5-33,0.12-2.5",
                MOST_PSD_BANDS);
    else
        fprintf(out, "none, or %s",
                option->type == &option_range   ? "LOWEST,HIGHEST"
                : option->type == &option_sides ? "WIDTH,HEIGHT, both positive"
                : option->type == &option_place ? "COLUMN,ROW"
                                                : "the 6 or 9 entries of a matrix, row after row");
}

const struct option_type
    option_range = {parse_pair, numbers_to_json, describe_numbers, unset_numbers},
    option_sides = {parse_pair, numbers_to_json, describe_numbers, unset_numbers},
    option_place = {parse_pair, numbers_to_json, describe_numbers, unset_numbers},
    option_transform = {parse_transform, numbers_to_json, describe_numbers, unset_numbers},
    option_bands = {parse_bands, numbers_to_json, describe_numbers, unset_numbers};

static void unset_rectangle(void *field)
{
    *(struct rectangle *)field = (struct rectangle){0};
}

static bool parse_rectangle(const struct option_def *option, const char *text, void *field)
{
    struct rectangle *rectangle = field;
    struct numbers list;
    const double *given = list.values;
    unset_rectangle(field);
    if (!parse_numbers(option, text, ",", &list))
        return false;
    if (list.count == 1 && given[0] <= 1)
        *rectangle = (struct rectangle){RECTANGLE_SHARE, 0, 0, given[0], given[0]};
    if (list.count == 4)
        *rectangle = (struct rectangle){RECTANGLE_GIVEN, given[0], given[1], given[2], given[3]};
    return list.count == 0 || (rectangle->width > 0 && rectangle->height > 0);
}

static json_t *rectangle_to_json(const struct option_def *option, const void *field)
{
    (void)option;
    const struct rectangle *box = field;
    return box->kind == RECTANGLE_NONE ? json_null()
           : box->kind == RECTANGLE_SHARE
               ? json_finite(box->width)
               : numbers_text(&(struct numbers){4, {box->cx, box->cy, box->width, box->height}},
                              ",");
}

static void describe_rectangle(const struct option_def *option, FILE *out)
{
    (void)option;
    fputs("none, a share of each side up to 1, or CX,CY,WIDTH,HEIGHT in columns and rows", out);
}

const struct option_type option_rectangle = {parse_rectangle, rectangle_to_json, describe_rectangle,
                                             unset_rectangle};
