#include "proto/calibration/set_plan.h"

#include "optics/absolute/planning.h"

#include <string.h>

enum { MOST_TURNS = SET_MAX_MAPS - 3 };

#define AT(field) offsetof(struct set_plan_options, field)

/* clang-format off */
static const struct option_def rows[] = {
    {"order", &option_integer, AT(order), "10", .min = FIRST_FIGURE_ORDER, .max = ZERNIKE_MAX_ORDER,
     .help = "The highest radial order that is wanted"},
    {"method", &option_keyword, AT(method), "zernike", KEYWORDS(method_names),
     .help = "For zernike the angles are the best for the order; for pixel they are " USUAL_ANGLES},
    {"turns", &option_integer, AT(turns), "2", .min = 1, .max = 2,
     .help = "How many turned measurements to choose angles for"},
    {"angles", &option_text, AT(angles), NULL, .max = 1023,
     .help = "Judge these angles instead: degrees with commas between, or none"},
};
/* clang-format on */

const struct option_table set_plan_option_table = OPTION_TABLE(rows);

/* Flats A, B and C in their three pairs, then B against A at each of the angles. */
static bool standard_set(const double *angles_deg, int count, struct set *set,
                         struct flat_names *flat_names, struct error *err)
{
    set->maps = flat_names->count = 0;
    set->mirror = MIRROR_LEFT_RIGHT;
    bool ok = set_add(set, flat_names, "A", "B", 0, err) &&
              set_add(set, flat_names, "A", "C", 0, err) &&
              set_add(set, flat_names, "B", "C", 0, err);
    for (int i = 0; ok && i < count; i++)
        ok = set_add(set, flat_names, "A", "B", angles_deg[i], err);
    return ok;
}

bool standard_set_parse(const char *angles, struct set *set, struct flat_names *flat_names,
                        struct error *err)
{
    double angles_deg[MOST_TURNS];
    int count = 0;
    for (const char *next = angles; *next && !names_equal(angles, "none"); count++) {
        char word[NUMBER_TEXT_SIZE];
        int length = (int)strcspn(next, ",");
        snprintf(word, sizeof word, "%.*s", length, next);
        if (count == MOST_TURNS || !parse_number(word, &angles_deg[count]))
            return error_set(
                err, ERR_BAD_OPTION,
                "angles takes none, or up to %d degrees with commas between, as in " USUAL_ANGLES,
                MOST_TURNS);
        next += length + (next[length] == ',');
    }
    return standard_set(angles_deg, count, set, flat_names, err);
}

static bool choose_set(const struct set_plan_options *options, struct set *set,
                       struct flat_names *flat_names, struct error *err)
{
    set->order = options->order;
    if (*options->angles)
        return standard_set_parse(options->angles, set, flat_names, err);
    if (options->method == METHOD_PIXEL)
        return options->turns == 2
                   ? standard_set_parse(USUAL_ANGLES, set, flat_names, err)
                   : error_set(
                         err, ERR_BAD_OPTION,
                         "one turn leaves fine detail weak at some m; for method=pixel use two, "
                         "or give the one as angles");
    return standard_set((double[]){0, 0}, min_int(options->turns, 2), set, flat_names, err) &&
           set_choose_angles(set, options->turns, err);
}

bool set_plan_make(const struct set_plan_options *options, struct set_plan *plan, struct error *err)
{
    *plan = (struct set_plan){0};
    return choose_set(options, &plan->set, &plan->flat_names, err) &&
           set_gains(&plan->set, plan->gains, err);
}

json_t *set_plan_json(const struct set_plan *plan)
{
    json_t *setups = json_array(), *gains = json_array();
    for (int i = 0; i < plan->set.maps; i++)
        setups = json_append(setups, setup_json(&plan->set.setups[i], &plan->flat_names));
    for (int m = 0; m <= plan->set.order; m++)
        gains = json_append(gains, json_finite(plan->gains[m]));
    return json_pack("{si so so}", "order", plan->set.order, "measurements", setups, "gains",
                     gains);
}
