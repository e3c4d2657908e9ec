#include "proto/options/warnings.h"

#include <string.h>

enum { CODES_TEXT_SIZE = 32 * WARNING_CODE_COUNT };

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

static void unset_codes(void *field)
{
    *(warning_set *)field = 0;
}

static bool parse_codes(const struct option_def *option, const char *text, void *field)
{
    (void)option;
    char list[CODES_TEXT_SIZE], *rest;
    unset_codes(field);
    if (names_equal(text, "none"))
        return true;
    if (snprintf(list, sizeof list, "%s", text) >= CODES_TEXT_SIZE)
        return false;
    for (char *word = strtok_r(list, ", ", &rest); word; word = strtok_r(NULL, ", ", &rest)) {
        int code = 0;
        while (code < WARNING_CODE_COUNT && !names_equal(word, warning_codes[code].code))
            code++;
        if (code == WARNING_CODE_COUNT)
            return false;
        *(warning_set *)field |= warning_bit(code);
    }
    return true;
}

static json_t *codes_to_json(const struct option_def *option, const void *field)
{
    (void)option;
    char list[CODES_TEXT_SIZE];
    int used = 0;
    for (int code = 0; code < WARNING_CODE_COUNT; code++)
        if (*(const warning_set *)field & warning_bit(code))
            used += snprintf(list + used, sizeof list - used, "%s%s", used ? "," : "",
                             warning_codes[code].code);
    return used ? json_string(list) : json_null();
}

static void describe_codes(const struct option_def *option, FILE *out)
{
    (void)option;
    fputs("none, or a list of warnings' codes", out);
}

const struct option_type option_warning_set = {parse_codes, codes_to_json, describe_codes,
                                               unset_codes};
