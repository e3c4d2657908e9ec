#include "proto/measurement/measure_form.h"

#include "optics/basis/zernike.h"
#include "proto/measurement/list_options.h"
#include "proto/measurement/measure_options.h"
#include "proto/options/warnings.h"

#include <string.h>

/* A group runs from its first option to the next group, so a new row has one by its place. */
static const struct group {
    const char *first, *title;
} groups[] = {
    {"width", "Reading the file"},
    {"unit", "Units and scale"},
    {"interferogram", "Fringes"},
    {"parts", "Parts and corrections"},
    {"mask", "Mask and edge"},
    {"transform", "Orientation"},
    {"clear_rectangle", "Aperture"},
    {"incidence_deg", "Oblique flats and conics"},
    {"clip_sigma", "Cleaning and filters"},
    {"basis", "Fit"},
    {"metrics", "More figures"},
    {"limits", "Tolerances"},
    {"source", "Names"},
    /* The rest say how a request is delivered. That is the page's affair, so they get no control.
     */
    {"keep", NULL},
};

/* clang-format off */
#define LABELS "part", "lot", "operator"
static const char *const labels[] = {LABELS};
static const char *const common[] = {
    "profile", LABELS, "drawing", "callout", "limits", "reference", "mask", "remove",
    "clear_aperture_mm", "clear_aperture", "trim", "pixel_mm", "wavelength_nm", "default_unit"};

/*
 * The first row that has an option's name or its type gives its control. Any other is plain text.
 *
 *   numbers   one of the words, or one of the lists of numbers
 *   keyword   one of the words
 *   set       any of the words
 *   stored    one of the words, or something that the daemon holds
 */
static const struct control {
    const char *name;
    const struct option_type *type;
    const char *kind, *lists[2], *words[2];
} controls[] = {
    {"limits", .kind = "limits"},
    {"uncertainty", .kind = "uncertainty"},
    {"profile", .kind = "stored"},
    {"reference", .kind = "stored"},
    {"subtract", .kind = "stored"},
    {"mask", .kind = "stored"},
    {"basis", .kind = "stored"},
    {.type = &option_boolean, "boolean"},
    {.type = &option_keyword, "keyword"},
    {.type = &option_keyword_set, "set"},
    {.type = &option_flags, "set"},
    {.type = &option_warning_set, "set"},
    {.type = &option_integer, "numbers", {"Number"}},
    {.type = &option_integer_or_auto, "numbers", {"Number"}},
    {.type = &option_count, "numbers", {"Number"}},
    {.type = &option_number, "numbers", {"Number"}},
    {.type = &option_amount, "numbers", {"Number"}},
    {.type = &option_target, "numbers", {"Number"}, {"auto"}},
    {.type = &option_invalid, "numbers", {"Number"}, {"none"}},
    {.type = &option_parts, "numbers", {"Number"}, {"each"}},
    {.type = &option_range, "numbers", {"Lowest,Highest"}},
    {.type = &option_sides, "numbers", {"Width,Height"}},
    {.type = &option_offset, "numbers", {"Column,Row"}},
    {.type = &option_circle, "numbers", {"Column,Row,Radius"}},
    {.type = &option_aperture, "numbers", {"Column,Row,Radius"}, {"auto", "inscribed"}},
    {.type = &option_rectangle, "numbers", {"Share", "Column,Row,Width,Height"}},
    {.type = &option_transform, "numbers", {"a,b,c,d,e,f", "a,b,c,d,e,f,g,h,i"}},
};
/* clang-format on */

static const struct control *control_of(const struct option_def *option)
{
    static const struct control text = {.kind = "text"};
    for (const struct control *row = controls; row < controls + COUNT_OF(controls); row++)
        if (row->name ? strcmp(row->name, option->name) == 0 : row->type == option->type)
            return row;
    return &text;
}

/* It ends early at a NULL. */
static json_t *texts_json(const char *const *texts, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count && texts[i]; i++)
        list = json_append(list, json_string(texts[i]));
    return list;
}

static json_t *acceptable_doubts_json(void)
{
    warning_set doubts = 0;
    for (int code = 0; code < WARNING_CODE_COUNT; code++)
        doubts |= warning_codes[code].bears_on ? warning_bit(code) : 0;
    return warning_set_json(acceptable(doubts));
}

static json_t *control_json(const struct option_def *option, const char *group)
{
    const struct control *control = control_of(option);
    char takes[MESSAGE_SIZE];
    option_describe_values(option, takes);
    json_t *words = option->type == &option_warning_set ? acceptable_doubts_json()
                    : option->keywords.count > 0
                        ? option_keywords_json(option)
                        : texts_json(control->words, COUNT_OF(control->words));
    return json_pack("{ss ss ss ss ss ss? so so}", "name", option->name, "help", option->help,
                     "group", group, "kind", control->kind, "takes", takes, "default",
                     option->fallback, "words", words, "lists",
                     texts_json(control->lists, COUNT_OF(control->lists)));
}

static json_t *controls_json(void)
{
    const struct option_table *table = &measure_option_table;
    const char *title = NULL;
    json_t *list = json_array();
    for (const struct option_def *row = table->rows; row < table->rows + table->count; row++) {
        for (size_t i = 0; i < COUNT_OF(groups); i++)
            title = strcmp(groups[i].first, row->name) == 0 ? groups[i].title : title;
        if (title)
            list = json_append(list, control_json(row, title));
    }
    return list;
}

static json_t *figures_json(void)
{
    json_t *list = json_array();
    for (size_t i = 0; i < named_value_count; i++)
        list = json_append(list, json_pack("{ss sb}", "path", named_values[i].path, "has_sign",
                                           named_values[i].has_sign));
    return list;
}

/* Enough to pick the usual terms by name. A later one is given by its position. */
static json_t *first_terms_json(const struct basis_info *basis)
{
    json_t *list = json_array();
    for (int i = 0; i < bases[BASIS_FRINGE].max_terms; i++) {
        struct term term = basis->term(i);
        char name[MESSAGE_SIZE] = "";
        if (basis->family != FAMILY_LEGENDRE)
            zernike_name(term, name, sizeof name);
        list = json_append(list, json_pack("{si s[ii] ss}", "index", basis->first_index + i, "term",
                                           term.n, term.m, "name", name));
    }
    return list;
}

static json_t *terms_json(void)
{
    json_t *all = json_object();
    for (const struct basis_info *basis = bases; basis < bases + BASIS_COUNT; basis++)
        all = json_merge(all, json_pack("{so}", basis->name, first_terms_json(basis)));
    return all;
}

json_t *measure_form_json(void)
{
    return json_pack("{so so so so so}", "controls", controls_json(), "common",
                     texts_json(common, COUNT_OF(common)), "labels",
                     texts_json(labels, COUNT_OF(labels)), "figures", figures_json(), "terms",
                     terms_json());
}
