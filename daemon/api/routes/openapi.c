/* /openapi.json: the schemas of proto/openapi.json, with paths made from the route table. */
#include "daemon/api/routes/handlers.h"

#include "daemon/api/embedded.h"

#include <ctype.h>
#include <string.h>

static json_t *option_schema(const struct option_def *option)
{
    const struct option_type *type = option->type;
    if (type == &option_amount || type == &option_count || type == &option_target ||
        type == &option_rectangle)
        return json_pack("{s[ss]}", "type", type == &option_count ? "integer" : "number", "string");
    if (type == &option_integer || (type == &option_number && isfinite(option->max)))
        return json_pack("{ss sf sf}", "type", type == &option_integer ? "integer" : "number",
                         "minimum", option->min, "maximum", option->max);
    if (type != &option_keyword)
        return json_pack("{ss}", "type",
                         type == &option_number    ? "number"
                         : type == &option_boolean ? "boolean"
                                                   : "string");
    return json_pack("{ss so}", "type", "string", "enum", option_keywords_json(option));
}

static json_t *option_parameter(const struct option_def *option)
{
    char description[OPTION_DESCRIPTION_SIZE];
    return json_pack("{ss ss ss so}", "name", option->name, "in", "query", "description",
                     option_description(option, description), "schema", option_schema(option));
}

static json_t *shared(const char *kind, const char *name)
{
    return json_pack("{s s+++}", "$ref", "#/components/", kind, "/", name);
}

static bool has_etag(const struct route *route)
{
    return route->handle == get_latest || route->handle == get_resource ||
           route->handle == get_calibration_bundle;
}

static bool takes_preconditions(const struct route *route)
{
    return strcmp(route->method, "PUT") == 0 || route->handle == delete_resource;
}

static json_t *parameters_of(const struct route *route)
{
    json_t *list = json_pack("[o]", shared("parameters", "node"));
    for (const char *brace = route->path; (brace = strchr(brace, '{')); brace++) {
        char name[16];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(brace + 1, "}"), brace + 1);
        list = json_append(list, shared("parameters", name));
    }
    const char *header = route->options == &measure_option_table ? "Idempotency-Key"
                         : route->handle == get_events           ? "Last-Event-ID"
                                                                 : NULL;
    if (header)
        list = json_append(list, shared("parameters", header));
    if (has_etag(route) || takes_preconditions(route))
        list = json_append(list, shared("parameters", "If-None-Match"));
    if (takes_preconditions(route))
        list = json_append(list, shared("parameters", "If-Match"));
    for (size_t i = 0; route->options && i < route->options->count; i++)
        list = json_append(list, option_parameter(&route->options->rows[i]));
    return list;
}

/* Client generators skip a body that has no schema, so a file gets one too. */
static json_t *file_of(const char *media_type)
{
    bool is_text = strncmp(media_type, "text/", strlen("text/")) == 0;
    return json_pack("{s{ss ss*}}", "schema", "type", "string", "format",
                     is_text ? NULL : "binary");
}

static json_t *content_of(const char *returns)
{
    return strchr(returns, '/')
               ? json_pack("{so}", returns, file_of(returns))
               : json_pack("{s{so}}", JSON_TYPE, "schema", shared("schemas", returns));
}

static json_t *responses_of(const struct route *route)
{
    /* Generated clients decode a reply as the first type they know, so bytes come first. */
    bool needs_bytes =
        route->returns && (strcmp(route->returns, NPY_TYPE) == 0 || *route->returns == '*');
    json_t *content = needs_bytes ? json_merge(content_of(BYTES_TYPE), content_of(route->returns))
                      : route->returns ? content_of(route->returns)
                                       : NULL;
    json_t *accepted =
        route->options && options_find(route->options, "wait")
            ? json_pack("{ss s{s{s{ss}}} so}", "description",
                        "With wait=false: the work is safe on disk", "headers", "Location",
                        "schema", "type", "string", "content", content_of(route->returns))
            : NULL;
    if (route->options && options_find(route->options, "format") && route->returns &&
        (!strchr(route->returns, '/') || route->handle == get_report))
        json_object_set_new(content, "text/csv", file_of("text/csv"));
    for (int i = 0; (route->handle == get_map || route->handle == get_flat_map) && i < EXPORT_COUNT;
         i++)
        json_object_set_new(content, exporters[i].media_type, file_of(exporters[i].media_type));
    return json_pack("{s{ss so*} so* so* so}", route->returns ? "200" : "204", "description",
                     route->summary, "content", content, "202", accepted, "304",
                     has_etag(route) ? shared("responses", "NotModified") : NULL, "default",
                     shared("responses", "Problem"));
}

static json_t *operation_of(const struct route *route)
{
    json_t *body = route->body == BODY_NONE
                       ? NULL
                       : json_pack("{sb so}", "required", true, "content",
                                   content_of(route->takes ? route->takes : BYTES_TYPE));
    return json_pack("{ss ss so so* so so*}", "operationId", route->operation_id, "summary",
                     route->summary, "parameters", parameters_of(route), "requestBody", body,
                     "responses", responses_of(route), "security",
                     route->role == ROLE_NONE ? json_array() : NULL);
}

bool get_openapi(struct request *request, struct error *err)
{
    json_t *document = json_parse_own((const char *)embedded_find("openapi.json")->data),
           *paths = json_object_get(document, "paths");
    bool ok = json_object_set_new(json_object_get(document, "info"), "version",
                                  json_string(FLATD_VERSION)) == 0;
    for (const struct route *route = routes; ok && route < routes + route_count; route++) {
        char method[METHOD_SIZE] = "";
        for (size_t i = 0; route->method[i]; i++)
            method[i] = (char)tolower(route->method[i]);
        if (!json_object_get(paths, route->path))
            json_object_set_new(paths, route->path, json_object());
        ok = json_object_set_new(json_object_get(paths, route->path), method,
                                 operation_of(route)) == 0;
    }
    if (ok)
        respond_json(request, json_finish(json_incref(document)));
    json_decref(document);
    return ok || error_no_memory(err);
}
