/* flatctl match: the options under which a measurement gives another program's table. */
#include "client/flatctl/ask.h"
#include "client/flatctl/list_text.h"
#include "client/flatctl/report.h"

#include <stdlib.h>
#include <string.h>

/* Adds every number in the line, or only its last. */
static json_t *add_numbers(json_t *list, char *line, const char *separators, bool only_last)
{
    double value, last = NAN;
    char *rest;
    for (char *word = strtok_r(line, separators, &rest); word;
         word = strtok_r(NULL, separators, &rest)) {
        char *minus =
            strncmp(word, "\u2212", strlen("\u2212")) == 0 ? word + strlen("\u2212") - 1 : NULL;
        if (minus)
            *(word = minus) = '-';
        if (list_number(word, &value) && (last = value, !only_last))
            list = json_append(list, json_real(value));
    }
    return only_last && !isnan(last) ? json_append(list, json_real(last)) : list;
}

/* A term to a line, whose last number is its coefficient; or all on one line. Where there is a
 * decimal point, commas part the fields. */
static json_t *read_coefficients(char *text)
{
    const char *separators = strchr(text, '.') ? " \t;,\"[]|=:" : " \t;\"[]|=:";
    json_t *list = json_array();
    int number = 0;
    char *first = list_next_line(&text, &number), *line = list_next_line(&text, &number);
    if (first)
        list = add_numbers(list, first, separators, line != NULL);
    for (; line; line = list_next_line(&text, &number))
        list = add_numbers(list, line, separators, true);
    return list;
}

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

static enum outcome print_matches(const struct invocation *invocation, json_t *answer)
{
    json_t *matches = json_object_get(answer, "matches");
    enum outcome outcome = json_array_size(matches) > 0 ? OUTCOME_DONE : OUTCOME_REFUSED;
    if (invocation->json)
        return max_int(outcome, print_answer(json_incref(answer)));
    puts(report_text(answer, "message"));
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
    json_t *answer = NULL;
    if (text && (outcome = find_route(invocation, "match", path, sizeof path)) == OUTCOME_DONE)
        outcome = post_json(own_node(invocation), invocation->words[0], path,
                            json_pack("{so}", "coefficients", read_coefficients(text)), &answer);
    if (outcome == OUTCOME_DONE)
        outcome = print_matches(invocation, answer);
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
