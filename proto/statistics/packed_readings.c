#include "proto/statistics/packed_readings.h"

#include "proto/measurement/verdict.h"

#include <string.h>

/* Raise it with any change to the layout. Results that were packed otherwise are read whole. */
enum { PACKING = 1 };

/* Three lists follow: of struct reading, of struct keyed_value, and of doubles from position 0. */
struct head {
    uint8_t packing;
    uint8_t readings, values, coefficients; /* the lists' lengths */
    struct reading_context context;
    uint32_t has_every_value; /* so the result lacks any single value that is not listed */
};

struct __attribute__((packed)) keyed_value {
    uint32_t key;
    double value;
};

_Static_assert(sizeof(struct head) == 24 && sizeof(struct reading) == 40 &&
                   ON_COEFFICIENTS == 1 << 2 && ON_SIGN == 1 << 12,
               "the store holds these structs, and sets of enum bearing");

static bool append(struct packed_readings *packed, const void *item, size_t size, uint8_t *count)
{
    if (packed->size + size > sizeof packed->data)
        return false;
    memcpy(packed->data + packed->size, item, size);
    packed->size += size;
    ++*count;
    return true;
}

static bool pack_reading(json_t *result, struct named_figure figure, struct head *head,
                         struct packed_readings *packed)
{
    struct reading reading = reading_of(&head->context, result, figure);
    return append(packed, &reading, sizeof reading, &head->readings);
}

static bool pack_limited(json_t *result, struct head *head, struct packed_readings *packed)
{
    size_t i;
    json_t *line;
    json_array_foreach (json_at(result, "verdict.limits"), i, line) {
        char path[FIGURE_TEXT_SIZE];
        struct figure_amount limited = {0};
        snprintf(path, sizeof path, "%s", json_string_value(json_object_get(line, "figure")));
        if (!figure_parse("limits", path, true, &limited, &(struct error){0}) ||
            !pack_reading(result, named_figure(limited.named, limited.position), head, packed))
            return false;
    }
    return true;
}

static void pack_bands(json_t *result, struct head *head, struct packed_readings *packed)
{
    for (int i = 0; i < (int)json_array_size(json_at(result, "metrics.bands")); i++)
        pack_reading(result, named_figure(named_value_at(METRICS_PATH "bands[].rms_nm"), i), head,
                     packed);
}

static bool pack_values(json_t *result, struct head *head, struct packed_readings *packed)
{
    for (size_t i = 0; i < named_value_count; i++) {
        const struct named_value *named = &named_values[i];
        json_t *value = named->stride ? NULL : json_at(result, named->path);
        if (!json_is_number(value))
            continue;
        struct keyed_value item = {named_figure(named, 0).key, json_number_value(value)};
        if (!append(packed, &item, sizeof item, &head->values))
            return false;
    }
    return true;
}

static void pack_coefficients(json_t *result, struct head *head, struct packed_readings *packed)
{
    size_t i;
    json_t *coefficient;
    json_array_foreach (json_at(result, "fit.coefficients_nm"), i, coefficient) {
        double value = json_number_or_nan(coefficient);
        if (!append(packed, &value, sizeof value, &head->coefficients))
            return;
    }
}

void readings_pack(json_t *result, struct packed_readings *packed)
{
    packed->size = 0;
    if (json_object_get(result, "parts"))
        return;
    struct head head = {PACKING, .context = reading_context_of(result, result)};
    packed->size = sizeof head;
    /* A bare value says that its figure has no limit, so none may stand for one that has. */
    if (pack_limited(result, &head, packed)) {
        pack_bands(result, &head, packed);
        head.has_every_value = pack_values(result, &head, packed);
        pack_coefficients(result, &head, packed);
    }
    memcpy(packed->data, &head, sizeof head);
}

/* Each item begins with its key. */
static bool find_item(const uint8_t *items, int count, uint32_t key, void *item, size_t size)
{
    for (int i = 0; i < count; i++)
        if (memcmp(items + i * size, &key, sizeof key) == 0)
            return memcpy(item, items + i * size, size);
    return false;
}

static bool is_in_range(const struct reading *reading)
{
    return reading->state < READING_STATES && reading->outcome >= VERDICT_NONE &&
           reading->outcome <= VERDICT_UNDECIDED;
}

bool readings_find(const uint8_t *data, size_t size, struct named_figure figure,
                   struct reading *reading)
{
    struct head head;
    if (size < sizeof head)
        return false;
    memcpy(&head, data, sizeof head);
    struct keyed_value item = {.value = NAN};
    size_t values_at = sizeof head + head.readings * sizeof *reading,
           coefficients_at = values_at + head.values * sizeof item;
    if (head.packing != PACKING || size != coefficients_at + head.coefficients * sizeof(double))
        return false;
    if (find_item(data + sizeof head, head.readings, figure.key, reading, sizeof *reading))
        return is_in_range(reading);

    const struct named_value *named = figure.named;
    if (named->group == ON_COEFFICIENTS && figure.position < head.coefficients)
        memcpy(&item.value, data + coefficients_at + figure.position * sizeof(double),
               sizeof(double));
    else if (!find_item(data + values_at, head.values, figure.key, &item, sizeof item) &&
             (!head.has_every_value || named->stride || named_value_is_of_fields(named)))
        return false;
    *reading = reading_of_value(&head.context, figure, item.value);
    return is_in_range(reading);
}
