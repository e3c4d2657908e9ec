#include "proto/options/warnings.h"

json_t *warnings_to_json(const struct warnings *warnings, warning_set accepted)
{
    json_t *list = json_array();
    for (int code = 0; code < WARNING_CODE_COUNT; code++) {
        if (!warning_raised(warnings, code))
            continue;
        const struct warning_info *info = &warning_codes[code];
        /* clang-format off */
        list = json_append(list, json_pack("{ss ss so ss so*}",
            "code", info->code,
            "kind", info->bears_on ? "doubt" : "note",
            "message", json_text(warnings->message[code]),
            "cure", info->cure,
            "accepted", info->bears_on && accepted & warning_bit(code) ? json_true() : NULL));
        /* clang-format on */
    }
    return list;
}

void warnings_add_json(struct warnings *warnings, json_t *list)
{
    size_t i;
    json_t *warning;
    json_array_foreach (list, i, warning) {
        const char *name = "", *message = "";
        json_unpack(warning, "{ss ss}", "code", &name, "message", &message);
        enum warning_code code = warning_named(name);
        if (code < WARNING_CODE_COUNT && *message)
            warning_add(warnings, code, "%s", message);
    }
}

json_t *warning_set_json(warning_set set)
{
    json_t *list = json_array();
    for (int code = 0; code < WARNING_CODE_COUNT; code++)
        if (set & warning_bit(code))
            list = json_append(list, json_string(warning_codes[code].code));
    return list;
}
