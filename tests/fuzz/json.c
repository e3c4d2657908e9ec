/* Any JSON as a profile. Shortening its numbers must leave their values alone. */
#include "tests/fuzz/fuzz.h"

#include "proto/measurement/measure_options.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err;
    json_t *object = json_parse_object(data, size, "it", &err);
    if (!object)
        return 0;
    struct settings settings = {0};
    struct measure_options options;
    if (settings_add_json(&settings, object, &err))
        measure_options_parse(&settings, &options, &err);
    settings_clear(&settings);

    char *exact = json_dumps(object, 0), *shortened = json_finish(object);
    json_t *before = json_loads(exact, JSON_DECODE_INT_AS_REAL, NULL);
    json_t *after = json_loads(shortened, JSON_DECODE_INT_AS_REAL, NULL);
    require(json_equal(before, after));
    json_decref(before);
    json_decref(after);
    free(exact);
    free(shortened);
    return 0;
}
