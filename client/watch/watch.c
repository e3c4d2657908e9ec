/*
 * flatctl watch: each new file of a folder, measured once. Its retry key comes from its path, time
 * and content, so the daemon knows it again if a crash comes between the answer and the journal.
 */
#include "client/measure.h"
#include "client/report.h"
#include "client/watch/journal.h"
#include "optics/hashing.h"
#include "proto/measure_options.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* After trouble that is not the file's own. */
#define AGAIN_MS 10000

enum { HASH_SIZE = 33 };

struct watch_flags {
    char pattern[1024], journal[4096];
    double settle_s, interval_s;
    bool recursive, skip_existing, once;
};

#define AT(field) offsetof(struct watch_flags, field)

/* clang-format off */
static const struct option_def rows[] = {
    {"pattern", &option_text, AT(pattern), "*", .max = 1023,
     .help = "Only files whose names match, in any letter case, such as '*.dat,*.datx'"},
    {"recursive", &option_boolean, AT(recursive), "false", .help = "Look in the folders below it too"},
    {"settle_s", &option_number, AT(settle_s), "2", .min = 0, .max = 86400,
     .help = "How long a file must stay unchanged before it counts as complete"},
    {"interval_s", &option_number, AT(interval_s), "0.5", .min = 0.01, .max = 3600, .help = "The pause between looks"},
    {"skip_existing", &option_boolean, AT(skip_existing), "false",
     .help = "At the very first start, pass over the files that are there"},
    {"once", &option_boolean, AT(once), "false", .help = "Exit when each file that is there has been tried"},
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
    bool names_parts;
    bool folder_lost, daemon_lost; /* and that has been said */
    bool waiting, stalled;         /* in this round: for a file to be complete; by the daemon */
    enum outcome worst;
};

static char *hash(struct bytes bytes, const char *salt, char text[HASH_SIZE])
{
    XXH128_hash_t sum =
        XXH3_128bits_withSeed(bytes.data, bytes.size, XXH3_64bits(salt, strlen(salt)));
    snprintf(text, HASH_SIZE, "%016llx%016llx", (unsigned long long)sum.high64,
             (unsigned long long)sum.low64);
    return text;
}

static bool label_frame(struct watcher *watcher, const struct sighting *file, const char *content,
                        struct error *err)
{
    struct settings *options = &watcher->invocation->options;
    char key[3 * HASH_SIZE + NUMBER_TEXT_SIZE], place[HASH_SIZE], time[NUMBER_TEXT_SIZE];
    snprintf(key, sizeof key, "watch-%s-%s-%s",
             hash(text_bytes(file->name), watcher->identity, place), content,
             number_text(file->written_s, time));
    const char *part = file->name;
    while (strlen(part) > LABEL_MAX || (*part & 0xC0) == 0x80)
        part++;
    return settings_put(options, "key", key, err) && settings_put(options, "wait", "true", err) &&
           (!watcher->names_parts || settings_put(options, "part", part, err));
}

/* A refusal of the file itself stands until it changes. Any other may pass, as a missing profile's
 * does. */
static void put_off(struct watcher *watcher, struct sighting *file, enum outcome outcome,
                    bool for_good)
{
    watcher->worst = max_int(watcher->worst, outcome);
    file->not_before_ms = for_good || watcher->flags.once ? INFINITY : monotonic_ms() + AGAIN_MS;
    file->complained = true;
}

/* Whether the daemon now has it. */
static bool send_file(struct watcher *watcher, struct sighting *file, struct bytes frame)
{
    struct answer answer = measure_frame(watcher->invocation, frame);
    bool lost = answer.outcome == OUTCOME_UNREACHABLE,
         known = strcmp(report_text(answer.json, "code"), error_codes[ERR_KEY_REUSED].code) == 0;
    if (known)
        complain(OUTCOME_DONE, "%s was measured before, with other options", file->name);
    else if (answer.outcome == OUTCOME_DONE || !(lost ? watcher->daemon_lost : file->complained))
        print_measured(watcher->invocation, file->name, answer, true);
    if (answer.outcome == OUTCOME_REFUSED && !known)
        put_off(watcher, file, answer.outcome,
                answer.status == 413 || answer.status == 415 || answer.status == 422);
    if (lost && answer.status != 0) /* it may be this file that the daemon has no room for */
        file->not_before_ms = monotonic_ms() + AGAIN_MS;
    watcher->daemon_lost = watcher->stalled = lost;
    json_decref(answer.json);
    return answer.outcome == OUTCOME_DONE || known;
}

/* False only when the watcher cannot go on. */
static bool take_file(struct watcher *watcher, struct sighting *file, struct error *err)
{
    size_t size = 0;
    char content[HASH_SIZE];
    uint8_t *data = sighting_read(file, &size, err);
    if (!data && err->code == ERR_BUSY)
        return watcher->waiting = true;
    if (!data) {
        if (!file->complained)
            complain(OUTCOME_REFUSED, "%s", err->message);
        put_off(watcher, file, OUTCOME_REFUSED, false);
        return true;
    }
    struct bytes frame = {data, size};
    bool done = journal_has_content(&watcher->journal, &watcher->folder, file,
                                    hash(frame, "", content)),
         ok = done || label_frame(watcher, file, content, err);
    done = done || (ok && send_file(watcher, file, frame));
    free(data);
    return ok && (!done || journal_add(&watcher->journal, file, content, err));
}

static int by_age(const void *a, const void *b)
{
    const struct sighting *first = *(struct sighting *const *)a,
                          *second = *(struct sighting *const *)b;
    return first->written_s != second->written_s ? (first->written_s > second->written_s ? 1 : -1)
                                                 : strverscmp(first->name, second->name);
}

static bool take_complete_files(struct watcher *watcher, double seen_ms, struct error *err)
{
    const struct folder *folder = &watcher->folder;
    struct sighting **due =
        (struct sighting **)calloc(folder->count + 1, sizeof(struct sighting *));
    size_t count = 0;
    if (!due)
        return error_no_memory(err);
    watcher->waiting = watcher->stalled = false;
    for (struct sighting *file = folder->files; file && file < folder->files + folder->count;
         file++) {
        if (journal_has_stamp(&watcher->journal, file) || seen_ms < file->not_before_ms)
            continue;
        if (seen_ms >= file->steady_since_ms + watcher->flags.settle_s * 1e3)
            due[count++] = file;
        else
            watcher->waiting = true;
    }
    qsort((void *)due, count, sizeof(struct sighting *), by_age);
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
        uint8_t *data = sighting_read(&watcher->folder.files[i], &size, err);
        if (data)
            hash((struct bytes){data, size}, "", content);
        free(data);
        ok = (!data && err->code == ERR_BUSY) ||
             journal_add(&watcher->journal, &watcher->folder.files[i], content, err);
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

static enum outcome run(struct invocation *invocation)
{
    struct watcher watcher = {invocation,
                              .names_parts = !settings_get(&invocation->options, "part")};
    struct error err;
    char path[PATH_MAX];
    if (!read_own_flags(invocation, &watcher.flags))
        return OUTCOME_USAGE;
    if (invocation->word_count != 1 || settings_get(&invocation->options, "key") ||
        settings_get(&invocation->options, "wait"))
        return complain(OUTCOME_USAGE,
                        "name one folder, and no --key or --wait: the watcher sets those");
    if (!realpath(invocation->words[0], path))
        return complain(OUTCOME_REFUSED, "cannot read %s: %m", invocation->words[0]);
    const char *source = settings_get(&invocation->options, "source");
    hash(text_bytes(path), source ? source : "", watcher.identity);
    watcher.folder =
        (struct folder){path, watcher.flags.pattern, .recursive = watcher.flags.recursive};
    signal(SIGIO, SIG_IGN); /* sent if a writer opens a file during the moment of its lease */

    bool ok = folder_scan(&watcher.folder, &err) && place_journal(&watcher, &err) &&
              journal_open(&watcher.journal, watcher.flags.journal, &err) &&
              (!watcher.flags.skip_existing || !watcher.journal.is_new ||
               skip_existing(&watcher, &err)) &&
              journal_begin(&watcher.journal, &err) && keep_watch(&watcher, &err);
    journal_close(&watcher.journal);
    folder_clear(&watcher.folder);
    return !ok                   ? complain(OUTCOME_REFUSED, "%s", err.message)
           : watcher.daemon_lost ? OUTCOME_UNREACHABLE
                                 : watcher.worst;
}

const struct verb verb_watch = {"watch",
                                "FOLDER [--pattern GLOB] [--OPTION VALUE]...",
                                "Measure each new file of a folder, exactly once",
                                &flag_table,
                                run,
                                true};
