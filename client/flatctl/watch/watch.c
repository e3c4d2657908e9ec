/*
 * flatctl watch: each new file of a folder, measured once. Its retry key comes from its path, time
 * and content, so the daemon knows it again if a crash comes between the answer and the journal.
 */
#include "client/flatctl/files.h"
#include "client/flatctl/measure.h"
#include "client/flatctl/part_name.h"
#include "client/flatctl/watch/examine.h"
#include "client/flatctl/watch/group.h"
#include "proto/measurement/layers.h"
#include "proto/measurement/measure_options.h"
#include "proto/measurement/report.h"

#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* The wait before a file is tried again, after trouble that is not its own. */
#define AGAIN_MS 10000

/* A file that may be unfinished must stay unchanged for this many times settle_s. */
#define PATIENCE 15

struct watch_flags {
    char pattern[1024], journal[4096];
    double settle_s, interval_s;
    bool recursive, skip_existing, once, accept_cut;
};

#define AT(field) offsetof(struct watch_flags, field)

/* clang-format off */
static const struct option_def rows[] = {
    {"pattern", &option_text, AT(pattern), "*", .max = 1023,
     .help = "Only files whose names match, in any letter case, such as '*.dat,*.datx'"},
    {"recursive", &option_boolean, AT(recursive), "false", .help = "Look in the folders below it too"},
    {"settle_s", &option_number, AT(settle_s), "2", .min = 0, .max = 86400,
     .help = "How long a file must stay unchanged before it counts as complete; 15 times this where its content cannot show that it is"},
    {"accept_cut", &option_boolean, AT(accept_cut), "false",
     .help = "Measure a file that looks cut short after that longer wait, for parts that run off the edge of the frame"},
    {"interval_s", &option_number, AT(interval_s), "0.5", .min = 0.01, .max = 3600, .help = "The pause between looks"},
    {"skip_existing", &option_boolean, AT(skip_existing), "false",
     .help = "At the very first start, pass over the files that are there"},
    {"once", &option_boolean, AT(once), "false", .help = "Exit with the worst verdict when each file that is there has been tried, and name those passed over"},
    {"journal", &option_text, AT(journal), NULL, .max = 4095,
     .help = "The record of what has been measured; unless given, a file in $STATE_DIRECTORY or ~/.local/state/flatctl"},
};
/* clang-format on */

static const struct option_table flag_table = OPTION_TABLE(rows);

struct watcher {
    struct invocation *invocation;
    struct watch_flags flags;
    struct folder folder;
    struct journal journal;
    char identity[HASH_SIZE]; /* of the folder and the source */
    int frames;               /* in each group, if the folder has groups */
    bool names_parts;
    bool folder_lost, daemon_lost; /* each has been reported already */
    /* in this round: a file is not yet complete; the daemon did not answer */
    bool waiting, stalled;
    enum outcome worst;
};

static bool label_frame(struct watcher *watcher, const struct watched_file *file,
                        const char *content, struct error *err)
{
    struct settings *options = &watcher->invocation->options;
    char key[3 * HASH_SIZE + NUMBER_TEXT_SIZE], place[HASH_SIZE], time[NUMBER_TEXT_SIZE];
    snprintf(key, sizeof key, "watch-%s-%s-%s",
             hash_text(text_bytes(file->name), watcher->identity, place), content,
             number_text(file->written_s, time));
    const char *part = name_as_part(file->frames ? file->frames[0].name : file->name);
    return settings_put(options, "key", key, err) && settings_put(options, "wait", "true", err) &&
           settings_put(options, "draft", "false", err) &&
           (!watcher->names_parts || settings_put(options, "part", part, err));
}

/* A refusal of the file itself stands until it changes. Any other may pass, as a missing profile's
 * does. */
static void put_off(struct watcher *watcher, struct watched_file *file, enum outcome outcome,
                    bool for_good)
{
    watcher->worst = max_int(watcher->worst, outcome);
    file->not_before_ms = for_good || watcher->flags.once ? INFINITY : monotonic_ms() + AGAIN_MS;
    file->complained = true;
}

static void tell_passed_over(const char *name, const char *reason)
{
    complain(OUTCOME_DONE, "%s is passed over: %s", name, reason);
}

/* Whether the daemon answered. If not, that is said once, and the round ends. */
static bool was_answered(struct watcher *watcher, const struct watched_file *file,
                         struct answer answer)
{
    bool lost = answer.outcome == OUTCOME_UNREACHABLE;
    if (lost && !watcher->daemon_lost)
        print_measured(watcher->invocation, file->name, answer, true);
    watcher->daemon_lost = watcher->stalled = lost;
    return !lost;
}

/* Journals the file if the daemon now has it. */
static bool send_file(struct watcher *watcher, struct watched_file *file, struct bytes frame,
                      const char *content, struct appearance seen, struct error *err)
{
    if (!label_frame(watcher, file, content, err))
        return false;
    struct answer answer = measure_frame(watcher->invocation, frame);
    bool done = answer.outcome == OUTCOME_DONE,
         known = strcmp(report_text(answer.json, "code"), error_codes[ERR_KEY_REUSED].code) == 0;
    if (!was_answered(watcher, file, answer)) {
        if (answer.status != 0) /* it may be this file that the daemon has no room for */
            file->not_before_ms = monotonic_ms() + AGAIN_MS;
    } else if (known) {
        complain(OUTCOME_DONE, "%s was measured before, with other options", file->name);
    } else if (done || !file->complained) {
        enum outcome outcome = print_measured(watcher->invocation, file->name, answer, true);
        watcher->worst = max_int(watcher->worst, outcome);
    }
    if (answer.outcome == OUTCOME_REFUSED && !known)
        put_off(watcher, file, answer.outcome,
                answer.status == 413 || answer.status == 415 || answer.status == 422);
    json_t *receipt = done || known
                          ? receipt_make(done ? report_text(answer.json, "id") : NULL, frame, seen)
                          : NULL;
    bool ok = !(done || known) || journal_add(&watcher->journal, file, content, receipt, err);
    json_decref(receipt);
    json_decref(answer.json);
    return ok;
}

/* Deletes the result for a part of the file. After a crash this is done again, and finds none. */
static bool withdraw(struct watcher *watcher, const struct watched_file *file, const char *id,
                     struct error *err)
{
    char path[256];
    struct flatd_reply reply;
    snprintf(path, sizeof path, "/v1/measurements/%s", id);
    struct answer answer = ask_for_reply(own_node(watcher->invocation),
                                         &(struct call){"DELETE", path, .options = NULL}, &reply);
    bool answered = was_answered(watcher, file, answer);
    if (answer.outcome == OUTCOME_DONE || (answered && answer.status == 404))
        complain(OUTCOME_DONE, "%s has grown since it was measured, so %s is withdrawn", file->name,
                 id);
    else if (answered)
        watcher->worst = max_int(
            watcher->worst,
            complain(OUTCOME_REFUSED, "%s is for only a part of %s, but cannot be withdrawn: %s",
                     id, file->name, reply.detail));
    json_decref(answer.json);
    flatd_reply_clear(&reply);
    return !answered || journal_forget(&watcher->journal, file, err);
}

/* Reads it with the options that the daemon will use. If they are wrong, the daemon will say so. */
static struct appearance examine(struct watcher *watcher, const struct watched_file *file,
                                 struct bytes frame)
{
    struct settings profile = {0}, all = {0};
    struct measure_options options;
    struct error err;
    struct appearance seen = {.wholeness = LOOKS_WHOLE};
    struct answer answer = fetch_profile(watcher->invocation, &profile);
    if (answer.outcome == OUTCOME_UNREACHABLE)
        was_answered(watcher, file, answer);
    else if (layers_add_profile(&all, &profile, &err) &&
             layers_add_request(&all, &watcher->invocation->options, &err) &&
             measure_options_parse(&all, &options, &err))
        seen = examine_content(&watcher->journal, frame, &options.input);
    json_decref(answer.json);
    settings_clear(&profile);
    settings_clear(&all);
    return seen;
}

static double patience_ends_ms(const struct watcher *watcher, const struct watched_file *file)
{
    return file->steady_since_ms + PATIENCE * watcher->flags.settle_s * 1e3;
}

/* Whether the longer wait is still on. If so, the file is looked at again after it, or when it
 * changes. */
static bool may_be_finished_yet(struct watcher *watcher, struct watched_file *file)
{
    if (monotonic_ms() >= patience_ends_ms(watcher, file))
        return false;
    file->not_before_ms = patience_ends_ms(watcher, file);
    return file->maybe_unfinished = watcher->waiting = true;
}

static bool is_one_stack(struct watcher *watcher, struct watched_file *group, struct bytes bundle)
{
    struct error flaw;
    if (group_check(group, watcher->frames, journal_used_frame(&watcher->journal, group, bundle),
                    watcher->flags.settle_s, &flaw))
        return true;
    if (!may_be_finished_yet(watcher, group)) {
        complain(OUTCOME_REFUSED, "%s is passed over until it changes: %s", group->name,
                 flaw.message);
        put_off(watcher, group, OUTCOME_REFUSED, true);
    }
    return false;
}

static bool is_ready_to_send(struct watcher *watcher, struct watched_file *file,
                             struct appearance seen)
{
    if (seen.wholeness != LOOKS_WHOLE && may_be_finished_yet(watcher, file))
        return false;
    if (seen.wholeness != LOOKS_CUT || watcher->flags.accept_cut)
        return true;
    complain(OUTCOME_REFUSED,
             "%s is passed over until it changes: %s; if it is whole, give --accept-cut",
             file->name, seen.why);
    put_off(watcher, file, OUTCOME_REFUSED, true);
    return false;
}

static bool take_content(struct watcher *watcher, struct watched_file *file, struct bytes frame,
                         struct error *err)
{
    char content[HASH_SIZE];
    json_t *receipt;
    hash_text(frame, "", content);
    if (journal_has_content(&watcher->journal, &watcher->folder, file, content, &receipt))
        return journal_add(&watcher->journal, file, content, receipt, err);
    const char *partial = journal_outgrown(&watcher->journal, file, frame);
    if (partial && !withdraw(watcher, file, partial, err))
        return false;
    if (watcher->stalled || (file->frames && !is_one_stack(watcher, file, frame)))
        return true;
    struct appearance seen = examine(watcher, file, frame);
    return watcher->stalled || !is_ready_to_send(watcher, file, seen) ||
           send_file(watcher, file, frame, content, seen, err);
}

/* False only when the watcher cannot go on. */
static bool take_file(struct watcher *watcher, struct watched_file *file, struct error *err)
{
    size_t size = 0;
    uint8_t *data = watched_file_read(file, &size, err);
    file->maybe_unfinished = false;
    if (data) {
        bool ok = take_content(watcher, file, (struct bytes){data, size}, err);
        free(data);
        return ok;
    }
    /* --once must end, even if a writer never closes its file. */
    double give_up_ms = fmax(patience_ends_ms(watcher, file), file->steady_since_ms + AGAIN_MS);
    if (err->code == ERR_BUSY && (!watcher->flags.once || monotonic_ms() < give_up_ms))
        return watcher->waiting = true;
    if (!file->complained)
        complain(OUTCOME_REFUSED, "%s%s", err->message,
                 err->code == ERR_BUSY ? ", and is passed over" : "");
    put_off(watcher, file, OUTCOME_REFUSED, false);
    return true;
}

static int by_age(const void *a, const void *b)
{
    const struct watched_file *first = *(struct watched_file *const *)a,
                              *second = *(struct watched_file *const *)b;
    return first->written_s != second->written_s ? (first->written_s > second->written_s ? 1 : -1)
                                                 : strverscmp(first->name, second->name);
}

static bool take_complete_files(struct watcher *watcher, double seen_ms, struct error *err)
{
    const struct folder *folder = &watcher->folder;
    struct watched_file **due =
        (struct watched_file **)calloc(folder->count + 1, sizeof(struct watched_file *));
    size_t count = 0;
    if (!due)
        return error_no_memory(err);
    watcher->waiting = watcher->stalled = false;
    for (struct watched_file *file = folder->files; file && file < folder->files + folder->count;
         file++) {
        watcher->waiting |= file->maybe_unfinished && seen_ms < file->not_before_ms;
        if (journal_has_stamp(&watcher->journal, file) || seen_ms < file->not_before_ms)
            continue;
        if (seen_ms >= file->steady_since_ms + watcher->flags.settle_s * 1e3)
            due[count++] = file;
        else
            watcher->waiting = true;
    }
    qsort((void *)due, count, sizeof(struct watched_file *), by_age);
    bool ok = true;
    for (size_t i = 0; ok && i < count && !watcher->stalled; i++)
        ok = take_file(watcher, due[i], err);
    free((void *)due);
    return ok;
}

static bool skip_existing(struct watcher *watcher, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < watcher->folder.count; i++) {
        size_t size = 0;
        char content[HASH_SIZE] = "";
        uint8_t *data = watched_file_read(&watcher->folder.files[i], &size, err);
        json_t *receipt = NULL;
        if (data) {
            hash_text((struct bytes){data, size}, "", content);
            receipt = receipt_make(NULL, (struct bytes){data, size}, (struct appearance){0});
        }
        free(data);
        if (!data && err->code == ERR_BUSY)
            continue;
        if (watcher->flags.once)
            tell_passed_over(watcher->folder.files[i].name, "it was there before --skip-existing");
        ok = journal_add(&watcher->journal, &watcher->folder.files[i], content, receipt, err);
        json_decref(receipt);
    }
    return ok;
}

static bool keep_watch(struct watcher *watcher, struct error *err)
{
    for (;; usleep((useconds_t)(watcher->flags.interval_s * 1e6))) {
        double seen_ms = monotonic_ms();
        bool lost = !folder_scan(&watcher->folder, err);
        if (lost && watcher->flags.once)
            return false;
        if (lost && !watcher->folder_lost)
            complain(OUTCOME_REFUSED, "%s; waiting for it", err->message);
        if (!(watcher->folder_lost = lost) && !take_complete_files(watcher, seen_ms, err))
            return false;
        if (watcher->flags.once && (watcher->daemon_lost || !watcher->waiting))
            return true;
    }
}

/* Names the files that were passed over, and that have not been named already. */
static void tell_all_passed_over(const struct watcher *watcher)
{
    const struct folder *folder = &watcher->folder;
    const char *name;
    json_t *reason;
    json_object_foreach (folder->passed_over, name, reason)
        tell_passed_over(name, json_string_value(reason));
    for (size_t i = 0; watcher->daemon_lost && i < folder->count; i++)
        if (!folder->files[i].complained &&
            !journal_has_stamp(&watcher->journal, &folder->files[i]))
            tell_passed_over(folder->files[i].name, "the daemon did not answer");
}

/* A journal for each folder and source. The daemon's address may change and leave it the same. */
static bool place_journal(struct watcher *watcher, struct error *err)
{
    const char *own = getenv("STATE_DIRECTORY"), *shared = getenv("XDG_STATE_HOME"),
               *home = getenv("HOME");
    char *path = watcher->flags.journal;
    const char *base = own && *own ? own : shared && *shared ? shared : home;
    if (*path)
        return true;
    if (!base)
        return error_set(err, ERR_BAD_OPTION,
                         "there is no home folder for the journal; give --journal");
    snprintf(path, sizeof watcher->flags.journal, "%s%s/watch-%.16s.jsonl", base,
             base == own      ? ""
             : base == shared ? "/flatctl"
                              : "/.local/state/flatctl",
             watcher->identity);
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700); /* opening the file says if this failed */
        *slash = '/';
    }
    return true;
}

/* Raw pixels have all of their frames in one file. */
static int frames_in_group(const struct settings *options)
{
    const char *text = settings_get(options, "frames");
    double frames;
    return text && !settings_get(options, "width") && parse_number(text, &frames) ? (int)frames : 0;
}

static enum outcome run(struct invocation *invocation)
{
    struct watcher watcher = {invocation,
                              .names_parts = !settings_get(&invocation->options, "part")};
    struct error err;
    char path[PATH_MAX];
    if (!read_own_flags(invocation, &watcher.flags))
        return OUTCOME_USAGE;
    if (invocation->word_count != 1 || settings_get(&invocation->options, "key") ||
        settings_get(&invocation->options, "wait") || settings_get(&invocation->options, "draft"))
        return complain(OUTCOME_USAGE,
                        "name one folder, and no --key, --wait or --draft: the watcher sets those");
    if (!realpath(invocation->words[0], path))
        return complain(OUTCOME_REFUSED, "cannot read %s: %m", invocation->words[0]);
    const char *source = settings_get(&invocation->options, "source");
    hash_text(text_bytes(path), source ? source : "", watcher.identity);
    watcher.frames = frames_in_group(&invocation->options);
    watcher.folder =
        (struct folder){path, watcher.flags.pattern, watcher.flags.recursive, watcher.frames > 1,
                        .passed_over = watcher.flags.once ? json_object() : NULL};
    signal(SIGIO, SIG_IGN); /* sent if a writer opens a file during the moment of its lease */

    bool ok = folder_scan(&watcher.folder, &err) && place_journal(&watcher, &err) &&
              journal_open(&watcher.journal, watcher.flags.journal, &err) &&
              (!watcher.flags.skip_existing || !watcher.journal.is_new ||
               skip_existing(&watcher, &err)) &&
              journal_begin(&watcher.journal, &err) && keep_watch(&watcher, &err);
    if (ok)
        tell_all_passed_over(&watcher);
    journal_close(&watcher.journal);
    json_decref(watcher.folder.passed_over);
    folder_clear(&watcher.folder);
    return !ok                   ? complain(OUTCOME_REFUSED, "%s", err.message)
           : watcher.daemon_lost ? OUTCOME_UNREACHABLE
                                 : watcher.worst;
}

const struct verb verb_watch = {
    "watch",
    "FOLDER [--pattern GLOB] [--frames N] [--OPTION VALUE]...",
    "Measure each new file of a folder, or each stack of N files, exactly once",
    &flag_table,
    run,
    true};
