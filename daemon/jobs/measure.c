#include "daemon/jobs/measure.h"

#include "daemon/base/ids.h"
#include "daemon/jobs/job.h"
#include "daemon/maps/corrections.h"
#include "daemon/store/archive.h"
#include "daemon/store/frames.h"
#include "daemon/store/resources.h"
#include "optics/base/cancel.h"
#include "proto/measurement/layers.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { POLL_US = 10000 };

/*
 * How a measurement is delivered and where its options came from, as opposed to what it measures.
 */
static const char *const not_inherited[] = {"key", "wait", "keep", "draft", "profile"};

static bool inherit(const struct entry *entry, struct settings *settings, struct error *err)
{
    bool ok = entry_settings(entry, settings, err);
    for (size_t i = 0; i < COUNT_OF(not_inherited); i++)
        settings_remove(settings, not_inherited[i]);
    return ok;
}

/* Leaves the checksum empty when there is no name. */
static bool look_up(struct service *service, enum resource_kind kind, const char *name,
                    char *checksum, struct error *err)
{
    struct resource resource = {kind, name, ""};
    if (name && *name && !resources_find(service->store, &resource, err))
        return error_set(err, err->code == ERR_NOT_FOUND ? ERR_BAD_OPTION : err->code, "%s",
                         err->message);
    memcpy(checksum, resource.checksum, CHECKSUM_SIZE);
    return true;
}

/* The name may as well be a slip for a built-in one. */
static bool look_up_basis(struct service *service, const char *name, char *checksum,
                          struct error *err)
{
    if (basis_is_built_in(name) || look_up(service, RESOURCE_BASIS, name, checksum, err))
        return true;
    char values[MESSAGE_SIZE];
    option_describe_values(options_find(&measure_option_table, "basis"), values);
    return err->code == ERR_BAD_OPTION &&
           error_set(err, err->code, "%s; basis takes %s, which GET /v1/bases lists", err->message,
                     values);
}

static bool read_profile(struct service *service, const char *checksum, struct settings *profile,
                         struct error *err)
{
    struct buffer *text = resources_read(service->store, checksum, service->pool, 0, err);
    bool ok = text && settings_add_text(profile, text->data, text->size, "the profile", err);
    buffer_release(text);
    return ok;
}

/* A stored difference is drawn from both frames, so the other must be out of the budget's reach. */
static bool pin_subtracted(struct service *service, const struct measure_options *options,
                           struct error *err)
{
    if (!*options->subtract || options->keep == KEEP_NONE)
        return true;
    struct entry subtracted = {0};
    bool ok = archive_find(service, options->subtract, &subtracted, err) &&
              ((subtracted.frame_kept && subtracted.auto_bytes == 0) ||
               archive_keep(service, options->subtract, &subtracted, err));
    entry_clear(&subtracted);
    return ok;
}

/* The parent's options, under the profile's, under the request's. */
static bool describe(const struct request *request, const struct entry *parent, struct entry *entry,
                     struct measure_options *options, struct error *err)
{
    struct service *service = request->service;
    struct provenance *provenance = &entry->provenance;
    struct settings settings = {0}, profile = {0};
    provenance->received_ms = request->received_ms;
    snprintf(provenance->parent, ID_SIZE, "%s", parent ? parent->id : "");
    bool ok =
        id_make(service->config.node, entry->id, err) &&
        (!parent || inherit(parent, &settings, err)) &&
        look_up(service, RESOURCE_PROFILE, settings_get(&request->query, "profile"),
                provenance->profile, err) &&
        (!*provenance->profile || read_profile(service, provenance->profile, &profile, err)) &&
        layers_add_profile(&settings, &profile, err) &&
        layers_add_request(&settings, &request->query, err);
    /* Amounts of other modes could not be compared with the parent's. */
    if (parent && !settings_get(&profile, "basis") && !settings_get(&request->query, "basis"))
        memcpy(provenance->basis, parent->provenance.basis, CHECKSUM_SIZE);
    ok = ok && measure_options_parse(&settings, options, err) &&
         look_up(service, RESOURCE_MASK, options->mask, provenance->mask, err) &&
         (*provenance->basis || look_up_basis(service, options->basis, provenance->basis, err)) &&
         corrections_look_up(service, options, provenance, err) &&
         ((entry->request = json_finish(settings_to_json(&settings))) || error_no_memory(err));
    settings_clear(&settings);
    settings_clear(&profile);
    if (ok) {
        memcpy(entry->source, options->source, sizeof entry->source);
        memcpy(entry->part, options->part, sizeof entry->part);
        entry->draft = options->draft;
        memcpy(entry->key, options->key, sizeof entry->key);
    }
    return ok;
}

/* NULL when memory runs out. */
static json_t *what_it_measures(const struct entry *entry)
{
    struct measure_options options;
    struct error ignored;
    if (!entry_options_as_given(entry, &options, &ignored))
        return NULL;
    struct input_options *input = &options.input; /* either reads one frame alike */
    input->unit = input->unit == OPTION_UNSET ? input->default_unit : input->unit;
    input->default_unit = OPTION_UNSET;
    json_t *object = options_to_json(&measure_option_table, &options);
    for (size_t i = 0; i < COUNT_OF(not_inherited); i++)
        json_object_del(object, not_inherited[i]);
    return object;
}

/* The first one's numbers would be a wrong answer to any other question. */
static bool check_same(const struct entry *first, const struct entry *again, struct error *err)
{
    json_t *before = what_it_measures(first), *now = what_it_measures(again);
    bool same_frame = strcmp(first->checksum, again->checksum) == 0;
    bool ok =
        !before || !now
            ? error_no_memory(err)
            : (same_frame && json_equal(before, now)) ||
                  error_set(
                      err, ERR_KEY_REUSED,
                      "the key \"%.80s\" was used for %s, with %s; give each measurement a new key",
                      first->key, first->id, same_frame ? "other options" : "another frame");
    json_decref(before);
    json_decref(now);
    return ok;
}

/*
 * Nor may it be taken to promise more than is on disk. keep=auto left the choice open, so a retry
 * may still make it: *pin then says that the frame has yet to be kept.
 */
static bool check_kept(const struct entry *first, enum keep wanted, bool *pin, struct error *err)
{
    struct measure_options options;
    if (!entry_options_as_given(first, &options, err))
        return false;
    *pin = (wanted == KEEP_FRAME && options.keep == KEEP_AUTO) ||
           (wanted == KEEP_AUTO && first->body && first->seq == 0);
    bool is_job = !first->body, has_frame = is_job ? options.keep == KEEP_FRAME : first->frame_kept;
    return *pin || wanted == KEEP_NONE ||
           (wanted == KEEP_FRAME ? has_frame : is_job || first->seq > 0) ||
           error_set(err, ERR_KEY_REUSED,
                     "the key \"%.80s\" was used for %s, of which less is kept; POST to its /keep, "
                     "or use a new key",
                     first->key, first->id);
}

static void respond_with(struct request *request, const struct entry *entry, bool waited)
{
    char location[ID_SIZE + 32];
    snprintf(location, sizeof location, "/v1/measurements/%s", entry->id);
    if (!waited)
        respond_header(request, "Location", location);
    respond_text(request, waited ? 200 : 202, JSON_TYPE, archive_document(request->service, entry));
}

static bool await_finish(struct service *service, struct entry *entry, struct error *err)
{
    char id[ID_SIZE];
    memcpy(id, entry->id, ID_SIZE);
    while (!entry->body) {
        if (service->state == SERVICE_STOPPING)
            return error_stopping(err);
        usleep(POLL_US);
        if (!cancel_check(err) || !archive_find(service, id, entry, err))
            return false;
    }
    return true;
}

static bool repeat(struct request *request, struct entry *first, bool wait, bool pin,
                   struct error *err)
{
    char id[ID_SIZE];
    memcpy(id, first->id, ID_SIZE);
    if ((wait || pin) && !await_finish(request->service, first, err))
        return false;
    if ((pin && !archive_keep_copy(request->service, id, request->body, first, err)) ||
        (wait && !archive_check_done(first, err)))
        return false;
    respond_with(request, first, wait);
    return true;
}

/* The job keeps the request's place in the queue until it is done. */
static void acknowledge_and_finish(struct request *request, struct job *job)
{
    struct ticket ticket = request_take_ticket(request);
    respond_with(request, &job->entry, false);
    job_finish(job);
    admission_return(&job->service->admission, &ticket);
}

static bool run(struct request *request, const struct entry *parent, struct job *job,
                struct error *err)
{
    struct service *service = job->service;
    struct entry *entry = &job->entry, first = {0};
    const struct measure_options *options = &job->measurement.result.options;
    bool wait = options->wait, pin = false;
    if (*entry->key || options->keep != KEEP_NONE) {
        if (parent && *parent->checksum) /* it is the same frame, and hashing outlasts a fit */
            memcpy(entry->checksum, parent->checksum, CHECKSUM_SIZE);
        else
            frame_checksum(buffer_bytes(job->measurement.upload), entry->checksum);
    }

    struct claim claim = {0};
    if (*entry->key)
        claims_take(&service->claims, &claim, entry->key);
    bool ok =
        (!*entry->key || archive_find_key(service, entry->key, &first, err)) &&
        (*first.id ? check_same(&first, entry, err) && check_kept(&first, options->keep, &pin, err)
         : wait    ? job_measure(job, err)
                   : job_store(job, err));
    claims_release(&service->claims, &claim);

    if (wait || *first.id) /* so that the memory is back before the client sends more */
        job_close(job);
    if (ok && *first.id)
        ok = repeat(request, &first, wait, pin, err);
    else if (ok && wait)
        respond_with(request, entry, true);
    else if (ok)
        acknowledge_and_finish(request, job);
    entry_clear(&first);
    return ok;
}

bool intake(struct request *request, const struct entry *parent, struct error *err)
{
    struct job *job = job_new(request->service, err);
    if (!job)
        return false;
    job->receive_ms = request->receive_ms;
    struct measure_options options;
    bool ok = describe(request, parent, &job->entry, &options, err) &&
              job_open(job, request->body, options, err) &&
              pin_subtracted(job->service, &options, err) && run(request, parent, job, err);
    job_free(job);
    return ok;
}

bool intake_find_first(struct request *request, struct entry *first, const struct error *cause)
{
    const char *key = settings_get(&request->query, "key");
    struct error ignored;
    return key && *key && (cause->code == ERR_FRAME_GONE || cause->code == ERR_NOT_FOUND) &&
           archive_find_key(request->service, key, first, &ignored) && *first->id &&
           await_finish(request->service, first, &ignored);
}

bool intake_repeat(struct request *request, const struct entry *parent, struct entry *first,
                   struct error *err)
{
    struct entry again = {0};
    struct measure_options options;
    bool pin = false;
    memcpy(again.checksum, first->checksum, CHECKSUM_SIZE);
    bool ok = describe(request, parent, &again, &options, err) && check_same(first, &again, err) &&
              check_kept(first, options.keep, &pin, err) &&
              repeat(request, first, options.wait, pin, err);
    entry_clear(&again);
    return ok;
}
