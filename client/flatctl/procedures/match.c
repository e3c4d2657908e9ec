/* flatctl match: the options under which a measurement gives another program's table. */
#include "client/flatctl/ask.h"
#include "client/flatctl/list_text.h"
#include "proto/measurement/report.h"
#include "proto/measurement/term_table.h"

#include <stdlib.h>
#include <string.h>

static void print_names(const char *before, json_t *names)
{
    for (size_t i = 0; i < json_array_size(names); i++)
        printf("%s%s%s", i ? ", " : before, json_string_value(json_array_get(names, i)),
               i + 1 == json_array_size(names) ? "\n" : "");
}

static void print_match(json_t *match)
{
    struct settings options = {0};
    settings_add_json(&options, json_object_get(match, "options"), &(struct error){0});
    fputs("\n ", stdout);
    for (const struct setting *option = options.items; option < options.items + options.count;
         option++) {
        for (char *c = option->name; (c = strchr(c, '_'));)
            *c = '-';
        printf(" --%s=%s", option->name, option->value);
    }
    settings_clear(&options);
    printf(
        "\n  The table starts at term %.0f, in %s of %s (%.6g nm), and differs by %.3g nm RMS%s.\n",
        json_number_value(json_object_get(match, "first_term")), report_text(match, "unit"),
        report_text(match, "quantity"), json_number_value(json_object_get(match, "unit_nm")),
        json_number_value(json_object_get(match, "rms_error_nm")),
        json_is_true(json_object_get(match, "exact")) ? ", which is its rounding" : "");
    print_names("  It fits only without: ", json_object_get(match, "not_compared"));
    print_names("  Other values would fit as well for: ", json_object_get(match, "undetermined"));
}

/* A table that was misread fits nothing, and only its owner can see that. */
static void print_table(json_t *table)
{
    printf("The table was read as %zu terms:", json_array_size(table));
    for (size_t i = 0; i < json_array_size(table); i++)
        if (json_is_null(json_array_get(table, i)))
            fputs(" none", stdout);
        else
            printf(" %g", json_number_value(json_array_get(table, i)));
    putchar('\n');
}

static enum outcome print_matches(const struct invocation *invocation, json_t *answer,
                                  json_t *table)
{
    json_t *matches = json_object_get(answer, "matches");
    enum outcome outcome = json_array_size(matches) > 0 ? OUTCOME_DONE : OUTCOME_REFUSED;
    if (invocation->json)
        return max_int(outcome, print_answer(json_incref(answer)));
    puts(report_text(answer, "message"));
    if (json_array_size(matches) == 0)
        print_table(table);
    for (size_t i = 0; i < json_array_size(matches); i++)
        print_match(json_array_get(matches, i));
    return outcome;
}

static enum outcome run(struct invocation *invocation)
{
    if (invocation->word_count != 2)
        return complain(OUTCOME_USAGE,
                        "name one measurement, and the file of the table or - for standard input");
    enum outcome outcome;
    char path[512], *text = list_load(invocation->words[1], &outcome);
    json_t *answer = NULL, *table = text ? term_table_read(text) : NULL;
    if (text && (outcome = find_route(invocation, "match", path, sizeof path)) == OUTCOME_DONE)
        outcome = post_json(own_node(invocation), invocation->words[0], path,
                            json_pack("{sO}", "coefficients", table), &answer);
    if (outcome == OUTCOME_DONE)
        outcome = print_matches(invocation, answer, table);
    json_decref(table);
    json_decref(answer);
    free(text);
    return outcome;
}

const struct verb verb_match = {"match",
                                "ID|latest TABLE",
                                "Find the options that give another program's coefficients",
                                &no_flags,
                                run,
                                false};
