/* flatctl absolute plan: what to measure. It needs no daemon. */
#include "client/flatctl/flatctl.h"
#include "client/flatctl/set_list.h"

static void print_text(const struct set *set, const struct flat_names *flat_names,
                       const double *gains)
{
    puts("# Mark the top of each flat, and keep the marks up. To make a flat the reference, turn "
         "it\n"
         "# about the vertical axis. Angles turn the test flat counter-clockwise, as the camera "
         "sees it.\n"
         "# Put your own file names below; repeat a line's flats and angle to have frames "
         "averaged.\n");
    set_list_print(set, flat_names, ".dat", stdout);
    printf("\n# The noise gain of the terms to order %d, in the worst flat:\n#   m   gain\n",
           set->order);
    for (int m = 0; m <= set->order; m++)
        if (isinf(gains[m]))
            printf("# %3d   unobservable\n", m);
        else if (gains[m] > 0)
            printf("# %3d %6.2f%s\n", m, gains[m], gains[m] > WEAK_GAIN ? "  weak" : "");
}

static enum outcome run(struct invocation *invocation)
{
    struct set_plan_options flags;
    struct set_plan plan;
    struct error err;
    if (invocation->word_count > 0)
        return complain(OUTCOME_USAGE, "absolute plan takes only flags, as in --order 20");
    solver_init();
    if (!options_parse(&set_plan_option_table, &invocation->own, &flags, &err) ||
        !set_plan_make(&flags, &plan, &err))
        return complain(OUTCOME_USAGE, "%s", err.message);
    if (invocation->json)
        return print_answer(set_plan_json(&plan));
    print_text(&plan.set, &plan.flat_names, plan.gains);
    return OUTCOME_DONE;
}

const struct verb verb_absolute_plan = {
    "absolute plan",
    "[--order N] [--method pixel] [--angles A,B]",
    "List the set-ups of a three-flat test, and their noise gains",
    &set_plan_option_table,
    run,
    false};
