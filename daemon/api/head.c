#include "daemon/api/head.h"

#include <string.h>

static bool read_headers(struct request *request, json_t *headers, struct error *err)
{
    const char *name;
    json_t *value;
    json_object_foreach (headers, name, value)
        if (json_is_string(value)
                ? !request_add_header(request, name, json_string_value(value), err)
                : !error_set(err, ERR_BAD_REQUEST, "the header %.60s must be a string", name))
            return false;
    return true;
}

bool head_read(struct request *request, json_t *head, struct error *err)
{
    const char *method = "POST", *path = "/v1/measurements", *key;
    json_t *value, *options = NULL;
    json_object_foreach (head, key, value) {
        bool text = strcmp(key, "method") == 0 || strcmp(key, "path") == 0;
        bool object = strcmp(key, "options") == 0 || strcmp(key, "headers") == 0;
        if (!text && !object && strcmp(key, "tag") != 0)
            return error_set(
                err, ERR_BAD_REQUEST,
                "the JSON part takes method, path, options, headers and tag, not \"%.60s\"; "
                "options go inside \"options\"",
                key);
        if (json_is_null(value))
            continue;
        if ((text && !json_is_string(value)) || (object && !json_is_object(value)))
            return error_set(err, ERR_BAD_REQUEST, "%s must be %s", key,
                             text ? "a string" : "an object");
        if (text)
            *(strcmp(key, "method") == 0 ? &method : &path) = json_string_value(value);
        if (strcmp(key, "options") == 0)
            options = value;
    }
    if (strchr(path, '?'))
        return error_set(err, ERR_BAD_REQUEST,
                         "the path holds a query; options go inside \"options\"");
    return request_set_target(request, method, path, err) &&
           settings_add_json(&request->query, options, err) &&
           read_headers(request, json_object_get(head, "headers"), err);
}

char *head_of_reply(const struct response *response, json_t *tag)
{
    json_t *headers = settings_to_json(&response->headers);
    if (response_retry_after(response))
        json_object_set_new(headers, "Retry-After", json_string(response_retry_after(response)));
    return json_finish(json_pack("{si ss so* sO*}", "status", response->status, "content_type",
                                 response->content_type, "headers", headers, "tag", tag));
}
