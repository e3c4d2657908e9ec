#include "proto/verdict.h"

#include "proto/option.h"

#include <stdlib.h>
#include <string.h>

enum { PATH_TEXT_SIZE = 64 };

const char *const verdict_names[] = {"pass", "fail"};

bool limits_add(struct limits *limits, struct limit limit, struct error *err)
{
    if (limits->count == MOST_LIMITS)
        return error_set(err, ERR_BAD_OPTION, "there can be %d limits at most", MOST_LIMITS);
    limits->items[limits->count++] = limit;
    return true;
}

static bool refuse_path(const char *path, struct error *err)
{
    const char *nearest = named_figures[0].path;
    for (size_t i = 0; i < named_figure_count; i++) {
        const char *other = named_figures[i].path, *tail = strchr(other, '.') + 1;
        if (min_int(name_unlikeness(path, other), name_unlikeness(path, tail)) <
            min_int(name_unlikeness(path, nearest),
                    name_unlikeness(path, strchr(nearest, '.') + 1)))
            nearest = other;
    }
    return error_set(err, ERR_BAD_OPTION,
                     "limits: a result has no figure \"%.60s\"; the nearest is %s%s", path, nearest,
                     strchr(nearest, '[') ? ", with a position from 0 in the brackets" : "");
}

/* Spoils the path. */
static bool parse_figure(char *path, struct limit *limit, struct error *err)
{
    size_t length = strlen(path);
    if ((limit->absolute = strncasecmp(path, "abs(", 4) == 0 && path[length - 1] == ')'))
        path[length - 1] = '\0', path += 4;
    char *bracket = strchr(path, '[');
    size_t digits = bracket ? strspn(bracket + 1, "0123456789") : 0;
    bool placed = digits > 0 && digits < 5;
    if (placed) {
        limit->position = (int)strtol(bracket + 1, NULL, 10);
        memmove(bracket + 1, bracket + 1 + digits, strlen(bracket + digits));
    }
    limit->figure = figure_at_path(path);
    return (limit->figure && placed == (limit->figure->stride > 0)) || refuse_path(path, err);
}

static bool parse_limit(char *text, struct limits *limits, struct error *err)
{
    text += strspn(text, " ");
    char *relation = text + strcspn(text, "<>"), *path_end = text + strcspn(text, " <>");
    struct limit limit = {.above = *relation == '>', .or_equal = *relation && relation[1] == '='};
    if (!*relation || path_end == text || path_end + strspn(path_end, " ") != relation ||
        !parse_number(relation + 1 + limit.or_equal, &limit.bound))
        return error_set(
            err, ERR_BAD_OPTION,
            "limits: cannot read \"%.60s\"; each is a figure, one of <, <=, > and >=, and "
            "a number with a decimal point, as in surface.pv_nm<63.3,metrics.pvr_nm<40",
            text);
    *path_end = '\0';
    return parse_figure(text, &limit, err) && limits_add(limits, limit, err);
}

bool limits_parse(const char *text, struct limits *limits, struct error *err)
{
    char list[LIMITS_TEXT_MAX + 1], *rest = list;
    snprintf(list, sizeof list, "%s", text);
    while (rest)
        if (!parse_limit(strsep(&rest, ","), limits, err))
            return false;
    return true;
}

static char *figure_text(const struct limit *limit, char text[PATH_TEXT_SIZE])
{
    const char *path = limit->figure->path, *bracket = strchr(path, ']');
    char position[NUMBER_TEXT_SIZE] = "";
    if (bracket)
        snprintf(position, sizeof position, "%d", limit->position);
    snprintf(text, PATH_TEXT_SIZE, "%s%.*s%s%s%s", limit->absolute ? "abs(" : "",
             (int)strcspn(path, "]"), path, position, bracket ? bracket : "",
             limit->absolute ? ")" : "");
    return text;
}

static double value_of(const struct limit *limit, const struct measured *found)
{
    double value = figure_value(limit->figure, limit->position, found);
    return limit->absolute ? fabs(value) : value;
}

/* Positive on the right side of the bound. */
static double margin_of(const struct limit *limit, const struct measured *found)
{
    return limit->above ? value_of(limit, found) - limit->bound
                        : limit->bound - value_of(limit, found);
}

static bool is_met(const struct limit *limit, const struct measured *found)
{
    double margin = margin_of(limit, found);
    return margin > 0 || (margin == 0 && limit->or_equal);
}

bool limits_judge(const struct limits *limits, const struct measured *found, enum verdict *verdict,
                  struct error *err)
{
    *verdict = limits->count > 0 ? VERDICT_PASS : VERDICT_NONE;
    for (const struct limit *limit = limits->items; limit < limits->items + limits->count;
         limit++) {
        char text[PATH_TEXT_SIZE];
        int count = figure_count(limit->figure, found);
        if (limit->position >= count)
            return error_set(err, ERR_BAD_OPTION,
                             "limits: this result has no %s; its positions run from 0 to %d",
                             figure_text(limit, text), count - 1);
        *verdict = is_met(limit, found) ? *verdict : VERDICT_FAIL;
    }
    return true;
}

json_t *verdict_json(const struct limits *limits, const struct measured *found,
                     enum verdict verdict, double callout_wavelength_nm)
{
    json_t *lines = json_array();
    for (const struct limit *limit = limits->items; limit < limits->items + limits->count;
         limit++) {
        char text[PATH_TEXT_SIZE];
        /* clang-format off */
        lines = json_append(lines, json_pack("{ss ss+ so so so sb}",
            "figure", figure_text(limit, text),
            "relation", limit->above ? ">" : "<", limit->or_equal ? "=" : "",
            "limit", json_figure(limit->bound),
            "value", json_figure(value_of(limit, found)),
            "margin", json_figure(margin_of(limit, found)),
            "pass", is_met(limit, found)));
        /* clang-format on */
    }
    return json_pack("{sb so so}", "pass", verdict == VERDICT_PASS, "limits", lines,
                     "callout_wavelength_nm", json_figure(callout_wavelength_nm));
}
