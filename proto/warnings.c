#include "proto/warnings.h"

#include <string.h>

json_t *warnings_to_json(const struct warnings *warnings)
{
    json_t *list = json_array();
    for (int code = 0; code < WARNING_CODE_COUNT; code++)
        if (warnings->message[code][0])
            list = json_append(list, json_pack("{ss so}", "code", warning_codes[code].code,
                                               "message", json_text(warnings->message[code])));
    return list;
}

void warnings_add_json(struct warnings *warnings, json_t *list)
{
    size_t i;
    json_t *warning;
    json_array_foreach (list, i, warning) {
        const char *name = NULL, *message = NULL;
        json_unpack(warning, "{ss ss}", "code", &name, "message", &message);
        for (int code = 0; message && code < WARNING_CODE_COUNT; code++)
            if (strcmp(name, warning_codes[code].code) == 0)
                warning_add(warnings, code, "%s", message);
    }
}
