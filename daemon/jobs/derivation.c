#include "daemon/jobs/derivation.h"

#include <stdlib.h>
#include <string.h>

static const struct procedure *const procedures[] = {&procedure_average, &procedure_combine,
                                                     &procedure_homogeneity, &procedure_stitch};

bool derivation_read(struct derivation_request *request, const struct procedure *procedure,
                     const struct submission *submission, struct error *err)
{
    struct bytes text = buffer_bytes(submission->body);
    struct settings *given = submission->options;
    json_t *body = json_parse_object(text.data, text.size, "the request", err);
    bool ok = body != NULL;
    request->procedure = procedure;
    for (const char *const *name = procedure->inputs;
         ok && name < procedure->inputs + COUNT_OF(procedure->inputs) && *name; name++) {
        json_t *list = json_object_get(body, *name);
        ok = !list || !request->inputs ||
             error_set(err, ERR_BAD_REQUEST, "give %s or %s, and not both", procedure->inputs[0],
                       *name);
        request->inputs = request->inputs ? request->inputs : json_incref(list);
        json_object_del(body, *name);
    }
    ok = ok && settings_add_json(given, body, err);
    json_decref(body);
    for (size_t i = 0; ok && i < procedure->options.count; i++) {
        const char *name = procedure->options.rows[i].name, *value = settings_get(given, name);
        ok = !value || settings_add(&request->options, name, value, err);
        settings_remove(given, name);
    }
    return ok;
}

/* One step for each map, and one for what is then made of them. */
bool derivation_check(struct derivation_request *request, struct error *err)
{
    bool ok = request->procedure->check(request, err);
    request->progress.steps = request->ids ? (int)json_array_size(request->ids) + 1 : 0;
    return ok;
}

struct buffer *derivation_file(const struct derivation_request *request, struct error *err)
{
    char *text = json_finish(json_pack("{sO* so}", "inputs", request->inputs, "options",
                                       settings_to_json(&request->options)));
    struct buffer *file = text || error_no_memory(err)
                              ? pool_take(derivation_loader(request)->pool, strlen(text), err)
                              : NULL;
    if (file)
        memcpy(file->data, text, file->size);
    free(text);
    return file;
}

struct buffer *derivation_resume(struct derivation_request *request, const char *kind,
                                 struct bytes file, struct error *err)
{
    json_t *stored = json_parse_within(file.data, file.size, file.size, "the stored request", err);
    derivation_clear(request);
    request->inputs = json_incref(json_object_get(stored, "inputs"));
    for (size_t i = 0; i < COUNT_OF(procedures); i++)
        request->procedure =
            strcmp(procedures[i]->kind, kind) == 0 ? procedures[i] : request->procedure;
    bool ok = stored &&
              (request->procedure ||
               error_set(err, ERR_JOB_FAILED, "this flatd cannot make a %s", kind)) &&
              settings_add_json(&request->options, json_object_get(stored, "options"), err) &&
              derivation_check(request, err);
    json_decref(stored);
    if (ok)
        progress_list(&request->progress, request->job->name);
    return ok ? request->procedure->derive(request, err) : NULL;
}

struct storing {
    const struct derivation_request *request;
    struct entry *job;
};

static bool add_job(sqlite3 *db, void *context, struct error *err)
{
    const struct storing *storing = context;
    json_t *ids = storing->request->ids;
    bool ok = entries_add_job(db, storing->job, err);
    for (int i = 0; ok && i < (int)json_array_size(ids); i++)
        ok = entries_need_map(db, storing->job->id, i + 1,
                              json_string_value(json_array_get(ids, i)), err);
    return ok;
}

/* With `writes`, puts a frame on disk that is only in memory. */
static bool find_on_disk(struct archive *archive, json_t *ids, bool writes, struct error *err)
{
    struct entry entry = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(ids); i++) {
        const char *id = json_string_value(json_array_get(ids, i));
        ok = archive_find_finished(archive, id, &entry, err) &&
             (entry.frame_kept ||
              (writes ? archive_keep(archive, id, &entry, err)
                      : error_set(err, ERR_FRAME_GONE, "the frame of %s has just gone", id)));
        entry_clear(&entry);
    }
    return ok;
}

bool derivation_store(struct derivation_request *request, struct entry *job, struct error *err)
{
    struct archive *archive = derivation_loader(request)->archive;
    if (!find_on_disk(archive, request->ids, true, err))
        return false;
    pthread_mutex_lock(&archive->store->retention_lock);
    bool ok = find_on_disk(archive, request->ids, false, err) &&
              store_write(archive->store,
                          (struct change){add_job, NULL, &(struct storing){request, job}}, err);
    pthread_mutex_unlock(&archive->store->retention_lock);
    if (ok)
        progress_list(&request->progress, request->job->name);
    return ok;
}

bool derivation_gave(struct derivation_request *request, const struct entry *result)
{
    json_t *body = *result->provenance.parent ? NULL : json_parse_own(result->body),
           *summary = json_object_get(body, request->procedure->kind);
    bool same = summary && request->procedure->derived(summary, request);
    json_decref(body);
    return same;
}

void derivation_clear(struct derivation_request *request)
{
    progress_unlist(&request->progress);
    json_decref(request->inputs);
    json_decref(request->ids);
    settings_clear(&request->options);
    *request = (struct derivation_request){.job = request->job};
}

bool derivation_add_map(struct derivation_request *request, const char *id, struct input_map *input,
                        struct warnings *inherited, struct error *err)
{
    struct entry entry = {0};
    bool ok = input_map_find(derivation_loader(request), id, &entry, err) &&
              input_map_describe(&entry, input, inherited, err) &&
              ((request->ids =
                    json_append(request->ids ? request->ids : json_array(), json_string(id))) ||
               error_no_memory(err));
    entry_clear(&entry);
    return ok;
}

/* A crash in the work of a stored job counts against that job. */
static struct lane_task as_the_jobs(const struct job *job, struct lane_task task, size_t beside)
{
    task.arena.beside += beside;
    task.arena.enough += beside;
    if ((task.watched = job->stored))
        task.request = (struct lane_request){job->source, job->id, job->crashes > 0};
    return task;
}

bool derivation_fit_map(struct derivation_request *request, const char *id, size_t beside,
                        map_reader *read, void *context, struct error *err)
{
    struct measurement *measurement = measurement_load(derivation_loader(request), id, err);
    if (!measurement)
        return false;
    struct lane_task task = as_the_jobs(request->job, measurement_task(measurement), beside);
    struct analysis analysis;
    while (lane_task_next(&task, err))
        task.ok =
            measurement_fit(measurement, &task, &analysis, err) && read(context, &analysis, err);
    measurement_free(measurement);
    request->progress.step += request->progress.step + 1 < request->progress.steps;
    return task.ok;
}

struct lane_task derivation_task(const struct derivation_request *request, size_t beside)
{
    return as_the_jobs(request->job, system_task(derivation_loader(request)->compute), beside);
}

static bool contains(json_t *whole, json_t *part)
{
    const char *name;
    json_t *member;
    if (json_is_null(part))
        return !whole || json_is_null(whole);
    if (json_is_array(part) ? json_array_size(whole) != json_array_size(part)
                            : !json_is_object(part))
        return json_is_number(part) && json_is_number(whole)
                   ? json_number_value(whole) == json_number_value(part)
                   : json_equal(whole, part);
    bool all = true;
    for (size_t i = 0; i < json_array_size(part); i++)
        all = all && contains(json_array_get(whole, i), json_array_get(part, i));
    json_object_foreach (part, name, member)
        all = all && contains(json_object_get(whole, name), member);
    return all;
}

bool json_contains(json_t *whole, json_t *part)
{
    bool all = contains(whole, part);
    json_decref(part);
    return all;
}
