#include "proto/measurement/geometry_options.h"

#include <string.h>

/* Exactly this many numbers, with commas between. */
static bool parse_list(const char *text, double *values, int count)
{
    char list[128], *rest = list;
    if (snprintf(list, sizeof list, "%s", text) >= (int)sizeof list)
        return false;
    for (int i = 0; i < count; i++)
        if (!rest || !parse_number(strsep(&rest, ","), &values[i]) ||
            fabs(values[i]) > APERTURE_MAX_PX)
            return false;
    return !rest;
}

bool aperture_parse(const char *text, struct aperture *aperture)
{
    *aperture = (struct aperture){
        names_equal(text, "inscribed") ? APERTURE_INSCRIBED : APERTURE_AUTO, 0, 0, 0};
    if (aperture->kind == APERTURE_INSCRIBED || names_equal(text, "auto"))
        return true;
    double values[3];
    if (!parse_list(text, values, 3))
        return false;
    *aperture = (struct aperture){APERTURE_GIVEN, values[0], values[1], values[2]};
    return aperture->radius >= 1;
}

static bool parse_aperture(const struct option_def *option, const char *text, void *field)
{
    (void)option;
    return aperture_parse(text, field);
}

static json_t *aperture_to_json(const struct option_def *option, const void *field)
{
    (void)option;
    const struct aperture *aperture = field;
    if (aperture->kind != APERTURE_GIVEN)
        return json_string(aperture->kind == APERTURE_AUTO ? "auto" : "inscribed");
    char cx[NUMBER_TEXT_SIZE], cy[NUMBER_TEXT_SIZE], radius[NUMBER_TEXT_SIZE];
    return json_sprintf("%s,%s,%s", number_text(aperture->cx, cx), number_text(aperture->cy, cy),
                        number_text(aperture->radius, radius));
}

static void describe_aperture(const struct option_def *option, FILE *out)
{
    (void)option;
    fprintf(out, "auto, inscribed, or CX,CY,RADIUS in pixels, with a radius from 1 to %.0f",
            APERTURE_MAX_PX);
}

const struct option_type option_aperture = {parse_aperture, aperture_to_json, describe_aperture,
                                            NULL};

static bool parse_circle(const struct option_def *option, const char *text, void *field)
{
    (void)option;
    return aperture_parse(text, field) && ((struct aperture *)field)->kind != APERTURE_INSCRIBED;
}

static json_t *circle_to_json(const struct option_def *option, const void *field)
{
    return ((const struct aperture *)field)->kind == APERTURE_GIVEN
               ? aperture_to_json(option, field)
               : json_null();
}

static void describe_circle(const struct option_def *option, FILE *out)
{
    (void)option;
    fprintf(out, "auto, or CX,CY,RADIUS in camera pixels, with a radius from 1 to %.0f",
            APERTURE_MAX_PX);
}

static void unset_circle(void *field)
{
    *(struct aperture *)field = (struct aperture){APERTURE_AUTO, 0, 0, 0};
}

const struct option_type option_circle = {parse_circle, circle_to_json, describe_circle,
                                          unset_circle};

static bool parse_offset(const struct option_def *option, const char *text, void *field)
{
    (void)option;
    double values[2];
    if (!parse_list(text, values, 2))
        return false;
    *(struct offset *)field = (struct offset){true, (int)values[0], (int)values[1]};
    return offset_in_range(values[0]) && offset_in_range(values[1]) &&
           values[0] == floor(values[0]) && values[1] == floor(values[1]);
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

static void unset_offset(void *field)
{
    *(struct offset *)field = (struct offset){0};
}

const struct option_type option_offset = {parse_offset, offset_to_json, describe_offset,
                                          unset_offset};
