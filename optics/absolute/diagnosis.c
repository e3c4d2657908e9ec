#include "optics/absolute/diagnosis.h"

#include "optics/base/cancel.h"

#include <stdlib.h>

/* The low orders hold the figure, and so the evidence. */
enum { HIGHEST_ORDER = 10, MOST_MAPS_TO_PAIR = 12 };

/* A mistake must leave less than this share of the closure, and be within this of the best one. */
#define CONVINCING 0.25
#define AS_GOOD 1.5

#define X(name, code, advice) [MISTAKE_##name] = {code, advice},
const struct mistake_info mistakes[] = {MISTAKES(X)};
#undef X

struct diagnosis_state {
    struct set set;
    coeffs *maps;
    double misfit; /* of the set as given */
    double misfits[MOST_CAUSES];
    struct diagnosis *diagnosis;
    coeffs flats[SET_MAX_FLATS], closures[SET_MAX_MAPS];
};

static void undo(struct set *set, struct cause cause)
{
    set->mirror = cause.mistake == MISTAKE_UP_DOWN      ? MIRROR_UP_DOWN
                  : cause.mistake == MISTAKE_UNMIRRORED ? MIRROR_NONE
                                                        : MIRROR_LEFT_RIGHT;
    for (int i = 0; i < set->maps; i++) {
        struct setup *setup = &set->setups[i], given = *setup;
        if (cause.first >= 0 && cause.first != i)
            continue;
        if (cause.mistake == MISTAKE_SENSE || cause.mistake == MISTAKE_ONE_SENSE)
            setup->pose.angle_deg = -given.pose.angle_deg;
        if (cause.mistake == MISTAKE_ALL_ROLES || cause.mistake == MISTAKE_ROLES)
            *setup = (struct setup){given.test, given.reference, given.pose};
        if (cause.mistake == MISTAKE_MAPS) {
            *setup = set->setups[cause.second];
            set->setups[cause.second] = given;
        }
    }
}

/* The misfit is per degree of freedom, or a set that merely checks less would seem to close. */
static bool try_set(struct diagnosis_state *state, const struct set *set, double *closure_nm,
                    double *misfit, struct error *err)
{
    struct design *design = cancel_check(err) ? design_new(set, err) : NULL;
    if (!design)
        return false;
    design_solve(design, state->maps, state->flats, state->closures);
    double power = 0;
    for (int i = 0; i < set->maps; i++)
        power += coeffs_power(state->closures[i], set->order);
    *closure_nm = sqrt(power / set->maps);
    *misfit = design_redundancy(design) ? sqrt(power / design_redundancy(design)) : NAN;
    design_free(design);
    return true;
}

static bool consider(struct diagnosis_state *state, enum mistake mistake, int first, int second,
                     struct error *err)
{
    struct cause cause = {mistake, first, second, 0};
    struct set set = state->set;
    double misfit;
    undo(&set, cause);
    if (!try_set(state, &set, &cause.closure_nm, &misfit, err))
        return false;
    if (!(misfit < CONVINCING * state->misfit))
        return true;
    /* Of two that are the same equations, the one that was tried first stays ahead. */
    struct diagnosis *diagnosis = state->diagnosis;
    int place = diagnosis->count;
    for (; place > 0 && misfit < 0.99 * state->misfits[place - 1]; place--)
        if (place < MOST_CAUSES) {
            state->misfits[place] = state->misfits[place - 1];
            diagnosis->causes[place] = diagnosis->causes[place - 1];
        }
    if (place < MOST_CAUSES) {
        state->misfits[place] = misfit;
        diagnosis->causes[place] = cause;
    }
    diagnosis->count = min_int(diagnosis->count + 1, MOST_CAUSES);
    return true;
}

static bool consider_all(struct diagnosis_state *state, struct error *err)
{
    const struct set *set = &state->set;
    int turned = 0;
    for (int i = 0; i < set->maps; i++)
        turned += fmod(set->setups[i].pose.angle_deg, 180) != 0;
    bool ok = true;
    for (int mistake = 0; ok && mistake <= MISTAKE_ALL_ROLES; mistake++)
        ok = consider(state, mistake, -1, -1, err);
    for (int i = 0; ok && i < set->maps; i++) {
        ok = consider(state, MISTAKE_ROLES, i, -1, err) &&
             (turned < 2 || consider(state, MISTAKE_ONE_SENSE, i, -1, err));
        for (int j = i + 1; ok && j < set->maps && set->maps <= MOST_MAPS_TO_PAIR; j++)
            ok = consider(state, MISTAKE_MAPS, i, j, err);
    }
    return ok;
}

bool diagnose(const struct set *set, coeffs *maps, struct diagnosis *diagnosis, struct error *err)
{
    struct diagnosis_state *state = alloc_zeroed(sizeof *state, err);
    if (!state)
        return false;
    state->set = *set;
    state->set.order = min_int(set->order, HIGHEST_ORDER);
    state->maps = maps;
    state->diagnosis = diagnosis;
    diagnosis->count = 0;
    double closure_nm;
    bool ok =
        try_set(state, &state->set, &closure_nm, &state->misfit, err) && consider_all(state, err);
    while (diagnosis->count > 1 &&
           state->misfits[diagnosis->count - 1] > AS_GOOD * state->misfits[0])
        diagnosis->count--;
    free(state);
    return ok;
}
