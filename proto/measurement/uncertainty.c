#include "proto/measurement/uncertainty.h"

#include <string.h>

/* Figures that are one number on many parts, or that go by one name in a shop. */
static const char *const look_alikes[][2] = {
    {"surface.pv_nm", METRICS_PATH "iso.b_nm"},
    {"surface.rms_nm", METRICS_PATH "iso.rmst_nm"},
    {"surface.rms_nm", METRICS_PATH "iso.rmsi_nm"},
    {METRICS_PATH "power_nm", METRICS_PATH "iso.a_nm"},
    {METRICS_PATH "pvr_nm", METRICS_PATH "pvr_raw_nm"},
    {METRICS_PATH "strehl", METRICS_PATH "psf.strehl"},
};

static const struct figure_amount *find(const struct uncertainties *list,
                                        const struct named_value *named, int position)
{
    for (int i = 0; i < list->count; i++)
        if (list->items[i].named == named && list->items[i].position == position)
            return &list->items[i];
    return NULL;
}

const struct figure_amount *uncertainty_of(const struct uncertainties *list,
                                           const struct named_value *named, int position)
{
    const struct figure_amount *own = find(list, named, position);
    return own || list->count == 0 ? own : find(list, named_value_of_whole(named), position);
}

static bool parse_one(char *text, struct uncertainties *list, struct error *err)
{
    char *colon = text + strcspn(text, ":="), figure[FIGURE_TEXT_SIZE];
    const char *number = colon + (*colon != '\0');
    struct figure_amount own;
    take_spelling(&number, "±|+/-");
    if (colon == text || !amount_parse(number, &own))
        return error_set(err, ERR_BAD_OPTION,
                         "uncertainty: cannot read \"%.60s\"; each is a figure, a colon and a "
                         "number with a decimal point, as in surface.pv_nm:4,surface.rms_nm:0.5",
                         text);
    *colon = '\0';
    if (!figure_parse("uncertainty", text, true, &own, err))
        return false;
    figure_text(own.named, own.position, false, figure);
    if (own.value <= 0)
        return error_set(err, ERR_BAD_OPTION,
                         "uncertainty: that of %s must be above 0; to judge a figure with none, "
                         "leave it out",
                         figure);
    if (find(list, own.named, own.position))
        return error_set(err, ERR_BAD_OPTION, "uncertainty: %s is given twice; give it once",
                         figure);
    if (list->count == MOST_LIMITS)
        return error_set(err, ERR_BAD_OPTION, "uncertainty can name %d figures at most",
                         MOST_LIMITS);
    list->items[list->count++] = own;
    return true;
}

bool uncertainties_parse(const char *text, struct uncertainties *list, struct error *err)
{
    char items[LIMITS_TEXT_MAX + 1], *rest = items;
    list->count = 0;
    if (snprintf(items, sizeof items, "%s", text) > LIMITS_TEXT_MAX)
        return error_set(err, ERR_BAD_OPTION, "uncertainty can have %d bytes at most",
                         LIMITS_TEXT_MAX);
    while (*text && rest)
        if (!parse_one(figure_list_next(&rest), list, err))
            return false;
    return true;
}

void uncertainty_print(const struct figure_amount *uncertainty, FILE *out)
{
    char figure[FIGURE_TEXT_SIZE], amount[AMOUNT_TEXT_SIZE];
    fprintf(out, "%s:%s", figure_text(uncertainty->named, uncertainty->position, false, figure),
            amount_text(uncertainty->value, uncertainty->unit, amount));
}

static bool look_alike(const struct named_value *a, const struct named_value *b)
{
    a = named_value_of_whole(a), b = named_value_of_whole(b);
    for (size_t i = 0; i < COUNT_OF(look_alikes); i++)
        for (int side = 0; side < 2; side++)
            if (strcmp(a->path, look_alikes[i][side]) == 0 &&
                strcmp(b->path, look_alikes[i][!side]) == 0)
                return true;
    return a == b && !a->stride;
}

static bool guards_any(const struct uncertainties *list, const struct figure_amount *uncertainty,
                       const struct limits *limits)
{
    for (int i = 0; i < limits->count; i++)
        if (uncertainty_of(list, limits->items[i].named, limits->items[i].position) == uncertainty)
            return true;
    return false;
}

bool uncertainties_check_use(const struct uncertainties *list, const struct limits *limits,
                             struct warnings *warnings, struct error *err)
{
    bool noted = false;
    for (const struct figure_amount *idle = list->items; idle < list->items + list->count; idle++) {
        if (guards_any(list, idle, limits))
            continue;
        for (const struct limit *limit = limits->items; limit < limits->items + limits->count;
             limit++) {
            if (uncertainty_of(list, limit->named, limit->position))
                continue;
            char given[FIGURE_TEXT_SIZE], limited[FIGURE_TEXT_SIZE];
            figure_text(idle->named, idle->position, false, given);
            figure_text(limit->named, limit->position, false, limited);
            if (look_alike(idle->named, limit->named))
                return error_set(err, ERR_BAD_OPTION,
                                 "the uncertainty is of %s, but the limit is on %s, which is "
                                 "another figure; add %s to uncertainty, or judge it with "
                                 "uncertainty=none",
                                 given, limited, limited);
            if (!noted)
                warning_add(warnings, WARN_OPTION_IGNORED,
                            "the uncertainty of %s guards no limit, and %s was judged with none",
                            given, limited);
            noted = true;
        }
    }
    return true;
}
