/* POST /v1/averages: the mean becomes the request's frame, and is measured like any other. */
#include "daemon/absolute/averaging.h"
#include "daemon/intake.h"
#include "daemon/routes/handlers.h"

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

bool post_average(struct request *request, struct error *err)
{
    struct bytes text = buffer_bytes(request->body);
    json_t *body = json_parse_object(text.data, text.size, "the request", err),
           *ids = json_incref(json_object_get(body, "ids"));
    json_object_del(body, "ids");
    struct average_options options;
    struct buffer *frame = body && sort_members(request, body, &options, err)
                               ? averaging_run(request->service, ids, options.reject_sigma, err)
                               : NULL;
    json_decref(ids);
    json_decref(body);
    if (!frame)
        return false;
    buffer_release(request->body);
    request->body = frame;
    return intake(request, NULL, err);
}
