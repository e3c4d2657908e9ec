#include "proto/calibration/calibration_request.h"

#include "proto/base/text.h"

#include <string.h>

#define MOST_ANGLE_DEG 3600

const char *const method_names[] = {"zernike", "pixel"};
static const char *const refinements[] = {"angle", "decentre"};

#define AT(field) offsetof(struct calibration_options, field)

/* clang-format off */
static const struct option_def rows[] = {
    {"name", &option_text, AT(name), NULL, .max = RESOURCE_NAME_MAX,
     .help = "What to store the calibration as"},
    {"method", &option_keyword, AT(method), "zernike", KEYWORDS(method_names),
     .help = "Zernike terms alone, or full-resolution maps on top of them"},
    {"order", &option_integer, AT(order), "10", .min = FIRST_FIGURE_ORDER, .max = ZERNIKE_MAX_ORDER,
     .help = "The highest radial order of the terms"},
    {"aperture", &option_circle, AT(aperture), NULL,
     .help = "The circle, centred on the axis of rotation; from the measurements' circles unless given"},
    {"noise_nm", &option_number, AT(noise_nm), NULL, .min = 0, .max = 1e6,
     .help = "The white noise of one pixel of one map; from the averages' scatter, else from closure, unless given"},
    {"closure_limit_nm", &option_number, AT(closure_limit_nm), "0.25", .min = 0, .max = 1e6,
     .help = "The most RMS that the flats' terms may leave of the maps' terms"},
    {"refine", &option_keyword_set, AT(refine), "none", KEYWORDS(refinements),
     .help = "What to adjust in each turned measurement until closure is least"},
    {"wait", &option_boolean, AT(wait), "true",
     .help = "With false, the answer is 202 as soon as the set has been checked and is safe on disk"},
};

struct row {
    char id[ID_SIZE], reference[FLAT_NAME_MAX + 1], test[FLAT_NAME_MAX + 1];
    double angle_deg;
};

static const struct option_def row_fields[] = {
    {"id", &option_text, offsetof(struct row, id), .max = ID_SIZE - 1},
    {"reference", &option_text, offsetof(struct row, reference), .max = FLAT_NAME_MAX},
    {"test", &option_text, offsetof(struct row, test), .max = FLAT_NAME_MAX},
    {"angle_deg", &option_number, offsetof(struct row, angle_deg), "0", .min = -MOST_ANGLE_DEG, .max = MOST_ANGLE_DEG},
};
/* clang-format on */

const struct option_table calibration_option_table = OPTION_TABLE(rows);
static const struct option_table row_table = OPTION_TABLE(row_fields);

bool calibration_options_parse(const struct settings *settings, struct calibration_options *options,
                               struct error *err)
{
    return options_parse(&calibration_option_table, settings, options, err) &&
           (*options->name || error_set(err, ERR_BAD_REQUEST, "give the calibration a name")) &&
           text_check_name(options->name, RESOURCE_NAME_MAX, err);
}

int flat_names_find(const struct flat_names *flat_names, const char *name)
{
    for (int i = 0; i < flat_names->count; i++)
        if (strcmp(flat_names->names[i], name) == 0)
            return i;
    return -1;
}

static bool add_flat(struct flat_names *flat_names, const char *name, int *flat, struct error *err)
{
    if ((*flat = flat_names_find(flat_names, name)) >= 0)
        return true;
    if (!text_check_name(name, FLAT_NAME_MAX, err))
        return false;
    if (flat_names->count == SET_MAX_FLATS)
        return error_set(err, ERR_TOO_LARGE, "a set may have up to %d flats", SET_MAX_FLATS);
    snprintf(flat_names->names[flat_names->count], sizeof flat_names->names[0], "%s", name);
    *flat = flat_names->count++;
    return true;
}

bool set_add(struct set *set, struct flat_names *flat_names, const char *reference,
             const char *test, double angle_deg, struct error *err)
{
    struct setup setup = {.pose.angle_deg = angle_deg};
    if (set->maps == SET_MAX_MAPS)
        return error_set(err, ERR_TOO_LARGE,
                         "a set may have up to %d measurements; average repeats", SET_MAX_MAPS);
    if (!add_flat(flat_names, reference, &setup.reference, err) ||
        !add_flat(flat_names, test, &setup.test, err))
        return false;
    if (setup.reference == setup.test)
        return error_set(err, ERR_UNDETERMINED,
                         "flat %s cannot face itself; measure it against another flat", test);
    set->flats = flat_names->count;
    set->setups[set->maps++] = setup;
    return true;
}

static bool add_row(struct calibration_request *request, json_t *item, struct error *err)
{
    struct row row;
    if (!options_parse_json(&row_table, item, &row, err))
        return false;
    if (!*row.id || !*row.reference || !*row.test)
        return error_set(err, ERR_BAD_REQUEST, "it needs id, reference and test");
    int count = request->set.maps;
    for (int i = 0; i < count; i++)
        if (strcmp(request->ids[i], row.id) == 0)
            return error_set(err, ERR_BAD_REQUEST,
                             "%s is also measurement %d; measure each set-up by itself", row.id,
                             i + 1);
    if (!set_add(&request->set, &request->flat_names, row.reference, row.test, row.angle_deg, err))
        return false;
    memcpy(request->ids[count], row.id, ID_SIZE);
    return true;
}

static bool add_rows(struct calibration_request *request, json_t *list, struct error *err)
{
    size_t i;
    json_t *item;
    json_array_foreach (list, i, item)
        if (!add_row(request, item, err))
            return error_prefix(err, "measurement %zu", i + 1);
    return request->set.maps > 0 ||
           error_set(err, ERR_BAD_REQUEST,
                     "measurements must be a list of {\"id\", \"reference\", \"test\", "
                     "\"angle_deg\"}; flatctl absolute plan says what to measure");
}

bool calibration_request_parse(struct bytes body, const struct settings *query,
                               struct calibration_request *request, struct error *err)
{
    json_t *object = json_parse_object(body.data, body.size, "the request", err);
    if (!object)
        return false;
    json_t *list = json_incref(json_object_get(object, "measurements"));
    json_object_del(object, "measurements");
    struct settings settings = {0};
    struct calibration_options *options = &request->options;
    request->flat_names.count = 0;
    request->set = (struct set){0};
    bool ok = settings_overlay(&settings, query, err) &&
              settings_add_json(&settings, object, err) &&
              calibration_options_parse(&settings, options, err) && add_rows(request, list, err);
    request->set.order = ok ? options->order : 0;
    settings_clear(&settings);
    json_decref(list);
    json_decref(object);
    return ok;
}

json_t *setup_json(const struct setup *setup, const struct flat_names *flat_names)
{
    return json_pack("{ss ss sf}", "reference", flat_names->names[setup->reference], "test",
                     flat_names->names[setup->test], "angle_deg", setup->pose.angle_deg);
}

json_t *calibration_request_json(const struct calibration_request *request)
{
    json_t *list = json_array(),
           *object = options_to_json(&calibration_option_table, &request->options);
    for (int i = 0; i < request->set.maps; i++)
        list = json_append(list,
                           json_merge(json_pack("{ss}", "id", request->ids[i]),
                                      setup_json(&request->set.setups[i], &request->flat_names)));
    json_object_del(object, "wait");
    return json_merge(object, json_pack("{so}", "measurements", list));
}
