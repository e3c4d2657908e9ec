/* Fields of a reply, for programs that have no JSON library of their own. */
#include "client/lib/flatd.h"
#include "proto/base/json.h"

#include <stdlib.h>
#include <string.h>

static json_t *field(struct flatd_reply *reply, const char *path)
{
    if (!reply->parsed && reply->body)
        reply->parsed = json_loadb(reply->body, reply->size, 0, NULL);
    json_t *value = reply->parsed;
    for (size_t length; value && *path; path += length + (path[length] == '.')) {
        length = strcspn(path, ".");
        bool is_index = json_is_array(value) && length > 0 && strspn(path, "0123456789") == length;
        value = is_index ? json_array_get(value, strtoul(path, NULL, 10))
                         : json_object_getn(value, path, length);
    }
    return value;
}

double flatd_number(struct flatd_reply *reply, const char *path)
{
    return json_number_or_nan(field(reply, path));
}

const char *flatd_text(struct flatd_reply *reply, const char *path)
{
    return json_string_value(field(reply, path));
}

size_t flatd_count(struct flatd_reply *reply, const char *path)
{
    return json_array_size(field(reply, path));
}

bool flatd_passed(struct flatd_reply *reply)
{
    return json_is_true(field(reply, "verdict.pass"));
}

/* A result that was stored before there were three outcomes has only `pass`. */
enum flatd_verdict flatd_verdict_of(struct flatd_reply *reply)
{
    const char *outcome = flatd_text(reply, "verdict.outcome");
    return !json_is_object(field(reply, "verdict"))       ? FLATD_VERDICT_NONE
           : flatd_passed(reply)                          ? FLATD_VERDICT_PASS
           : outcome && strcmp(outcome, "undecided") == 0 ? FLATD_VERDICT_UNDECIDED
                                                          : FLATD_VERDICT_FAIL;
}

void flatd_reply_clear(struct flatd_reply *reply)
{
    json_decref(reply->parsed);
    free(reply->body);
    *reply = (struct flatd_reply){0};
}
