#include "proto/options/warnings.h"

#include "optics/base/common.h"

#include <string.h>

/* In the order of the bits of enum bearing. */
static const char *const group_names[] = {
    "surface",     "residual", "coefficients", "irregularity", "image_quality", "seidel", "slope",
    "subaperture", "bands",    "power",        "tilt",         "aperture",      "sign"};
_Static_assert(1 << COUNT_OF(group_names) == 2 * ON_SIGN, "each group has a name");

static json_t *groups_json(unsigned groups)
{
    json_t *list = json_array();
    for (size_t i = 0; i < COUNT_OF(group_names); i++)
        if (groups >> i & 1)
            list = json_append(list, json_string(group_names[i]));
    return list;
}

unsigned warning_groups_of(json_t *warning)
{
    const char *text = "";
    json_t *names = NULL, *name;
    json_unpack(warning, "{ss s?o}", "code", &text, "bears_on", &names);
    if (!names) { /* it is a note, or an earlier flatd stored it */
        enum warning_code code = warning_named(text);
        bool is_listed = code != WARNING_CODE_COUNT && code != WARN_NO_VALUE;
        return is_listed ? warning_codes[code].bears_on : 0;
    }
    unsigned groups = 0;
    size_t i;
    json_array_foreach (names, i, name)
        for (size_t bit = 0; bit < COUNT_OF(group_names); bit++)
            groups |= (unsigned)(strcmp(json_string_value(name), group_names[bit]) == 0) << bit;
    return groups;
}

json_t *warnings_to_json(const struct warnings *warnings, warning_set accepted)
{
    json_t *list = json_array();
    for (int code = 0; code < WARNING_CODE_COUNT; code++) {
        if (!warning_raised(warnings, code))
            continue;
        const struct warning_info *info = &warning_codes[code];
        /* clang-format off */
        json_t *warning = json_pack("{ss ss so ss so*}",
            "code", info->code,
            "kind", info->bears_on ? "doubt" : "note",
            "message", json_text(warnings->message[code]),
            "cure", info->cure,
            "accepted", info->bears_on && accepted & warning_bit(code) ? json_true() : NULL);
        /* clang-format on */
        if (info->bears_on)
            warning = json_merge(
                warning, json_pack("{so}", "bears_on", groups_json(warnings->bears_on[code])));
        list = json_append(list, warning);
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
