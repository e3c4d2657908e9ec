#include "proto/measurement/list_options.h"

#include "optics/metrics/metrics.h"

#include <stdlib.h>
#include <string.h>

/*
 * Reads numbers within the option's range. The marks between them are taken from `marks` in turn.
 * Returns how many there are, or 0 if the text is no such list.
 */
static int parse_numbers(const struct option_def *option, const char *text, const char *marks,
                         struct numbers *list)
{
    list->count = 0;
    for (char *end; list->count < MOST_NUMBERS && !strpbrk(text, "xX"); text = end + 1) {
        double value = list->values[list->count++] = strtod(text, &end);
        if (end == text || !(value >= option->min && value <= option->max))
            return 0;
        end += strspn(end, " ");
        if (*end != marks[(list->count - 1) % strlen(marks)])
            return *end ? 0 : list->count;
    }
    return 0;
}

static json_t *numbers_text(const double *values, int count, const char *marks)
{
    char text[MOST_NUMBERS * NUMBER_TEXT_SIZE], *end = text;
    for (int i = 0; i < count; i++) {
        end += strlen(number_text(values[i], end));
        *end++ = marks[i % strlen(marks)];
    }
    return json_stringn(text, end - 1 - text);
}

static json_t *numbers_to_json(const struct option_def *option, const void *field)
{
    const struct numbers *list = field;
    return numbers_text(list->values, list->count, option->type == &option_bands ? "-," : ",");
}

static bool pairs_ascend(const struct numbers *list)
{
    bool ok = list->count % 2 == 0;
    for (int i = 0; ok && i < list->count; i += 2)
        ok = list->values[i] < list->values[i + 1];
    return ok;
}

static bool parse_pair(const struct option_def *option, const char *text, void *field)
{
    return parse_numbers(option, text, ",", field) == 2 &&
           (option->type != &option_range || pairs_ascend(field));
}

static bool parse_transform(const struct option_def *option, const char *text, void *field)
{
    int count = parse_numbers(option, text, ",", field);
    return count == 6 || count == 9;
}

static bool parse_list(const struct option_def *option, const char *text, void *field)
{
    return parse_numbers(option, text, ",", field) > 0;
}

static bool parse_bands(const struct option_def *option, const char *text, void *field)
{
    int count = parse_numbers(option, text, "-,", field);
    return count > 0 && count <= 2 * MOST_PSD_BANDS && pairs_ascend(field);
}

static void describe_bands(const struct option_def *option, FILE *out)
{
    (void)option;
    fprintf(out, "none, or up to %d of SHORTEST-LONGEST, as in 2.5-33,0.12-2.5", MOST_PSD_BANDS);
}

_Static_assert(offsetof(struct numbers, count) == 0, "a list is unset by its count alone");
#define NUMBERS .to_json = numbers_to_json, UNSET_AS(int, 0), .words = {OFF_WORDS}

const struct option_type
    option_range = {parse_pair, NUMBERS, .values = "none, or LOWEST,HIGHEST"},
    option_sides = {parse_pair, NUMBERS, .values = "none, or WIDTH,HEIGHT, both positive"},
    option_place = {parse_pair, NUMBERS, .values = "none, or COLUMN,ROW"},
    option_transform = {parse_transform, NUMBERS,
                        .values = "none, or the 6 or 9 entries of a matrix, row after row"},
    option_angles = {parse_list, NUMBERS, .values = "none, or a list of degrees"},
    option_bands = {parse_bands, NUMBERS, .describe = describe_bands};

static bool parse_rectangle(const struct option_def *option, const char *text, void *field)
{
    struct numbers list;
    const double *given = list.values;
    int count = parse_numbers(option, text, ",", &list);
    struct rectangle *box = field;
    *box = (struct rectangle){0};
    if (count == 1 && given[0] <= 1)
        *box = (struct rectangle){RECTANGLE_SHARE, 0, 0, given[0], given[0]};
    if (count == 4)
        *box = (struct rectangle){RECTANGLE_GIVEN, given[0], given[1], given[2], given[3]};
    return box->width > 0 && box->height > 0;
}

static json_t *rectangle_to_json(const struct option_def *option, const void *field)
{
    (void)option;
    const struct rectangle *box = field;
    if (box->kind != RECTANGLE_GIVEN)
        return box->kind == RECTANGLE_SHARE ? json_finite(box->width) : json_null();
    return numbers_text((double[]){box->cx, box->cy, box->width, box->height}, 4, ",");
}

const struct option_type option_rectangle = {
    parse_rectangle, rectangle_to_json,
    .values = "none, a share of each side up to 1, or CX,CY,WIDTH,HEIGHT in columns and rows",
    UNSET_AS(struct rectangle, 0), .words = {OFF_WORDS}};

enum { LONGEST_PIXEL_LIST = 127 };

/* Exactly this many places or lengths on the pixel grid. */
static bool parse_pixels(const char *text, int count, struct numbers *list)
{
    static const struct option_def range = {.min = -APERTURE_MAX_PX, .max = APERTURE_MAX_PX};
    return strlen(text) <= LONGEST_PIXEL_LIST && parse_numbers(&range, text, ",", list) == count;
}

bool aperture_parse(const char *text, struct aperture *aperture)
{
    *aperture = (struct aperture){
        names_equal(text, "inscribed") ? APERTURE_INSCRIBED : APERTURE_AUTO, 0, 0, 0};
    if (aperture->kind == APERTURE_INSCRIBED || names_equal(text, "auto"))
        return true;
    struct numbers list;
    if (!parse_pixels(text, 3, &list))
        return false;
    *aperture = (struct aperture){APERTURE_GIVEN, list.values[0], list.values[1], list.values[2]};
    return aperture->radius >= 1;
}

static bool parse_aperture(const struct option_def *option, const char *text, void *field)
{
    return (option->type == &option_aperture || !names_equal(text, "inscribed")) &&
           aperture_parse(text, field);
}

static json_t *aperture_to_json(const struct option_def *option, const void *field)
{
    const struct aperture *aperture = field;
    if (aperture->kind == APERTURE_GIVEN)
        return numbers_text((double[]){aperture->cx, aperture->cy, aperture->radius}, 3, ",");
    if (option->type == &option_circle)
        return json_null();
    return json_string(aperture->kind == APERTURE_AUTO ? "auto" : "inscribed");
}

static void describe_radius(const struct option_def *option, FILE *out)
{
    (void)option;
    fprintf(out, ", with a radius from 1 to %.0f", APERTURE_MAX_PX);
}

const struct option_type option_aperture = {parse_aperture, aperture_to_json, describe_radius,
                                            .values = "auto, inscribed, or CX,CY,RADIUS in pixels"};
const struct option_type option_circle = {parse_aperture, aperture_to_json, describe_radius,
                                          "auto, or CX,CY,RADIUS in camera pixels",
                                          UNSET_AS(struct aperture, .kind = APERTURE_AUTO)};

static bool parse_offset(const struct option_def *option, const char *text, void *field)
{
    (void)option;
    struct numbers list;
    if (!parse_pixels(text, 2, &list))
        return false;
    double column = list.values[0], row = list.values[1];
    *(struct offset *)field = (struct offset){true, (int)column, (int)row};
    return offset_in_range(column) && offset_in_range(row) && column == floor(column) &&
           row == floor(row);
}

static json_t *offset_to_json(const struct option_def *option, const void *field)
{
    (void)option;
    const struct offset *offset = field;
    return offset->given ? json_sprintf("%d,%d", offset->column, offset->row) : json_null();
}

static void describe_offset(const struct option_def *option, FILE *out)
{
    (void)option;
    fprintf(out, "COLUMN,ROW, as whole numbers up to %d", MOST_OFFSET_PX);
}

const struct option_type option_offset = {parse_offset, offset_to_json, describe_offset,
                                          UNSET_AS(struct offset, 0)};
