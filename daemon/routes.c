#include "daemon/routes.h"

#include "daemon/handlers.h"

#include <string.h>

static const struct option_def latest_rows[] = {
    {"source", &option_text, 0, NULL, "Only this instrument's measurements", .max = LABEL_MAX},
};
static const struct option_table latest_option_table = OPTION_TABLE(latest_rows);

/* The first match wins. */
/* clang-format off */
const struct route routes[] = {
    {"POST", "/v1/measurements", post_measurement, "Measures the frame in the body",
     &measure_option_table, .takes_body = true, .needs_lane = true},
    {"GET", "/v1/measurements/latest", get_latest, "The newest result", .options = &latest_option_table},
    {"GET", "/v1/measurements/{id}", get_measurement, .summary = "A result"},
    {"GET", "/v1/measurements/{id}/map", get_map, "A height map of a measurement whose frame is still held",
     &map_option_table, .needs_lane = true},
    {"GET", "/v1/info", get_info, .summary = "The back end, the limits and the load"},
    {"GET", "/healthz", get_health, .summary = "200 while the daemon is alive"},
    {"GET", "/readyz", get_readiness, .summary = "200 once it is warm, and 503 before that and while it stops"},
    {"GET", "/", get_index, .summary = "This list"},
};
/* clang-format on */

const size_t route_count = COUNT_OF(routes);

/* Copies the segment that stands for the pattern's {placeholder} to `name`. */
static bool path_matches(const char *pattern, const char *path, char name[PATH_SIZE])
{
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
        if (!path_matches(route->path, request->path, request->name))
            continue;
        if (names_equal(method, route->method)) {
            request->route = route;
            return true;
        }
        size_t used = strlen(allowed);
        if (!strstr(allowed, route->method))
            snprintf(allowed + used, sizeof allowed - used, "%s%s", used ? ", " : "",
                     route->method);
    }
    if (!*allowed)
        return error_set(err, ERR_NOT_FOUND, "there is no route %.100s; GET / lists them",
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

static bool parse_options(struct request *request, struct error *err)
{
    static const struct option_table no_options;
    const struct option_table *table = request->route->options;
    if (table == &measure_option_table)
        return measure_options_parse(&request->query, &request->options.measure, err);
    return options_parse(table ? table : &no_options, &request->query, &request->options, err);
}

bool routes_admit(struct request *request, struct error *err)
{
    if (!find_route(request, err) || !check_node(request, err) || !parse_options(request, err))
        return false;
    if (!request->route->needs_lane)
        return true;
    /* Counted before the state is read, so that a drain cannot miss it. */
    request->counted = true;
    request->service->requests++;
    return request->service->state != SERVICE_STOPPING || error_stopping(err);
}

void routes_run(struct request *request)
{
    struct error err;
    if (!request->route->handle(request, &err))
        respond_problem(request, &err);
}
