/* flatctl statistics: the yield and capability of stored results, or a gauge study of them. */
#include "client/flatctl/ask.h"
#include "proto/measurement/history_query.h"
#include "proto/measurement/report.h"

#include <string.h>

struct statistics_flags {
    struct history_query query;
    char figure[FIGURE_TEXT_SIZE];
    bool gauge, points;
};

#define AT(field) offsetof(struct statistics_flags, field)

/* clang-format off */
static const struct option_def rows[] = {
    {"figure", &option_text, AT(figure), NULL, .max = FIGURE_TEXT_SIZE - 1,
     .help = "Any figure that a limit can name. Unless given, each that has a limit; with none, or with --json, surface.pv_nm"},
    {"gauge", &option_boolean, AT(gauge), "false", .help = "Make a gauge study over the parts and operators"},
    {"points", &option_boolean, AT(points), "false", .help = "List the values too, up to the last 10,000"},
    HISTORY_FILTERS(struct statistics_flags),
};
/* clang-format on */

static const struct option_table table = OPTION_TABLE(rows);

#define LABEL "  %-17s"

static double number(json_t *object, const char *name)
{
    return json_number_or_nan(json_object_get(object, name));
}

/* These leave out what the daemon withheld; its notes say why. */

static void print_number(const char *label, json_t *object, const char *name)
{
    if (!isnan(number(object, name)))
        printf(LABEL "%.5g\n", label, number(object, name));
}

static void print_share(const char *label, json_t *object, const char *name)
{
    if (!isnan(number(object, name)))
        printf(LABEL "%.1f%%\n", label, 100 * number(object, name));
}

static void print_points(const char *label, json_t *points)
{
    size_t i;
    json_t *point;
    json_array_foreach (points, i, point) {
        const char *part = json_string_value(json_object_get(point, "part"));
        printf(LABEL "%-11.5g %s  %s", i ? "" : label, number(point, "value"),
               report_text(point, "id"), part ? part : "");
        if (json_object_get(point, "number"))
            printf(" (number %.0f)", number(point, "number"));
        putchar('\n');
    }
}

static void print_capability(json_t *answer)
{
    json_t *outcomes = json_object_get(answer, "outcomes"),
           *chart = json_object_get(answer, "chart");
    /* Rounded down, so that no lot with a reject reads 100%. */
    if (!isnan(number(answer, "yield")))
        printf(LABEL "%.1f%% (%.0f pass, %.0f fail, %.0f undecided)\n", "yield",
               floor(1000 * number(answer, "yield") + 1e-9) / 10, number(outcomes, "pass"),
               number(outcomes, "fail"), number(outcomes, "undecided"));
    if (number(answer, "unjudged") > 0)
        printf(LABEL "%.0f\n", "no verdict", number(answer, "unjudged"));
    print_number("mean", answer, "mean");
    print_number("sd", answer, "sd");
    print_number("min", answer, "min");
    print_number("max", answer, "max");
    print_number("Cpk", answer, "cpk");
    print_number("Ppk", answer, "ppk");
    if (!isnan(number(chart, "lower")))
        printf(LABEL "%.5g to %.5g, with %.0f beyond\n", "control limits", number(chart, "lower"),
               number(chart, "upper"), number(chart, "beyond_count"));
    print_points("beyond", json_object_get(chart, "beyond"));
    print_points("values", json_object_get(answer, "points"));
}

static void print_gauge(json_t *answer)
{
    printf(LABEL "%.0f parts, %.0f operators, %.0f trials\n", "study", number(answer, "parts"),
           number(answer, "operators"), number(answer, "trials"));
    print_number("repeatability", answer, "repeatability_sd");
    print_number("reproducibility", answer, "reproducibility_sd");
    print_number("gauge sd", answer, "gauge_sd");
    print_number("part sd", answer, "part_sd");
    print_share("of the tolerance", answer, "tolerance_share");
    print_share("of the variation", answer, "variation_share");
    if (number(answer, "unnamed") > 0)
        printf(LABEL "%.0f unnamed\n", "left out", number(answer, "unnamed"));
}

static void print_report(json_t *answer, bool gauge)
{
    const char *cause;
    json_t *item;
    size_t i;
    printf("%s\n" LABEL "%.0f\n", report_text(answer, "figure"), "count", number(answer, "count"));
    print_number("lower limit", json_object_get(answer, "limits"), "lower");
    print_number("upper limit", json_object_get(answer, "limits"), "upper");
    (gauge ? print_gauge : print_capability)(answer);
    json_object_foreach (json_object_get(answer, "left_out"), cause, item)
        if (json_number_value(item) > 0)
            printf(LABEL "%.0f %s\n", "left out", json_number_value(item), cause);
    json_array_foreach (json_object_get(answer, "notes"), i, item)
        printf(LABEL "%s\n", "note", report_text(item, "message"));
}

static enum outcome report_figure(struct invocation *invocation, bool gauge)
{
    json_t *answer;
    struct call call = {"GET", gauge ? "/v1/statistics/gauge" : "/v1/statistics",
                        .options = &invocation->own};
    enum outcome outcome = ask_json(own_node(invocation), "statistics", &call, &answer);
    if (answer && invocation->json)
        return print_answer(answer);
    if (answer)
        print_report(answer, gauge);
    json_decref(answer);
    return outcome;
}

/* Makes each figure that has a limit a key of `figures`. A magnitude counts as its figure. */
static bool add_limited(json_t *result, json_t *figures)
{
    size_t i;
    json_t *line;
    json_array_foreach (json_object_get(json_object_get(result, "verdict"), "limits"), i, line) {
        const char *figure = report_text(line, "figure");
        figure += strncmp(figure, "abs(", 4) == 0 ? 4 : 0;
        if (json_object_setn_new(figures, figure, strcspn(figure, ")"), json_true()) != 0)
            return false;
    }
    return true;
}

/* Those of the first page of results that the filters choose. */
static enum outcome find_limited(struct invocation *invocation, json_t *figures)
{
    struct settings filters = {0};
    struct error err;
    json_t *page = NULL, *result;
    size_t i;
    bool ok = settings_overlay(&filters, &invocation->own, &err) &&
              settings_put(&filters, "current", "true", &err);
    settings_remove(&filters, "points");
    struct call call = {"GET", "/v1/measurements", .options = &filters};
    enum outcome outcome = ok ? ask_json(own_node(invocation), "statistics", &call, &page)
                              : complain(OUTCOME_USAGE, "%s", err.message);
    json_array_foreach (json_object_get(page, "measurements"), i, result)
        if (outcome == OUTCOME_DONE && !add_limited(result, figures))
            outcome = complain_of_memory();
    json_decref(page);
    settings_clear(&filters);
    return outcome;
}

static enum outcome report_limited(struct invocation *invocation, bool gauge)
{
    json_t *figures = json_object(), *unused;
    const char *figure;
    int printed = 0;
    enum outcome outcome = find_limited(invocation, figures);
    if (outcome == OUTCOME_DONE && json_object_size(figures) == 0)
        outcome = report_figure(invocation, gauge);
    json_object_foreach (figures, figure, unused) {
        if (outcome != OUTCOME_DONE)
            break;
        if (printed++ > 0)
            putchar('\n');
        outcome = settings_put(&invocation->own, "figure", figure, &(struct error){0})
                      ? report_figure(invocation, gauge)
                      : complain_of_memory();
    }
    json_decref(figures);
    return outcome;
}

static enum outcome statistics(struct invocation *invocation)
{
    struct statistics_flags flags;
    if (invocation->word_count > 0)
        return complain(OUTCOME_USAGE, "statistics takes only flags, as in --lot 2026-14");
    if (!read_own_flags(invocation, &flags))
        return OUTCOME_USAGE;
    settings_remove(&invocation->own, "gauge");
    return settings_get(&invocation->own, "figure") || invocation->json
               ? report_figure(invocation, flags.gauge)
               : report_limited(invocation, flags.gauge);
}

const struct verb verb_statistics = {
    "statistics",
    "[--lot NAME] [--figure FIGURE] [--gauge]",
    "Give the yield and capability of stored results, or a gauge study",
    &table,
    statistics,
    false};
