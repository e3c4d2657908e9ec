/* The routes that fetch or keep one measurement, or give its options or its coefficients. */
#include "daemon/api/exports.h"
#include "daemon/api/routes/handlers.h"

static bool respond_with(struct request *request, struct error *err,
                         bool (*find)(struct archive *, const char *, struct entry *,
                                      struct error *))
{
    struct entry entry = {0};
    bool ok = find(&request->service->archive, request->name, &entry, err);
    if (ok)
        respond_json(request, archive_document(&request->service->archive, &entry));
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

bool get_given_options(struct request *request, struct error *err)
{
    struct entry entry = {0};
    bool ok = archive_find(&request->service->archive, request->name, &entry, err) &&
              respond_object(request, json_parse_own(entry.request));
    entry_clear(&entry);
    return ok;
}

bool get_coefficients(struct request *request, struct error *err)
{
    struct entry entry = {0};
    json_t *body = NULL;
    bool ok = archive_find_finished(&request->service->archive, request->name, &entry, err) &&
              archive_check_done(&entry, err) &&
              respond_with_terms(request, json_object_get(body = json_parse_own(entry.body), "fit"),
                                 entry.id, err);
    json_decref(body);
    entry_clear(&entry);
    return ok;
}
