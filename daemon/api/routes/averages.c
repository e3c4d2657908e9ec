/* POST /v1/averages: the mean becomes the request's frame, and is measured like any other. */
#include "daemon/api/routes/handlers.h"
#include "daemon/jobs/average.h"
#include "daemon/jobs/measure.h"

struct average_options {
    double reject_sigma;
};

static const struct option_def rows[] = {
    {"reject_sigma", &option_number, 0, .min = 2, .max = 1000}};

/* Whatever else the body holds is a measurement option. */
static bool sort_members(struct request *request, json_t *body, struct average_options *options,
                         struct error *err)
{
    struct settings *query = &request->query;
    struct measure_options checked;
    options->reject_sigma = NAN;
    if (!settings_add_json(query, body, err))
        return false;
    const char *sigma = settings_get(query, rows->name);
    if (sigma && !option_set(rows, sigma, options, err))
        return false;
    settings_remove(query, rows->name);
    return options_parse(&measure_option_table, query, &checked, err);
}

static bool has_member(json_t *list, json_t *wanted)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(json_array_get(list, i), wanted))
            return true;
    return false;
}

static bool is_average_of(const struct entry *entry, json_t *ids, double reject_sigma)
{
    json_t *body = json_parse_own(entry->body), *used, *rejected, *sigma;
    bool same =
        !*entry->provenance.parent &&
        json_unpack(body, "{s{so so so}}", "average", "ids", &used, "rejected_ids", &rejected,
                    "reject_sigma", &sigma) == 0 &&
        json_array_size(ids) == json_array_size(used) + json_array_size(rejected) &&
        (json_is_null(sigma) ? isnan(reject_sigma) : json_number_value(sigma) == reject_sigma);
    for (size_t i = 0; same && i < json_array_size(used); i++)
        same = has_member(ids, json_array_get(used, i));
    for (size_t i = 0; same && i < json_array_size(rejected); i++)
        same = has_member(ids, json_array_get(rejected, i));
    json_decref(body);
    return same;
}

static bool average(struct request *request, json_t *ids, double reject_sigma, struct error *err)
{
    struct entry first = {0};
    buffer_release(request->body);
    request->body = averaging_run(request->service, ids, reject_sigma, err);
    bool ok = request->body ? intake(request, NULL, err)
                            : intake_find_first(request, &first, err) &&
                                  is_average_of(&first, ids, reject_sigma) &&
                                  intake_repeat(request, NULL, &first, err);
    entry_clear(&first);
    return ok;
}

bool post_average(struct request *request, struct error *err)
{
    struct bytes text = buffer_bytes(request->body);
    json_t *body = json_parse_object(text.data, text.size, "the request", err),
           *ids = json_incref(json_object_get(body, "ids"));
    json_object_del(body, "ids");
    struct average_options options;
    bool ok = body && sort_members(request, body, &options, err) &&
              average(request, ids, options.reject_sigma, err);
    json_decref(ids);
    json_decref(body);
    return ok;
}
