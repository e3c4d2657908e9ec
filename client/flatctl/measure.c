/* flatctl measure: files in, results out. */
#include "client/flatctl/measure.h"

#include "client/flatctl/files.h"
#include "client/flatctl/output.h"
#include "client/flatctl/part_name.h"
#include "client/flatctl/progress.h"
#include "client/flatctl/report.h"
#include "client/flatctl/terminal.h"
#include "proto/base/text.h"
#include "proto/measurement/csv.h"

#include <stdlib.h>

#define SUMMARY_START "file,seq,"

struct measure_flags {
    char csv[4096];
    bool brief;
};

/* clang-format off */
static const struct option_def rows[] = {
    {"csv", &option_text, offsetof(struct measure_flags, csv), NULL, .max = 4095,
     .help = "Write a row for each file to this one, or to standard output for -"},
    {"brief", &option_boolean, offsetof(struct measure_flags, brief), "false",
     .help = "Print one line for each file, as --csv does too"},
};
/* clang-format on */

static const struct option_table flag_table = OPTION_TABLE(rows);

struct answer measure_frame(const struct invocation *invocation, struct bytes frame)
{
    return ask_quietly(own_node(invocation),
                       &(struct call){"POST", "/v1/measurements", &invocation->options, frame},
                       "received_at");
}

struct answer fetch_profile(const struct invocation *invocation, struct settings *profile)
{
    const char *name = settings_get(&invocation->options, "profile");
    char path[128];
    if (!name || !is_path_segment(name))
        return (struct answer){OUTCOME_DONE, 0, NULL};
    snprintf(path, sizeof path, "/v1/profiles/%s", name);
    struct answer answer =
        ask_quietly(own_node(invocation), &(struct call){"GET", path, .options = NULL}, NULL);
    if (answer.outcome == OUTCOME_DONE)
        settings_add_json(profile, answer.json, &(struct error){0});
    return answer;
}

enum outcome print_measured(const struct invocation *invocation, const char *label,
                            struct answer answer, bool brief)
{
    if (invocation->json && json_object_get(answer.json, "status"))
        print_answer(json_incref(answer.json));
    else if (answer.outcome == OUTCOME_DONE && answer.status == 202)
        printf("%s: accepted as %s\n", label, report_text(answer.json, "id"));
    else if (answer.outcome == OUTCOME_DONE)
        (brief ? report_line : report_table)(label, answer.json, stdout);
    fflush(stdout);
    return max_int(tell(label, answer), outcome_of_verdict(answer.json));
}

struct batch {
    struct invocation *invocation;
    bool brief, names_parts;
    FILE *summary; /* or NULL */
    struct progress_bar bar;
};

/* A `part` on the command line or in the profile wins over the files' names. */
static enum outcome resolve_naming(struct batch *batch)
{
    struct settings profile = {0};
    if (settings_get(&batch->invocation->options, "part"))
        return OUTCOME_DONE;
    struct answer answer = fetch_profile(batch->invocation, &profile);
    batch->names_parts = !settings_get(&profile, "part");
    /* A refusal will come again with each file. */
    enum outcome outcome =
        answer.outcome == OUTCOME_UNREACHABLE ? tell("the profile", answer) : OUTCOME_DONE;
    json_decref(answer.json);
    settings_clear(&profile);
    return outcome;
}

/* Standard input and pipes have no name of their own. False when memory runs out. */
static bool name_part(struct settings *options, const char *path)
{
    const char *slash = strrchr(path, '/');
    settings_remove(options, "part");
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdin") == 0 || !file_is_regular(path))
        return true;
    char *name = name_escaped(slash ? slash + 1 : path);
    bool named = name && settings_add(options, "part", name_as_part(name), &(struct error){0});
    if (!named)
        complain_of_memory();
    free(name);
    return named;
}

static void summarise(const char *path, struct answer answer, FILE *out)
{
    json_t *row = answer.outcome == OUTCOME_DONE
                      ? json_incref(answer.json)
                      : json_pack("{ss sO?}", "status",
                                  answer.outcome == OUTCOME_REFUSED ? "refused" : "unsent", "error",
                                  answer.json);
    csv_print_text(path, out);
    fputc(',', out);
    csv_print_result(row, out);
    fflush(out);
    json_decref(row);
}

static enum outcome measure_file(struct batch *batch, const char *path)
{
    struct invocation *invocation = batch->invocation;
    size_t size = 0;
    uint8_t *data = file_load(path, &size);
    struct answer answer = {OUTCOME_REFUSED, 0, NULL};
    if (data && (!batch->names_parts || name_part(&invocation->options, path))) {
        progress_show(&batch->bar);
        answer = measure_frame(invocation, (struct bytes){data, size});
        progress_hide(&batch->bar);
        if (batch->summary == stdout)
            tell(path, answer);
        else
            print_measured(invocation, path, answer, batch->brief);
    } else {
        answer.json = json_pack("{ss}", "code", "unreadable");
    }
    if (batch->summary)
        summarise(path, answer, batch->summary);
    enum outcome outcome = max_int(answer.outcome, outcome_of_verdict(answer.json));
    json_decref(answer.json);
    free(data);
    return outcome;
}

/* Once the daemon is gone, the rest still get their rows, so that none can be overlooked. */
static enum outcome measure_all(struct invocation *invocation, bool brief, FILE *summary)
{
    int total = invocation->word_count, measured = 0, rejected = 0, undecided = 0;
    struct batch batch = {invocation, brief || summary, .summary = summary,
                          .bar = {.total = total, .start_ms = monotonic_ms()}};
    if (summary) {
        fputs("file,", summary);
        csv_print_heading(summary);
    }
    enum outcome worst = resolve_naming(&batch);
    for (; batch.bar.done < total; batch.bar.done++) {
        const char *path = invocation->words[batch.bar.done];
        if (worst == OUTCOME_UNREACHABLE) {
            if (summary)
                summarise(path, (struct answer){worst, 0, NULL}, summary);
            continue;
        }
        if (batch.bar.done > 0 && !invocation->json && !batch.brief)
            putchar('\n');
        enum outcome outcome = measure_file(&batch, path);
        measured += outcome < OUTCOME_REFUSED;
        rejected += outcome == OUTCOME_OUT_OF_TOLERANCE;
        undecided += outcome == OUTCOME_UNDECIDED;
        worst = max_int(worst, outcome);
    }
    if (total > 1 && rejected > 0)
        complain(worst, "%d of the %d files are out of tolerance", rejected, total);
    if (total > 1 && undecided > 0)
        complain(worst, "%d of the %d files are undecided", undecided, total);
    if (total > 1 && measured < total)
        complain(worst, "%d of the %d files were not measured", total - measured, total);
    return worst;
}

/* "--csv *.csv" must not cost a measurement, and is refused before any file is sent. */
static enum outcome measure_into(struct invocation *invocation, const char *path)
{
    struct text summary;
    if (output_check(path, SUMMARY_START) != OUTCOME_DONE)
        return OUTCOME_REFUSED;
    if (!text_open(&summary))
        return complain_of_memory();
    enum outcome worst = measure_all(invocation, true, summary.out);
    char *text = text_finish(&summary);
    enum outcome saved =
        text ? output_save(path, text_bytes(text), SUMMARY_START) : complain_of_memory();
    free(text);
    return max_int(worst, saved);
}

static enum outcome run(struct invocation *invocation)
{
    struct measure_flags flags;
    if (!read_own_flags(invocation, &flags))
        return OUTCOME_USAGE;
    if (invocation->word_count == 0)
        return complain(OUTCOME_USAGE, "name a file to measure, or - for standard input");
    if (*flags.csv && strcmp(flags.csv, "-") != 0)
        return measure_into(invocation, flags.csv);
    if (*flags.csv)
        terminal_expect_data();
    return measure_all(invocation, flags.brief, *flags.csv ? stdout : NULL);
}

const struct verb verb_measure = {"measure",
                                  "FILE... [--csv FILE] [--OPTION VALUE]...",
                                  "Measure phase maps, and print their terms, PV and RMS",
                                  &flag_table,
                                  run,
                                  true};
