/*
 * name=value&... against every option table. A measurement's echo must parse back the same.
 */
#include "tests/fuzz/fuzz.h"

#include "daemon/api/routes/handlers.h"
#include "proto/base/encoding.h"
#include "proto/measurement/uncertainty.h"

#include <string.h>

static void try_table(const struct option_table *table, const struct settings *settings)
{
    static union {
        struct measure_options measure;
        struct history_options history;
        struct config config;
    } values;
    struct error err;
    if (!options_parse(table, settings, &values, &err)) {
        char *problem = json_finish(problem_json(&err));
        require(problem);
        free(problem);
        return;
    }
    struct settings echoed = {0};
    json_t *echo = options_to_json(table, &values);
    require(echo && settings_add_json(&echoed, echo, &err));
    if (table == &measure_option_table) {
        require(options_parse(table, &echoed, &values, &err));
        json_t *again = options_to_json(table, &values);
        require(json_equal(echo, again));
        json_decref(again);
    }
    json_decref(echo);
    settings_clear(&echoed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size), *rest = text;
    struct settings settings = {0};
    struct error err;
    json_t *string = json_string(text);
    require(utf8_valid(text) == (string != NULL));
    json_decref(string);
    while (rest) {
        char *value = strsep(&rest, "&"), *name = strsep(&value, "=");
        settings_add(&settings, name, value ? value : "", &err);
    }
    try_table(&measure_option_table, &settings);
    static struct measure_options options;
    static struct uncertainties uncertainties;
    const char *uncertainty = settings_get(&settings, "uncertainty");
    if (uncertainty && uncertainties_parse(uncertainty, &uncertainties, &err))
        require(uncertainties.count > 0 || !*uncertainty);
    if (measure_options_parse(&settings, &options, &err))
        require(options.limits.count > 0 || !(*options.limits_text || *options.callout));
    try_table(&history_option_table, &settings);
    try_table(&config_table, &settings);
    settings_clear(&settings);
    free(text);
    return 0;
}
