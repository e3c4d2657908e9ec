/* The routes for one measurement. */
#include "daemon/api/exports.h"
#include "daemon/api/routes/handlers.h"
#include "daemon/base/cancellation.h"
#include "daemon/jobs/measure.h"
#include "daemon/store/archive.h"

#include <string.h>

bool post_measurement(struct request *request, struct error *err)
{
    return intake(request, NULL, err);
}

bool post_reanalysis(struct request *request, struct error *err)
{
    struct entry parent = {0}, first = {0};
    bool ok = archive_find_finished(request->service, request->name, &parent, err) &&
              (request->body = archive_frame(request->service, &parent, err));
    if (ok)
        ok = intake(request, &parent, err);
    else if (intake_find_first(request, &first, err) &&
             strcmp(first.provenance.parent, request->name) == 0)
        /* If the parent has gone too, its options live on in the first. */
        ok = intake_repeat(request, parent.body ? &parent : &first, &first, err);
    entry_clear(&parent);
    entry_clear(&first);
    return ok;
}

static bool respond_with(struct request *request, struct error *err,
                         bool (*find)(struct service *, const char *, struct entry *,
                                      struct error *))
{
    struct entry entry = {0};
    bool ok = find(request->service, request->name, &entry, err);
    if (ok)
        respond_json(request, archive_document(request->service, &entry));
    entry_clear(&entry);
    return ok;
}

bool get_measurement(struct request *request, struct error *err)
{
    return respond_with(request, err, archive_find);
}

bool post_keep(struct request *request, struct error *err)
{
    return respond_with(request, err, archive_keep);
}

bool delete_measurement(struct request *request, struct error *err)
{
    struct service *service = request->service;
    struct entry entry = {0};
    struct job_claim job = {0};
    cancellation_stop_job(service, JOB_MEASUREMENT, request->name, &job);
    pthread_mutex_lock(&service->store->retention_lock);
    bool ok = (archive_find_finished(service, request->name, &entry, err) ||
               err->code == ERR_NOT_FINISHED) &&
              entries_check_unneeded(service->store, entry.id, err) &&
              archive_remove(service, &entry, 1, false, err);
    pthread_mutex_unlock(&service->store->retention_lock);
    claims_release(&service->claims, &job.claim);
    entry_clear(&entry);
    if (ok)
        respond_empty(request, 204);
    return ok;
}

bool get_coefficients(struct request *request, struct error *err)
{
    struct entry entry = {0};
    json_t *body = NULL;
    bool ok = archive_find_finished(request->service, request->name, &entry, err) &&
              archive_check_done(&entry, err) &&
              respond_with_terms(request, json_object_get(body = json_parse_own(entry.body), "fit"),
                                 entry.id, err);
    json_decref(body);
    entry_clear(&entry);
    return ok;
}
