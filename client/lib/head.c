#include "client/lib/head.h"

#include "proto/options/settings.h"

char *head_write(const struct outbound *message, const char *token, const char *size_key,
                 struct error *err)
{
    struct settings options = {0};
    bool ok = true;
    for (const char *const *option = message->options; ok && *option; option += 2)
        ok = settings_add(&options, option[0], option[1], err);
    json_t *headers = *token ? json_pack("{s s+}", "Authorization", "Bearer ", token) : NULL;
    json_t *fields =
        json_pack("{ss? ss? so so*}", "method", message->method, "path", message->path, "options",
                  ok ? settings_to_json(&options) : NULL, "headers", headers);
    if (size_key)
        fields = json_merge(fields, json_pack("{sI}", size_key, (json_int_t)message->size));
    char *head = json_finish(fields);
    if (ok && !head)
        error_format(err, ERR_BAD_OPTION, "an option is not UTF-8, or memory ran out");
    settings_clear(&options);
    return head;
}

bool head_read_status(const void *head, size_t size, int *status, struct error *err)
{
    json_t *fields = json_parse_utf8(head, size, JSON_MAX_BYTES, "the reply", err);
    if (!fields)
        return false;
    *status = (int)json_integer_value(json_object_get(fields, "status"));
    json_decref(fields);
    return true;
}
