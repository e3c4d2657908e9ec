#include "client/flatctl/watch/journal.h"

#include "client/flatctl/files.h"
#include "client/flatctl/stack.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#define HEADING "[\"flatctl watch\",1]\n"
#define PYTHON_HEADING "[\"python -m flatd watch\",1]\n"
#define BEGUN "[\"watching\"]\n"
enum { KEY_SIZE = 128 };

/* A rename keeps the time at which the file was written, and a copy need not. */
static char *content_key(const char *stamp, const char *content, char key[KEY_SIZE])
{
    snprintf(key, KEY_SIZE, "%.*s %s", (int)strcspn(stamp, " "), stamp, content);
    return key;
}

int journal_usual_rows(const struct journal *journal, int columns)
{
    char key[NUMBER_TEXT_SIZE];
    return (int)json_integer_value(json_object_get(journal->usual_rows, number_text(columns, key)));
}

static bool remember(struct journal *journal, const char *name, const char *stamp,
                     const char *content, json_t *receipt)
{
    char key[KEY_SIZE];
    int columns = 0, rows = 0;
    json_unpack(receipt, "{s[ii]}", "table", &columns, &rows);
    return (journal_usual_rows(journal, columns) >= rows ||
            json_object_set_new(journal->usual_rows, number_text(columns, key),
                                json_integer(rows)) == 0) &&
           json_object_set_new(journal->by_name, name,
                               json_pack("[ssO*]", stamp, content, receipt)) == 0 &&
           json_object_set_new(journal->by_content, content_key(stamp, content, key),
                               json_string(name)) == 0;
}

/* A crash may tear the last line. Its file is then sent again, and the daemon knows its key. */
static bool read_lines(struct journal *journal, const char *path, struct error *err)
{
    char *line = NULL;
    size_t capacity = 0;
    bool ok = true, ended = true, empty = true;
    journal->is_new = true;
    for (ssize_t length; ok && (length = getline(&line, &capacity, journal->file)) > 0;
         empty = false) {
        const char *name, *stamp, *content;
        json_t *entry = json_loadb(line, length, 0, NULL);
        if (empty && strcmp(line, PYTHON_HEADING) == 0)
            ok = error_set(err, ERR_BAD_OPTION,
                           "%s is the Python watcher's journal; name another, and give "
                           "--skip-existing so that its files are not measured again",
                           path);
        else if (empty && strcmp(line, HEADING) != 0)
            ok =
                error_set(err, ERR_BAD_OPTION, "%s is not a watcher's journal; name another", path);
        else if (json_unpack(entry, "[sss]", &name, &stamp, &content) == 0)
            ok = remember(journal, name, stamp, content, json_array_get(entry, 3)) ||
                 error_no_memory(err);
        json_decref(entry);
        journal->is_new = journal->is_new && strcmp(line, BEGUN) != 0;
        ended = line[length - 1] == '\n';
    }
    free(line);
    if (ok && ferror(journal->file))
        return error_set(err, ERR_STORAGE_FAILURE, "cannot read %s: %m", path);
    if (ok)
        fputs(empty ? HEADING : ended ? "" : "\n", journal->file);
    return ok;
}

static bool sync_file(FILE *file, struct error *err)
{
    return (fflush(file) == 0 && fdatasync(fileno(file)) == 0) ||
           error_set(err, ERR_STORAGE_FAILURE, "cannot write the journal: %m");
}

bool journal_open(struct journal *journal, const char *path, struct error *err)
{
    *journal = (struct journal){.by_name = json_object(), json_object(), json_object()};
    if (!(journal->file = fopen(path, "a+e")))
        return error_set(err, ERR_STORAGE_FAILURE, "cannot open %s: %m", path);
    if (flock(fileno(journal->file), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return error_set(err, ERR_IN_USE, "another watcher is using %s", path);
    return read_lines(journal, path, err) && sync_file(journal->file, err);
}

bool journal_begin(struct journal *journal, struct error *err)
{
    fputs(journal->is_new ? BEGUN : "", journal->file);
    return sync_file(journal->file, err);
}

void journal_close(struct journal *journal)
{
    if (journal->file)
        fclose(journal->file);
    json_decref(journal->by_name);
    json_decref(journal->by_content);
    json_decref(journal->usual_rows);
}

static bool recorded_as(const struct journal *journal, const char *name, size_t field,
                        const char *text)
{
    const char *known =
        json_string_value(json_array_get(json_object_get(journal->by_name, name), field));
    return known && strcmp(known, text) == 0;
}

bool journal_has_stamp(const struct journal *journal, const struct watched_file *file)
{
    return recorded_as(journal, file->name, 0, file->stamp);
}

static json_t *receipt_of(const struct journal *journal, const char *name)
{
    return json_array_get(json_object_get(journal->by_name, name), 2);
}

bool journal_has_content(const struct journal *journal, const struct folder *folder,
                         const struct watched_file *file, const char *content, json_t **receipt)
{
    char key[KEY_SIZE];
    const char *earlier = json_string_value(
        json_object_get(journal->by_content, content_key(file->stamp, content, key)));
    const struct watched_file *still = earlier ? folder_find(folder, earlier) : NULL;
    bool touched = recorded_as(journal, file->name, 1, content),
         renamed = earlier && (!still || still->written_s != file->written_s);
    const char *name = touched ? file->name : renamed ? earlier : NULL;
    /* The earlier name may have had other content since. */
    *receipt = name && recorded_as(journal, name, 1, content) ? receipt_of(journal, name) : NULL;
    return touched || renamed;
}

/* [size, hash], without the zeros at its end. */
static json_t *filling_of(struct bytes file)
{
    char sum[HASH_SIZE];
    file.size = filled_size(file);
    return json_pack("[Is]", (json_int_t)file.size, hash_text(file, "", sum));
}

/* How many bytes the file has gained since that filling. Negative if it has not kept them all. */
static json_int_t growth(json_t *filling, struct bytes file)
{
    const char *before;
    char now[HASH_SIZE];
    json_int_t size, filled = (json_int_t)filled_size(file);
    bool kept = json_unpack(filling, "[Is]", &size, &before) == 0 && size >= 0 && size <= filled &&
                strcmp(before, hash_text((struct bytes){file.data, size}, "", now)) == 0;
    return kept ? filled - size : -1;
}

json_t *receipt_make(const char *id, struct bytes frame, struct appearance seen)
{
    struct bytes files[MOST_FRAMES];
    int count = stack_unbundle(frame, files);
    json_t *fillings = count ? json_array() : filling_of(frame);
    for (int i = 0; i < count; i++)
        json_array_append_new(fillings, filling_of(files[i]));
    return json_pack("{ss* so s[ii]}", "id", id, count ? "frames" : "filled", fillings, "table",
                     seen.columns, seen.rows);
}

const struct watched_file *journal_used_frame(const struct journal *journal,
                                              const struct watched_file *group, struct bytes bundle)
{
    struct bytes files[MOST_FRAMES];
    json_t *fillings = json_object_get(receipt_of(journal, group->name), "frames");
    bool used = false;
    for (int i = 0, count = stack_unbundle(bundle, files); i < count; i++) {
        json_t *own = filling_of(files[i]);
        for (size_t j = 0; j < json_array_size(fillings); j++)
            used |= json_equal(own, json_array_get(fillings, j));
        json_decref(own);
        if (used)
            return &group->frames[i];
    }
    return NULL;
}

const char *journal_outgrown(const struct journal *journal, const struct watched_file *file,
                             struct bytes frame)
{
    struct bytes files[MOST_FRAMES];
    json_t *receipt = receipt_of(journal, file->name),
           *fillings = json_object_get(receipt, "frames");
    bool grown = growth(json_object_get(receipt, "filled"), frame) > 0;
    int count = stack_unbundle(frame, files);
    for (int i = 0; i < count && (size_t)i < json_array_size(fillings); i++) {
        json_int_t gained = growth(json_array_get(fillings, i), files[i]);
        if (gained < 0)
            return NULL;
        grown |= gained > 0;
    }
    return grown ? json_string_value(json_object_get(receipt, "id")) : NULL;
}

static bool append(struct journal *journal, const char *name, const char *stamp,
                   const char *content, json_t *receipt, struct error *err)
{
    char *line = json_finish(json_pack("[sssO*]", name, stamp, content, receipt));
    bool ok = (line && remember(journal, name, stamp, content, receipt)) || error_no_memory(err);
    if (ok)
        fputs(line, journal->file);
    free(line);
    return ok && sync_file(journal->file, err);
}

bool journal_add(struct journal *journal, const struct watched_file *file, const char *content,
                 json_t *receipt, struct error *err)
{
    return append(journal, file->name, file->stamp, content, receipt, err);
}

bool journal_forget(struct journal *journal, const struct watched_file *file, struct error *err)
{
    return append(journal, file->name, "", "", NULL, err);
}
