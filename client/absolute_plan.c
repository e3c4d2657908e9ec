/* flatctl absolute plan: what to measure. It needs no daemon. */
#include "client/flatctl.h"
#include "client/set_list.h"
#include "optics/absolute/planning.h"
#include "optics/solver.h"

#include <stdlib.h>

struct plan_flags {
    int order, method, turns;
    char angles[1024];
};

#define AT(field) offsetof(struct plan_flags, field)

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

static const struct option_table flag_table = OPTION_TABLE(rows);

static bool make_plan(const struct plan_flags *flags, struct set *set, struct roster *roster,
                      struct error *err)
{
    set->order = flags->order;
    if (*flags->angles)
        return standard_set_parse(flags->angles, set, roster, err);
    if (flags->method == METHOD_PIXEL)
        return flags->turns == 2
                   ? standard_set_parse(USUAL_ANGLES, set, roster, err)
                   : error_set(
                         err, ERR_BAD_OPTION,
                         "one turn leaves fine detail weak at some m; for method=pixel use two, "
                         "or give the one as --angles");
    return standard_set((double[]){0, 0}, flags->turns, set, roster, err) &&
           set_choose_angles(set, flags->turns, err);
}

static void print_text(const struct set *set, const struct roster *roster, const double *gains)
{
    puts("# Mark the top of each flat, and keep the marks up. To make a flat the reference, turn "
         "it\n"
         "# about the vertical axis. Angles turn the test flat counter-clockwise, as the camera "
         "sees it.\n"
         "# Put your own file names below; repeat a line's flats and angle to have frames "
         "averaged.\n");
    set_list_print(set, roster, ".dat", stdout);
    printf("\n# The noise gain of the terms to order %d, in the worst flat:\n#   m   gain\n",
           set->order);
    for (int m = 0; m <= set->order; m++)
        if (isinf(gains[m]))
            printf("# %3d   unobservable\n", m);
        else if (gains[m] > 0)
            printf("# %3d %6.2f%s\n", m, gains[m], gains[m] > WEAK_GAIN ? "  weak" : "");
}

static enum outcome print_json(const struct set *set, const struct roster *roster,
                               const double *gains)
{
    json_t *setups = json_array(), *list = json_array();
    for (int i = 0; i < set->maps; i++)
        setups = json_append(setups, setup_json(&set->setups[i], roster));
    for (int m = 0; m <= set->order; m++)
        list = json_append(list, json_figure(gains[m]));
    return print_answer(
        json_pack("{si so so}", "order", set->order, "measurements", setups, "gains", list));
}

static enum outcome run(struct invocation *invocation)
{
    struct plan_flags flags;
    struct set set = {0};
    struct roster roster;
    struct error err;
    double gains[ZERNIKE_MAX_ORDER + 1];
    if (invocation->word_count > 0)
        return complain(OUTCOME_USAGE, "absolute plan takes only flags, as in --order 20");
    solver_init();
    if (!options_parse(&flag_table, &invocation->own, &flags, &err) ||
        !make_plan(&flags, &set, &roster, &err) || !set_gains(&set, gains, &err))
        return complain(OUTCOME_USAGE, "%s", err.message);
    if (invocation->json)
        return print_json(&set, &roster, gains);
    print_text(&set, &roster, gains);
    return OUTCOME_DONE;
}

const struct verb verb_absolute_plan = {
    "absolute plan",
    "[--order N] [--method pixel] [--angles A,B]",
    "List the set-ups of a three-flat test, and their noise gains",
    &flag_table,
    run,
    false};
