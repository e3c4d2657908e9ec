#include "daemon/api/routes.h"

#include "daemon/api/arrivals.h"
#include "daemon/api/bodies.h"
#include "daemon/api/intake.h"
#include "daemon/api/routes/handlers.h"
#include "daemon/base/cancellation.h"
#include "daemon/maps/render.h"
#include "daemon/store/resources.h"
#include "proto/formats/basis.h"

#include "daemon/jobs/derivation.h"
#include <string.h>

/* Both are defined in daemon/jobs. */
extern const struct procedure procedure_measure, procedure_calibrate;

/* The first match wins. */
/* clang-format off */
const struct route routes[] = {
    {"POST", "/v1/measurements", "measure", post_job, EXECUTOR_WORKER, ROLE_WRITE,
     "Measures the frame in the body", "Measurement", &measure_option_table, BODY_FRAME, .procedure = &procedure_measure},
    {"GET", "/v1/measurements", "list_measurements", get_history, EXECUTOR_READER, ROLE_READ,
     "A page of the history", "Page", .options = &history_option_table},
    {"GET", "/v1/measurements/latest", "get_latest", get_latest, EXECUTOR_READER, ROLE_READ,
     "The newest result, with an ETag", "Measurement", .options = &source_option_table},
    {"GET", "/v1/measurements/{id}", "get_measurement", get_measurement, EXECUTOR_READER, ROLE_READ,
     "A measurement: queued, running, done or failed", .returns = "Measurement"},
    {"DELETE", "/v1/measurements/{id}", "delete_measurement", delete_job, EXECUTOR_WORKER, ROLE_WRITE,
     .summary = "Deletes a measurement and its frame, and stops it if it is a job", .procedure = &procedure_measure},
    {"GET", "/v1/measurements/{id}/map", "get_map", get_map, EXECUTOR_WORKER, ROLE_READ,
     "A map of a measurement whose frame is still held", NPY_TYPE, .options = &map_option_table},
    {"GET", "/v1/measurements/{id}/profile", "get_line", get_curve, EXECUTOR_WORKER, ROLE_READ,
     "Such a map's values along a line", "Curve", .options = &profile_option_table, .kind = CURVE_PROFILE},
    {"GET", "/v1/measurements/{id}/histogram", "get_histogram", get_curve, EXECUTOR_WORKER, ROLE_READ,
     "How such a map's values are distributed", "Curve", .options = &histogram_option_table, .kind = CURVE_HISTOGRAM},
    {"GET", "/v1/measurements/{id}/psd", "get_psd", get_curve, EXECUTOR_WORKER, ROLE_READ,
     "The radial power spectral density of its surface", "Curve", .options = &psd_option_table, .kind = CURVE_PSD},
    {"GET", "/v1/measurements/{id}/mtf", "get_mtf", get_curve, EXECUTOR_WORKER, ROLE_READ,
     "The modulation transfer function along x and y", "Curve", .options = &psd_option_table, .kind = CURVE_MTF},
    {"GET", "/v1/measurements/{id}/coefficients", "get_coefficients", get_coefficients, EXECUTOR_READER, ROLE_READ,
     "A measurement's terms, as CSV", "text/csv", .options = &terms_option_table},
    {"GET", "/v1/measurements/{id}/options", "get_given_options", get_given_options, EXECUTOR_READER, ROLE_READ,
     "The options that a measurement was given or inherited, without the defaults and the file's own values", .returns = "Options"},
    {"GET", "/v1/measurements/{id}/report", "get_report", get_report, EXECUTOR_READER, ROLE_READ,
     "A result as text for people, as flatctl prints it", "text/plain", .options = &report_option_table},
    {"POST", "/v1/measurements/{id}/reanalyze", "reanalyze", post_job, EXECUTOR_WORKER, ROLE_WRITE,
     "Measures a held frame again, with these options over the earlier ones", "Measurement", &measure_option_table,
     .procedure = &procedure_measure},
    {"POST", "/v1/measurements/{id}/match", "match", post_match, EXECUTOR_WORKER, ROLE_READ,
     "Finds the conventions under which a held frame gives another program's table", "Matches", .body = BODY_JSON, .takes = "MatchRequest"},
    {"POST", "/v1/measurements/{id}/keep", "keep", post_keep, EXECUTOR_WORKER, ROLE_WRITE,
     "Writes a frame that is still in memory to disk", .returns = "Measurement"},
    {"GET", "/v1/deletions", "list_deletions", list_deletions, EXECUTOR_READER, ROLE_READ,
     "Up to 200 of the results that were deleted on request, oldest first", "Deletions", .options = &deletions_option_table},
    {"POST", "/v1/examine", "examine", post_examine, EXECUTOR_WORKER, ROLE_WRITE,
     "Whether the file in the body looks finished; it measures and keeps nothing", "Examination", &measure_option_table,
     .body = BODY_BYTES},
    {"GET", "/v1/events", "get_events", get_events, EXECUTOR_NETWORK, ROLE_READ,
     "Server-Sent Events, one for each finished measurement; HTTP only", "text/event-stream",
     .options = &events_option_table},
    {"POST", "/v1/averages", "average", post_job, EXECUTOR_WORKER, ROLE_WRITE,
     "Measures the mean of measurements whose frames are held", "Measurement", &measure_option_table,
     BODY_JSON, .takes = "AverageRequest", .procedure = &procedure_average},
    {"POST", "/v1/combinations", "combine", post_job, EXECUTOR_WORKER, ROLE_WRITE,
     "Measures a weighted sum of measurements whose frames are held", "Measurement", &measure_option_table,
     BODY_JSON, .takes = "CombinationRequest", .procedure = &procedure_combine},
    {"POST", "/v1/homogeneity", "homogeneity", post_job, EXECUTOR_WORKER, ROLE_WRITE,
     "Measures a blank's index times its thickness, from four measurements", "Measurement", &measure_option_table,
     BODY_JSON, .takes = "HomogeneityRequest", .procedure = &procedure_homogeneity},
    {"POST", "/v1/stitches", "stitch", post_job, EXECUTOR_WORKER, ROLE_WRITE,
     "Measures a part that is larger than the aperture, from overlapping measurements", "Measurement", &measure_option_table,
     BODY_JSON, .takes = "StitchRequest", .procedure = &procedure_stitch},

    {"GET", "/v1/statistics", "get_statistics", get_statistics, EXECUTOR_WORKER, ROLE_READ,
     "The yield, and a figure's spread, capability and control chart", "Statistics", .options = &statistics_option_table},
    {"GET", "/v1/statistics/gauge", "get_gauge", get_gauge, EXECUTOR_WORKER, ROLE_READ,
     "A crossed gauge study over parts and operators", "Gauge", .options = &gauge_option_table},
    {"GET", "/v1/lots", "list_lots", list_lots, EXECUTOR_WORKER, ROLE_READ,
     "The lots, the one last measured first", "Lots", .options = &lots_option_table},

    {"GET", "/v1/calibration-plan", "get_calibration_plan", get_calibration_plan, EXECUTOR_WORKER, ROLE_READ,
     "The set-ups of a three-flat test, and their noise gains", "Plan", .options = &set_plan_option_table},
    {"POST", "/v1/calibrations", "calibrate", post_job, EXECUTOR_WORKER, ROLE_WRITE,
     "Solves flats from their measurements against each other, and stores them", "Calibration",
     &calibration_option_table, BODY_JSON, .takes = "CalibrationRequest", .procedure = &procedure_calibrate},
    {"GET", "/v1/calibrations", "list_calibrations", list_calibrations, EXECUTOR_READER, ROLE_READ,
     "The stored calibrations", .returns = "Calibrations"},
    {"GET", "/v1/calibrations/{name}", "get_calibration", get_calibration, EXECUTOR_READER, ROLE_READ,
     "A calibration: queued, running, done or failed", .returns = "Calibration"},
    {"DELETE", "/v1/calibrations/{name}", "delete_calibration", delete_job, EXECUTOR_WORKER, ROLE_WRITE,
     .summary = "Deletes a calibration that no stored result used", .procedure = &procedure_calibrate},
    {"GET", "/v1/calibrations/{name}/flats/{flat}/map", "get_flat_map", get_flat_map, EXECUTOR_WORKER, ROLE_READ,
     "A calibrated flat as seen facing it, without piston and tilt", NPY_TYPE, .options = &flat_map_option_table},
    {"GET", "/v1/calibrations/{name}/flats/{flat}/coefficients", "get_flat_coefficients", get_flat_coefficients, EXECUTOR_READER, ROLE_READ,
     "A calibrated flat's terms and their uncertainties, as CSV", "text/csv", .options = &terms_option_table},
    {"GET", "/v1/calibrations/{name}/frames/{number}", "get_calibration_frame", get_calibration_frame, EXECUTOR_WORKER, ROLE_READ,
     "One of a calibration's input frames, as it was uploaded", .returns = BYTES_TYPE},
    {"GET", "/v1/calibrations/{name}/bundle", "get_bundle", get_calibration_bundle, EXECUTOR_WORKER, ROLE_READ,
     "A whole calibration as one file", .returns = BYTES_TYPE},
    {"PUT", "/v1/calibrations/{name}/bundle", "put_bundle", put_calibration_bundle, EXECUTOR_WORKER, ROLE_WRITE,
     "Stores such a file from another node", "Resource", .body = BODY_BYTES},

    {"GET", "/v1/profiles", "list_profiles", list_resources, EXECUTOR_READER, ROLE_READ,
     "The stored profiles", .returns = "Profiles", .kind = RESOURCE_PROFILE},
    {"GET", "/v1/profiles/{name}", "get_profile", get_resource, EXECUTOR_READER, ROLE_READ,
     "A profile", .returns = "Options", .kind = RESOURCE_PROFILE},
    {"PUT", "/v1/profiles/{name}", "put_profile", put_profile, EXECUTOR_WORKER, ROLE_WRITE,
     "Stores a JSON object of options", "Resource", .body = BODY_JSON, .takes = "Options", .kind = RESOURCE_PROFILE},
    {"DELETE", "/v1/profiles/{name}", "delete_profile", delete_resource, EXECUTOR_WORKER, ROLE_WRITE,
     .summary = "Deletes a profile", .kind = RESOURCE_PROFILE},
    {"GET", "/v1/masks", "list_masks", list_resources, EXECUTOR_READER, ROLE_READ,
     "The stored masks", .returns = "Masks", .kind = RESOURCE_MASK},
    {"GET", "/v1/masks/{name}", "get_mask", get_resource, EXECUTOR_READER, ROLE_READ,
     "A mask's file", .returns = BYTES_TYPE, .kind = RESOURCE_MASK},
    {"PUT", "/v1/masks/{name}", "put_mask", put_mask, EXECUTOR_WORKER, ROLE_WRITE,
     "Stores a frame as a mask: zero or no data excludes", "Resource", &mask_option_table, .body = BODY_FRAME, .kind = RESOURCE_MASK},
    {"DELETE", "/v1/masks/{name}", "delete_mask", delete_resource, EXECUTOR_WORKER, ROLE_WRITE,
     .summary = "Deletes a mask", .kind = RESOURCE_MASK},
    {"GET", "/v1/bases", "list_bases", list_resources, EXECUTOR_READER, ROLE_READ,
     "The stored bases", .returns = "Bases", .kind = RESOURCE_BASIS},
    {"GET", "/v1/bases/{name}", "get_basis", get_resource, EXECUTOR_WORKER, ROLE_READ,
     "A basis's file", .returns = NPY_TYPE, .kind = RESOURCE_BASIS},
    {"PUT", "/v1/bases/{name}", "put_basis", put_basis, EXECUTOR_WORKER, ROLE_WRITE,
     "Stores a .npy array of (modes, rows, columns) as a basis", "Resource", .body = BODY_BYTES,
     .most_bytes = BASIS_MAX_BYTES, .kind = RESOURCE_BASIS},
    {"DELETE", "/v1/bases/{name}", "delete_basis", delete_resource, EXECUTOR_WORKER, ROLE_WRITE,
     .summary = "Deletes a basis", .kind = RESOURCE_BASIS},

    {"GET", "/v1/info", "get_info", get_info, EXECUTOR_NETWORK, ROLE_READ,
     "The back end, the limits and the load", .returns = "Info"},
    {"GET", "/metrics", "get_metrics", get_metrics, EXECUTOR_NETWORK, ROLE_READ,
     "Counters and gauges for Prometheus", .returns = "text/plain"},
    {"GET", "/healthz", "get_health", get_health, EXECUTOR_NETWORK, ROLE_NONE,
     "200 while the daemon is alive", .returns = "Probe"},
    {"GET", "/readyz", "get_readiness", get_readiness, EXECUTOR_NETWORK, ROLE_NONE,
     "200 when it can measure and store, else 503", .returns = "Probe"},
    {"GET", "/openapi.json", "get_openapi", get_openapi, EXECUTOR_READER, ROLE_NONE,
     "This interface, in OpenAPI 3.1", .returns = "Object"},
    {"GET", "/v1", "list_routes", get_index, EXECUTOR_NETWORK, ROLE_NONE,
     "This list, and whether a token is needed", .returns = "Object"},
    {"GET", "/", "get_dashboard", get_dashboard, EXECUTOR_NETWORK, ROLE_NONE,
     "The dashboard", .returns = "text/html"},
    {"GET", "/web/{name}", "get_dashboard_file", get_web_file, EXECUTOR_NETWORK, ROLE_NONE,
     "One of the dashboard's files", .returns = "*/*"},
};
/* clang-format on */

const size_t route_count = COUNT_OF(routes);

/* Copies the segments that stand for the pattern's one or two {placeholders}. */
static bool path_matches(const char *pattern, struct request *request)
{
    const char *path = request->path;
    char *name = request->name;
    while (*pattern) {
        if (*pattern != '{') {
            if (*pattern++ != *path++)
                return false;
            continue;
        }
        size_t length = strcspn(path, "/");
        if (length == 0)
            return false;
        *(char *)mempcpy(name, path, length) = '\0';
        name = request->item;
        path += length;
        pattern = strchr(pattern, '}') + 1;
    }
    return !*path;
}

static bool find_route(struct request *request, struct error *err)
{
    const char *method = names_equal(request->method, "HEAD") ? "GET" : request->method;
    char allowed[64] = "";
    for (const struct route *route = routes; route < routes + route_count; route++) {
        if (!path_matches(route->path, request))
            continue;
        if (names_equal(method, route->method)) {
            request->route = route;
            return true;
        }
        size_t used = strlen(allowed);
        if (!strstr(allowed, route->method))
            snprintf(allowed + used, sizeof allowed - used, "%s%s", used ? ", " : "",
                     names_equal(route->method, "GET") ? "GET, HEAD" : route->method);
    }
    if (!*allowed)
        return error_set(err, ERR_NOT_FOUND, "there is no route %.100s; GET /v1 lists them",
                         request->path);
    respond_header(request, "Allow", allowed);
    return error_set(err, ERR_METHOD_NOT_ALLOWED, "%.100s takes %s, not %s", request->path, allowed,
                     method);
}

/* A load balancer may route by `node`; a request that it sent astray must not be served. */
static bool check_node(struct request *request, struct error *err)
{
    const char *wanted = settings_get(&request->query, "node"),
               *node = request->service->config.node;
    if (wanted && strcmp(wanted, node) != 0)
        return error_set(err, ERR_WRONG_NODE, "this is node %s, not \"%.70s\"", node, wanted);
    settings_remove(&request->query, "node");
    return true;
}

static bool check_role(const struct request *request, struct error *err)
{
    struct access *access = request->service->access;
    enum role role =
        request->curve_key
            ? access_role_of_key(access, request->curve_key)
            : access_role_of_header(access, settings_get(&request->headers, "Authorization"));
    return access_check_role(role, request->route->role, request->curve_key, err);
}

/* The IETF's draft writes the header in quotes; most clients leave them off. */
static bool adopt_key_header(struct request *request, struct error *err)
{
    const char *header = settings_get(&request->headers, "Idempotency-Key"),
               *option = settings_get(&request->query, "key");
    if (!header)
        return true;
    int length = (int)strlen(header),
        quotes = length >= 2 && header[0] == '"' && header[length - 1] == '"';
    char key[LABEL_MAX + 2]; /* one too many, so that a long key is refused and not cut */
    snprintf(key, sizeof key, "%.*s", length - 2 * quotes, header + quotes);
    return option ? strcmp(option, key) == 0 ||
                        error_set(err, ERR_BAD_OPTION, "key and Idempotency-Key differ; give one")
                  : settings_add(&request->query, "key", key, err);
}

/* Whether a frame's options are all in the request, and none is to come from elsewhere. */
static bool options_are_complete(const struct request *request)
{
    return request->route->body == BODY_FRAME && !settings_get(&request->query, "profile") &&
           !body_is_wrapped(request);
}

static bool parse_options(struct request *request, struct error *err)
{
    static const struct option_table no_options;
    const struct option_table *table = request->route->options;
    return (table != &measure_option_table || adopt_key_header(request, err)) &&
           options_parse(table ? table : &no_options, &request->query, &request->options, err) &&
           (!options_are_complete(request) ||
            measure_options_parse(&request->query, &request->options.measure, err));
}

static const char *source_of(const struct request *request)
{
    return request->route->options == &measure_option_table
               ? request->options.measure.labels[LABEL_SOURCE]
               : SOURCE_SYSTEM;
}

static bool take_room(struct request *request, size_t bytes, struct error *err)
{
    while (!admission_take(&request->service->admission, source_of(request), bytes,
                           &request->ticket, err))
        if (!arrivals_displace_stalled())
            return false;
    return true;
}

bool routes_admit(struct request *request, struct error *err)
{
    struct service *service = request->service;
    if (!find_route(request, err) || !check_role(request, err) || !check_node(request, err) ||
        !parse_options(request, err) ||
        (request->route->body != BODY_NONE && !body_check_encoding(request, err)))
        return false;
    if (request->route->executor != EXECUTOR_WORKER)
        return true;
    /* Counted before the state is read, so that a drain cannot miss it. */
    request->counted = true;
    service->requests++;
    return (service->lifecycle.state != SERVICE_STOPPING || error_stopping(err)) &&
           take_room(request, 0, err);
}

bool routes_admit_body(struct request *request, size_t size, bool whole, struct error *err)
{
    struct service *service = request->service;
    /* Options sent as a body would otherwise be passed over in silence. */
    if (request->route->body == BODY_NONE)
        return size == 0 ||
               error_set(err, ERR_BAD_REQUEST,
                         "this route takes no body; over HTTP, options go in the query");
    if (request->route->body == BODY_JSON && size > JSON_MAX_BYTES)
        return error_set(err, ERR_TOO_LARGE, "the body is %zu bytes; the limit for JSON is %d",
                         size, JSON_MAX_BYTES);
    if (request->route->most_bytes && size > request->route->most_bytes)
        return error_set(err, ERR_TOO_LARGE, "the body is %zu bytes; the limit here is %zu MiB",
                         size, request->route->most_bytes / MIB);
    return (!whole || !options_are_complete(request) ||
            input_check_length(&request->options.measure.input, size, err)) &&
           pool_could_hold(service->pool, size, err) &&
           take_room(request, pool_cost(size) - request->ticket.bytes, err);
}

static bool unwrap(struct request *request, struct error *err)
{
    if (request->route->body == BODY_NONE || !body_is_wrapped(request))
        return true;
    if (!body_unwrap(request, err) || !check_node(request, err))
        return false;
    settings_remove(&request->headers, "Content-Encoding");
    settings_remove(&request->headers, "Content-Type");
    return parse_options(request, err);
}

static void handle(struct task *task)
{
    struct request *request = CONTAINER_OF(task, struct request, task);
    struct error err;
    struct cancellation cancellation;
    cancellation_begin(&cancellation, &request->service->lifecycle, request->socket);
    if (!intake_finish(request, &err) || !unwrap(request, &err) ||
        !request->route->handle(request, &err))
        respond_problem(request, &err);
    cancellation_end(&cancellation);
}

static void run(struct request *request, bool here)
{
    struct service *service = request->service;
    enum executor executor = request->route->executor;
    struct error err;
    request->receive_ms = monotonic_ms() - request->started_ms;
    request->task.run = handle;
    struct thread_pool *pool = executor == EXECUTOR_WORKER ? service->workers : service->readers;
    if (executor == EXECUTOR_NETWORK)
        handle(&request->task);
    else if (here ? !thread_pool_run_here(pool, &request->task, &err)
                  : !thread_pool_submit(pool, &request->task, &err))
        respond_problem(request, &err);
}

void routes_run(struct request *request)
{
    run(request, false);
}

/* A job that may go on after its answer would hold that answer up, so it goes to a worker. */
void routes_run_here(struct request *request)
{
    run(request, request->route->procedure && options_are_complete(request) &&
                     request->options.measure.wait);
}
