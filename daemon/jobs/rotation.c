#include "daemon/jobs/rotation.h"

#include <complex.h>

enum { HIGHEST_ORDER = 24, MOST_NAMED = 4 };

/* A term is mixed if this much of it stays. */
#define LEAST_LEAK 0.02

/* Maps that keep this much of a tilt were hardly turned. With no turn stated, those that keep the
 * second share, as at 20 degrees either way, were only put back. */
#define HARDLY_TURNED 0.999
#define PUT_BACK 0.94

const char *const rotation_subjects[] = {"part", "bench"};

/* How much stays of a pattern with m waves to a turn. A mirror reverses its sense, so mirrored maps
 * cancel only each other. */
static double leak_of(const struct placed_maps *maps, const bool *rejected, int m,
                      bool *any_mirrored)
{
    double complex sums[2] = {0};
    int counts[2] = {0};
    for (int i = 0; i < maps->count; i++) {
        const struct placing *each = &maps->list[i].placing;
        bool mirrored = each->flip == FLIP_LEFT_RIGHT || each->flip == FLIP_TOP_BOTTOM;
        double degrees = each->turned_deg + (each->flip & FLIP_TOP_BOTTOM ? 180 : 0);
        sums[mirrored] += rejected[i] ? 0 : cexp(I * m * degrees * M_PI / 180);
        counts[mirrored] += !rejected[i];
    }
    *any_mirrored = counts[0] && counts[1];
    return (cabs(sums[0]) + cabs(sums[1])) / (counts[0] + counts[1]);
}

json_t *rotation_mixed_json(const struct placed_maps *maps, const bool *rejected, int of,
                            struct warnings *warnings)
{
    bool any_mirrored, any_stated = false;
    for (int i = 0; i < maps->count; i++)
        any_stated |= maps->list[i].placing.rotate_deg != 0;
    if (leak_of(maps, rejected, 1, &any_mirrored) > (any_stated ? HARDLY_TURNED : PUT_BACK) &&
        !any_mirrored && of == OF_PART)
        return json_object();
    json_t *orders = json_array();
    char named[64] = "";
    for (int m = 0, count = 0, used = 0; m <= HIGHEST_ORDER; m++) {
        if (leak_of(maps, rejected, m, &any_mirrored) < LEAST_LEAK)
            continue;
        orders = json_append(orders, json_integer(m));
        if (count++ < MOST_NAMED)
            used += snprintf(named + used, sizeof named - used, "%d, ", m);
    }
    warning_add(warnings, WARN_TERMS_MIXED,
                "the %s's error is still in the terms with m = %sand so on, which include power "
                "and spherical",
                rotation_subjects[!of], named);
    return json_pack("{so}", "mixed_orders", orders);
}

bool rotation_has_sense(const struct placed_maps *maps)
{
    for (int i = 0; i < maps->count; i++)
        if (fmod(maps->list[i].placing.rotate_deg - maps->list[0].placing.rotate_deg, 180) != 0)
            return maps->align != ALIGN_FIDUCIALS;
    return false;
}
