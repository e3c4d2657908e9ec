/* flatctl measure: files in, results out. */
#include "client/measure.h"

#include "client/files.h"
#include "client/progress.h"
#include "client/report.h"
#include "proto/csv.h"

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

/* "--csv *.csv" must not cost a measurement, so only an earlier summary is replaced. */
static FILE *open_summary(const char *path)
{
    char start[sizeof SUMMARY_START] = "";
    FILE *old = strcmp(path, "-") != 0 && file_is_regular(path) ? fopen(path, "rbe") : NULL;
    bool precious =
        old && fread(start, 1, sizeof start - 1, old) > 0 && strcmp(start, SUMMARY_START) != 0;
    if (old)
        fclose(old);
    FILE *out = precious ? NULL : strcmp(path, "-") == 0 ? stdout : fopen(path, "wbe");
    if (precious)
        complain(OUTCOME_REFUSED, "%s exists and is not a summary; name another file for --csv",
                 path);
    else if (!out)
        complain(OUTCOME_REFUSED, "cannot write %s: %m", path);
    return out;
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

static enum outcome measure_file(const struct invocation *invocation, const char *path, bool brief,
                                 FILE *summary, struct progress_bar *bar)
{
    size_t size = 0;
    uint8_t *data = file_load(path, &size);
    struct answer answer = {OUTCOME_REFUSED, 0, NULL};
    if (data) {
        progress_show(bar);
        answer = measure_frame(invocation, (struct bytes){data, size});
        progress_hide(bar);
        if (summary == stdout)
            tell(path, answer);
        else
            print_measured(invocation, path, answer, brief);
    } else {
        answer.json = json_pack("{ss}", "code", "unreadable");
    }
    if (summary)
        summarise(path, answer, summary);
    enum outcome outcome = max_int(answer.outcome, outcome_of_verdict(answer.json));
    json_decref(answer.json);
    free(data);
    return outcome;
}

/* Once the daemon is gone, the rest still get their rows, so that none can be overlooked. */
static enum outcome measure_all(const struct invocation *invocation, bool brief, FILE *summary)
{
    struct progress_bar bar = {.total = invocation->word_count, .start_ms = monotonic_ms()};
    enum outcome worst = OUTCOME_DONE;
    int measured = 0, rejected = 0;
    for (; bar.done < bar.total; bar.done++) {
        const char *path = invocation->words[bar.done];
        if (worst == OUTCOME_UNREACHABLE) {
            if (summary)
                summarise(path, (struct answer){worst, 0, NULL}, summary);
            continue;
        }
        if (bar.done > 0 && !invocation->json && !brief)
            putchar('\n');
        enum outcome outcome = measure_file(invocation, path, brief, summary, &bar);
        measured += outcome < OUTCOME_REFUSED;
        rejected += outcome == OUTCOME_OUT_OF_TOLERANCE;
        worst = max_int(worst, outcome);
    }
    if (bar.total > 1 && rejected > 0)
        complain(worst, "%d of the %d files are out of tolerance", rejected, bar.total);
    if (bar.total > 1 && measured < bar.total)
        complain(worst, "%d of the %d files were not measured", bar.total - measured, bar.total);
    return worst;
}

static enum outcome run(struct invocation *invocation)
{
    struct measure_flags flags;
    FILE *summary = NULL;
    if (!read_own_flags(invocation, &flags))
        return OUTCOME_USAGE;
    if (invocation->word_count == 0)
        return complain(OUTCOME_USAGE, "name a file to measure, or - for standard input");
    if (*flags.csv && !(summary = open_summary(flags.csv)))
        return OUTCOME_REFUSED;
    if (summary) {
        fputs("file,", summary);
        csv_print_heading(summary);
    }
    enum outcome worst = measure_all(invocation, flags.brief || summary, summary);
    if (summary && summary != stdout && (ferror(summary) | fclose(summary)) != 0)
        worst = max_int(worst, complain(OUTCOME_REFUSED, "cannot write %s", flags.csv));
    return worst;
}

const struct verb verb_measure = {"measure",
                                  "FILE... [--csv FILE] [--OPTION VALUE]...",
                                  "Measure phase maps, and print their terms, PV and RMS",
                                  &flag_table,
                                  run,
                                  true};
