#include "proto/measurement/verdict.h"

#include "proto/options/warnings.h"

#include <string.h>

const char *const verdict_names[] = {"pass", "fail", "undecided"};

bool limits_add(struct limits *limits, struct limit limit, struct error *err)
{
    if (limits->count == MOST_LIMITS)
        return error_set(err, ERR_BAD_OPTION, "there can be %d limits at most", MOST_LIMITS);
    limits->items[limits->count++] = limit;
    return true;
}

static bool parse_limit(char *text, struct limits *limits, struct error *err)
{
    char *relation = text + strcspn(text, "<>");
    bool above = *relation == '>', or_equal = *relation && relation[1] == '=';
    struct figure_amount own;
    if (!*relation || relation == text || !amount_parse(relation + 1 + or_equal, &own))
        return error_set(err, ERR_BAD_OPTION,
                         "limits: cannot read \"%.60s\"; each is a figure, one of <, <=, > and >=, "
                         "and a number with a decimal point, which for a height may have a unit, "
                         "as in surface.pv_nm<63.3,metrics.pvr_nm<0.1 waves",
                         text);
    *relation = '\0';
    return figure_parse("limits", text, false, &own, err) &&
           limits_add(limits,
                      (struct limit){own.named, own.position, own.absolute, above, or_equal,
                                     .bound = own.value,
                                     .drawing = {.unit = own.unit, .bound = own.value}},
                      err);
}

bool limits_parse(const char *text, struct limits *limits, struct error *err)
{
    char list[LIMITS_TEXT_MAX + 1], *rest = list;
    if (snprintf(list, sizeof list, "%s", text) > LIMITS_TEXT_MAX)
        return error_set(err, ERR_BAD_OPTION, "limits can have %d bytes at most", LIMITS_TEXT_MAX);
    while (*text && rest)
        if (!parse_limit(figure_list_next(&rest), limits, err))
            return false;
    return true;
}

static char *limited_text(const struct limit *limit, char text[FIGURE_TEXT_SIZE])
{
    return figure_text(limit->named, limit->position, limit->absolute, text);
}

static char *bound_text(const struct limit *limit, char text[AMOUNT_TEXT_SIZE])
{
    return limit->of_callout ? amount_text(limit->bound, BARE, text)
                             : amount_text(limit->drawing.bound, limit->drawing.unit, text);
}

static const char *relation_text(const struct limit *limit)
{
    return limit->above ? (limit->or_equal ? ">=" : ">") : (limit->or_equal ? "<=" : "<");
}

void limit_print(const struct limit *limit, FILE *out)
{
    char path[FIGURE_TEXT_SIZE], bound[AMOUNT_TEXT_SIZE];
    fprintf(out, "%s%s%s", limited_text(limit, path), relation_text(limit),
            bound_text(limit, bound));
}

static bool on_one_figure(const struct limit *a, const struct limit *b)
{
    return a->named == b->named && a->position == b->position;
}

/*
 * x<40 and x>-40 each cap the magnitude, so abs(x)<60 replaces both. Neither replaces abs(x)<60,
 * which would lose its other side.
 */
bool limit_replaces(const struct limit *limit, const struct limit *lower)
{
    if (!on_one_figure(limit, lower))
        return false;
    if (limit->absolute == lower->absolute)
        return limit->above == lower->above;
    return limit->absolute && !limit->above && (lower->above ? lower->bound < 0 : lower->bound > 0);
}

bool limits_check_signs(const struct limits *limits, struct error *err)
{
    const struct limit *end = limits->items + limits->count;
    for (const struct limit *limit = limits->items; limit < end; limit++) {
        bool open = limit->named->has_sign && !limit->above && limit->bound > 0;
        for (const struct limit *other = limits->items; open && other < end; other++)
            open = !on_one_figure(limit, other) || other->absolute == other->above;
        char text[FIGURE_TEXT_SIZE], bound[AMOUNT_TEXT_SIZE];
        if (open)
            return error_set(err, ERR_BAD_OPTION,
                             "limits: %s has a sign, so any negative value would pass; write "
                             "abs(%s)%s%s, or add a lower bound",
                             limited_text(limit, text), text, relation_text(limit),
                             bound_text(limit, bound));
    }
    return true;
}

const char *rule_after_none(const char *text)
{
    const char *word = text + strspn(text, " ");
    if (strncasecmp(word, "none", strlen("none")) != 0)
        return text;
    const char *end = word + strlen("none");
    end += strspn(end, " ");
    return !*end ? end : *end == ',' ? end + 1 + strspn(end + 1, " ") : text;
}

double limit_value(const struct limit *limit, const struct measured *found)
{
    double value = named_value_in(limit->named, limit->position, found);
    return limit->absolute ? fabs(value) : value;
}

/* Positive on the right side of the bound. */
static double margin_of(const struct limit *limit, const struct measured *found)
{
    return limit->above ? limit_value(limit, found) - limit->bound
                        : limit->bound - limit_value(limit, found);
}

static bool is_met(const struct limit *limit, const struct measured *found)
{
    double margin = margin_of(limit, found);
    return margin > 0 || (margin == 0 && limit->or_equal);
}

/* The guard band lies on both sides of the bound, and includes its ends. */
static bool is_within_uncertainty(const struct limit *limit, const struct measured *found)
{
    return limit->uncertainty > 0 && fabs(margin_of(limit, found)) <= limit->uncertainty;
}

warning_set acceptable(warning_set named)
{
    return named & ~(warning_bit(WARN_NO_VALUE) | warning_bit(WARN_FORM_FILTERED));
}

/* A set of enum bearing. */
static unsigned groups_of(const struct limit *limit, const struct measured *found)
{
    return named_value_groups(limit->named, limit->position, found->fit.modes) |
           (limit->named->has_sign && !limit->absolute ? ON_SIGN : 0);
}

static enum verdict_outcome judge_one(const struct limit *limit, const struct measured *found,
                                      warning_set accept, struct warnings *warnings,
                                      struct verdict *verdict)
{
    char text[FIGURE_TEXT_SIZE];
    warning_set doubts = warnings_bearing_on(warnings, groups_of(limit, found));
    if (!isfinite(limit_value(limit, found))) {
        /* It bears on this line alone, and not on the rest of its group. */
        warning_add_on(warnings, WARN_NO_VALUE, 0, "%s has no value on these pixels",
                       limited_text(limit, text));
        doubts |= warning_bit(WARN_NO_VALUE);
    }
    verdict->accepted |= doubts & accept;
    verdict->doubts |= doubts & ~accept;
    if (doubts & ~accept || is_within_uncertainty(limit, found))
        return VERDICT_UNDECIDED;
    return is_met(limit, found) ? VERDICT_PASS : VERDICT_FAIL;
}

bool limits_judge(const struct limits *limits, const struct measured *found, warning_set accept,
                  struct warnings *warnings, struct verdict *verdict, struct error *err)
{
    *verdict = (struct verdict){.outcome = limits->count > 0 ? VERDICT_PASS : VERDICT_NONE};
    for (int i = 0; i < limits->count; i++) {
        const struct limit *limit = &limits->items[i];
        char text[FIGURE_TEXT_SIZE];
        int count = named_value_length(limit->named, found);
        if (limit->position >= count && count > 0)
            return error_set(err, ERR_BAD_OPTION,
                             "limits: this result has no %s; its positions run from 0 to %d",
                             limited_text(limit, text), count - 1);
        verdict->lines[i] = judge_one(limit, found, acceptable(accept), warnings, verdict);
        if (verdict->lines[i] != VERDICT_PASS && verdict->outcome != VERDICT_FAIL)
            verdict->outcome = verdict->lines[i];
    }
    return true;
}

/* clang-format off */
static json_t *drawing_json(const struct limit *limit, const struct measured *found)
{
    return json_pack("{s{ss so so so*}}", "drawing",
        "unit", drawn_unit_counted(limit->drawing.unit),
        "limit", json_finite(limit->drawing.bound),
        "value", json_finite(limit_value(limit, found) / limit->drawing.unit_nm),
        "wavelength_nm", limit->of_callout ? NULL : json_finite(limit->drawing.wavelength_nm));
}

static json_t *uncertainty_json(const struct limit *limit, const struct measured *found)
{
    return json_pack("{so sb}",
        "uncertainty", json_finite(limit->uncertainty),
        "within_uncertainty", is_within_uncertainty(limit, found));
}

json_t *verdict_json(const struct limits *limits, const struct measured *found,
                     const struct verdict *verdict, double callout_wavelength_nm)
{
    json_t *lines = json_array();
    for (int i = 0; i < limits->count; i++) {
        const struct limit *limit = &limits->items[i];
        char text[FIGURE_TEXT_SIZE];
        json_t *line = json_pack("{ss ss so so so ss sb}",
            "figure", limited_text(limit, text),
            "relation", relation_text(limit),
            "limit", json_finite(limit->bound),
            "value", json_finite(limit_value(limit, found)),
            "margin", json_finite(margin_of(limit, found)),
            "outcome", verdict_names[verdict->lines[i]],
            "pass", verdict->lines[i] == VERDICT_PASS);
        if (limit->uncertainty > 0)
            line = json_merge(line, uncertainty_json(limit, found));
        if (drawn_unit_counted(limit->drawing.unit))
            line = json_merge(line, drawing_json(limit, found));
        lines = json_append(lines, line);
    }
    return json_pack("{ss sb so so so so}",
        "outcome", verdict_names[verdict->outcome],
        "pass", verdict->outcome == VERDICT_PASS,
        "doubts", warning_set_json(verdict->doubts),
        "accepted", warning_set_json(verdict->accepted),
        "limits", lines,
        "callout_wavelength_nm", json_finite(callout_wavelength_nm));
}
/* clang-format on */

enum verdict_outcome verdict_outcome_of(json_t *verdict)
{
    const char *name = json_string_value(json_object_get(verdict, "outcome"));
    return !json_is_object(verdict)                                      ? VERDICT_NONE
           : json_is_true(json_object_get(verdict, "pass"))              ? VERDICT_PASS
           : name && strcmp(name, verdict_names[VERDICT_UNDECIDED]) == 0 ? VERDICT_UNDECIDED
                                                                         : VERDICT_FAIL;
}
