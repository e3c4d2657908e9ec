/* flatctl measure: files in, results out. */
#include "client/flatctl/measure.h"

#include "client/flatctl/files.h"
#include "client/flatctl/output.h"
#include "client/flatctl/part_name.h"
#include "client/flatctl/progress.h"
#include "client/flatctl/stack.h"
#include "client/flatctl/terminal.h"
#include "proto/base/text.h"
#include "proto/formats/lone_frame.h"
#include "proto/measurement/csv.h"
#include "proto/measurement/report.h"

#include "client/flatctl/list_text.h"
#include <stdlib.h>
#include <sys/stat.h>

#define SUMMARY_START "file,seq,"

/* Frames that were stepped by hand, or copied, may come this much later than is usual. */
#define GRACE_S 10

struct measure_flags {
    char csv[4096];
    bool brief, as_given;
};

/* clang-format off */
static const struct option_def rows[] = {
    {"csv", &option_text, offsetof(struct measure_flags, csv), NULL, .max = 4095,
     .help = "Write a row for each file to this one, or to standard output for -"},
    {"brief", &option_boolean, offsetof(struct measure_flags, brief), "false",
     .help = "Print one line for each file, as --csv does too"},
    {"as_given", &option_boolean, offsetof(struct measure_flags, as_given), "false",
     .help = "Take a stack's files in the order given, whatever their names and times suggest"},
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

enum outcome measure_listed(const struct invocation *invocation, const struct settings *options,
                            const char *list_path, const char *file, json_t *ids)
{
    char path[PATH_MAX];
    size_t size;
    list_locate(list_path, file, path);
    uint8_t *frame = file_load(path, &size);
    json_t *result = NULL;
    enum outcome outcome =
        frame
            ? ask_json(own_node(invocation), path,
                       &(struct call){"POST", "/v1/measurements", options, {frame, size}}, &result)
            : OUTCOME_REFUSED;
    if (outcome == OUTCOME_DONE && !invocation->json)
        report_line(file, result, stdout);
    json_array_append(ids, json_object_get(result, "id"));
    json_decref(result);
    free(frame);
    return outcome;
}

struct batch {
    struct invocation *invocation;
    bool brief, names_parts;
    int files_each; /* 1, or all of them if they are the frames of a stack */
    FILE *summary;  /* or NULL */
    struct progress_bar bar;
};

/* A pipe cannot be read twice. If this is mistaken, the daemon refuses what it gets. */
static bool holds_lone_frame(const char *path)
{
    size_t size = 0;
    FILE *file = file_is_regular(path) ? fopen(path, "rbe") : NULL;
    uint8_t *data = file ? file_read_all(file, &size) : NULL;
    bool lone = data && is_lone_frame((struct bytes){data, size});
    if (file)
        fclose(file);
    free(data);
    return lone;
}

/* A `part` on the command line or in the profile wins over the files' names. */
static enum outcome plan_batch(struct batch *batch)
{
    const struct invocation *invocation = batch->invocation;
    struct settings profile = {0};
    struct answer answer = fetch_profile(invocation, &profile);
    const char *kind = settings_get(&invocation->options, "interferogram");
    kind = kind ? kind : settings_get(&profile, "interferogram");
    batch->names_parts =
        !settings_get(&invocation->options, "part") && !settings_get(&profile, "part");
    batch->files_each = kind && names_equal(kind, "stack") && holds_lone_frame(invocation->words[0])
                            ? invocation->word_count
                            : 1;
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

/* As file_load, for up to MOST_FRAMES files. */
static uint8_t *load_stack(char *const *paths, int count, size_t *size)
{
    struct bytes files[MOST_FRAMES];
    int loaded = 0;
    while (loaded < count && (files[loaded].data = file_load(paths[loaded], &files[loaded].size)))
        loaded++;
    uint8_t *bundle = loaded == count ? stack_bundle(files, count, size) : NULL;
    if (loaded == count && !bundle)
        complain_of_memory();
    stack_free_files(files, loaded);
    return bundle;
}

/* A stack goes by the name of its first file. */
static enum outcome measure_files(struct batch *batch, char *const *paths)
{
    struct invocation *invocation = batch->invocation;
    const char *path = paths[0];
    size_t size = 0;
    uint8_t *data = batch->files_each > 1 ? load_stack(paths, batch->files_each, &size)
                                          : file_load(path, &size);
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

/* A shorter or broken acquisition leaves some of the last one's frames under their names. */
static bool check_times(char *const *paths, int count, struct error *err)
{
    struct dated_frame frames[MOST_FRAMES];
    struct stat status;
    int dated = 0;
    for (int i = 0; i < count; i++)
        if (stat(paths[i], &status) == 0)
            frames[dated++] = (struct dated_frame){
                paths[i], (double)status.st_mtime + (double)status.st_mtim.tv_nsec / 1e9};
    return stack_check_pauses(frames, dated, GRACE_S, err);
}

static enum outcome check_stack(char *const *paths, int count, bool as_given)
{
    struct error err;
    if (count > MOST_FRAMES)
        return complain(OUTCOME_USAGE, "a stack takes %d to %d frames, and these are %d files",
                        LEAST_FRAMES, MOST_FRAMES, count);
    return as_given || (stack_check_order(paths, count, &err) && check_times(paths, count, &err))
               ? OUTCOME_DONE
               : complain(OUTCOME_USAGE, "%s; if they are right as they are, add --as-given",
                          err.message);
}

/* Once the daemon is gone, the rest still get their rows, so that none can be overlooked. */
static enum outcome measure_all(struct invocation *invocation, const struct measure_flags *flags,
                                FILE *summary)
{
    struct batch batch = {invocation, flags->brief || summary, .summary = summary};
    enum outcome worst = plan_batch(&batch);
    int total = invocation->word_count / batch.files_each, measured = 0, rejected = 0,
        undecided = 0;
    batch.bar = (struct progress_bar){.total = total, .start_ms = monotonic_ms()};
    if (summary) {
        fputs("file,", summary);
        csv_print_heading(summary);
    }
    if (check_stack(invocation->words, batch.files_each, flags->as_given) != OUTCOME_DONE) {
        json_t *cause = json_pack("{ss}", "code", error_codes[ERR_AMBIGUOUS].code);
        if (summary)
            summarise(*invocation->words, (struct answer){OUTCOME_REFUSED, 0, cause}, summary);
        json_decref(cause);
        return OUTCOME_USAGE;
    }
    for (; batch.bar.done < total; batch.bar.done++) {
        char *const *paths = invocation->words + batch.bar.done;
        if (worst == OUTCOME_UNREACHABLE) {
            if (summary)
                summarise(*paths, (struct answer){worst, 0, NULL}, summary);
            continue;
        }
        if (batch.bar.done > 0 && !invocation->json && !batch.brief)
            putchar('\n');
        enum outcome outcome = measure_files(&batch, paths);
        measured += outcome < OUTCOME_REFUSED;
        rejected += outcome == OUTCOME_OUT_OF_TOLERANCE;
        undecided += outcome == OUTCOME_UNDECIDED;
        worst = max_int(worst, outcome);
    }
    if (total > 1 && rejected > 0)
        complain(worst, "%d of the %d files %s out of tolerance", rejected, total,
                 rejected == 1 ? "is" : "are");
    if (total > 1 && undecided > 0)
        complain(worst, "%d of the %d files %s undecided", undecided, total,
                 undecided == 1 ? "is" : "are");
    if (total > 1 && measured < total)
        complain(worst, "%d of the %d files %s not measured", total - measured, total,
                 total - measured == 1 ? "was" : "were");
    return worst;
}

/* "--csv *.csv" must not cost a measurement, and is refused before any file is sent. */
static enum outcome measure_into(struct invocation *invocation, const struct measure_flags *flags)
{
    const char *path = flags->csv;
    struct text summary;
    if (output_check(path, SUMMARY_START) != OUTCOME_DONE)
        return OUTCOME_REFUSED;
    if (!text_open(&summary))
        return complain_of_memory();
    enum outcome worst = measure_all(invocation, flags, summary.out);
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
        return measure_into(invocation, &flags);
    if (*flags.csv)
        terminal_expect_data();
    return measure_all(invocation, &flags, *flags.csv ? stdout : NULL);
}

const struct verb verb_measure = {
    "measure",
    "FILE... [--csv FILE] [--OPTION VALUE]...",
    "Measure phase maps or fringes, and print their terms, PV and RMS",
    &flag_table,
    run,
    true};
