#include "optics/combine/registration.h"

/* How far a motion may turn a map and still be the expected one. */
#define NEAR_DEG 20

/* A hole and its counterpart lie within this distance, and differ in size by up to this factor. */
#define SAME_HOLE_PX 1.5
#define SAME_HOLE_SIZE 2

/* A round outline fixes the centre far better than holes do, but may be the camera's. It counts if
 * they agree this well. */
#define SAME_CENTRE_PX 0.2

/* A pattern that is nearly symmetric fits worse the wrong way round: by over this distance, and
 * this factor. */
#define GOOD_FIT_PX 0.3
#define FAR_WORSE 3

enum { MOST_PAIRINGS = 32, UNPAIRED = -1 };

/* Which of the first map's landmarks each of the map's own is. */
struct pairing {
    int partners[MOST_LANDMARKS], count;
    struct motion motion;
};

/* By least squares, of those that take `from` to `to`. */
static void fit_turn(const struct landmarks *own, const struct landmarks *first,
                     double complex from, double complex to, struct pairing *pairing)
{
    double complex turn = 0;
    double squares = 0;
    for (int i = 0; i < own->count; i++)
        if (pairing->partners[i] != UNPAIRED)
            turn += (first->at[pairing->partners[i]] - to) * conj(own->at[i] - from);
    turn /= cabs(turn);
    for (int i = 0; i < own->count; i++)
        if (pairing->partners[i] != UNPAIRED)
            squares +=
                pow(cabs(turn * (own->at[i] - from) + to - first->at[pairing->partners[i]]), 2);
    pairing->motion = (struct motion){turn, to - turn * from, sqrt(squares / pairing->count)};
}

static void fit_motion(const struct landmarks *own, const struct landmarks *first,
                       struct pairing *pairing)
{
    double complex from = 0, to = 0;
    for (int i = 0; i < own->count; i++)
        if (pairing->partners[i] != UNPAIRED)
            from += own->at[i] / pairing->count,
                to += first->at[pairing->partners[i]] / pairing->count;
    fit_turn(own, first, from, to, pairing);
    if (own->kind == LANDMARKS_HOLES &&
        cabs(pairing->motion.turn * own->centre + pairing->motion.shift - first->centre) <
            SAME_CENTRE_PX)
        fit_turn(own, first, own->centre, first->centre, pairing);
}

static bool is_near(struct motion motion)
{
    return fabs(motion_degrees(motion)) <= NEAR_DEG;
}

/* Each corner's partner is the one that lies the same way from the middle. */
static bool register_corners(const struct landmarks *own, const struct landmarks *first,
                             struct motion *motion, struct error *err)
{
    double complex from = 0, to = 0;
    struct pairing pairing = {.count = 4};
    for (int i = 0; i < 4; i++)
        from += own->at[i] / 4, to += first->at[i] / 4;
    int sense = cimag((own->at[1] - from) * conj(own->at[0] - from)) *
                            cimag((first->at[1] - to) * conj(first->at[0] - to)) >
                        0
                    ? 1
                    : 3;
    motion->turn = -1;
    for (int start = 0; start < 4; start++) {
        for (int i = 0; i < 4; i++)
            pairing.partners[i] = (start + sense * i) % 4;
        fit_motion(own, first, &pairing);
        if (creal(pairing.motion.turn) > creal(motion->turn))
            *motion = pairing.motion;
    }
    return is_near(*motion) ||
           error_set(err, ERR_AMBIGUOUS,
                     "its corners are turned by %.0f degrees from the first map's, so which is "
                     "which is unclear; give rotate_deg to within %d",
                     fabs(motion_degrees(*motion)), NEAR_DEG);
}

static struct pairing pair_under(const struct landmarks *own, const struct landmarks *first,
                                 struct motion motion)
{
    struct pairing pairing = {0};
    for (int i = 0; i < own->count; i++) {
        pairing.partners[i] = UNPAIRED;
        for (int j = 0; j < first->count; j++)
            if (cabs(motion.turn * own->at[i] + motion.shift - first->at[j]) < SAME_HOLE_PX &&
                fmax(own->size[i], first->size[j]) <=
                    SAME_HOLE_SIZE * fmin(own->size[i], first->size[j]))
                pairing.partners[i] = j;
        pairing.count += pairing.partners[i] != UNPAIRED;
    }
    return pairing;
}

/* How many holes both pair: in the same way, or at all. */
static int shared_holes(const struct pairing *a, const struct pairing *b, int holes, bool same_way)
{
    int shared = 0;
    for (int i = 0; i < holes; i++)
        shared += a->partners[i] != UNPAIRED &&
                  (same_way ? a->partners[i] == b->partners[i] : b->partners[i] != UNPAIRED);
    return shared;
}

struct pairings {
    struct pairing list[MOST_PAIRINGS];
    int count;
    int holes, most; /* that the map has, and that any of them pairs */
};

/* Tries the motion that takes two holes to two others. */
static void try_motion(const struct landmarks *own, const struct landmarks *first,
                       const double complex from[2], const double complex to[2],
                       struct pairings *found)
{
    double complex turn = (to[1] - to[0]) / (from[1] - from[0]);
    if (!(fabs(cabs(to[1] - to[0]) - cabs(from[1] - from[0])) < 2 * SAME_HOLE_PX))
        return;
    turn /= cabs(turn);
    struct pairing pairing = pair_under(
        own, first, (struct motion){turn, (to[0] + to[1] - turn * (from[0] + from[1])) / 2, 0});
    if (pairing.count < LEAST_FIDUCIALS)
        return;
    fit_motion(own, first, &pairing);
    int place = 0;
    while (place < found->count &&
           shared_holes(&found->list[place], &pairing, own->count, true) < 2)
        place++;
    if (place == MOST_PAIRINGS) /* a regular pattern has many; the least gives way */
        for (int i = place = 0; i < MOST_PAIRINGS; i++)
            place = found->list[i].count < found->list[place].count ? i : place;
    if (place == found->count || pairing.count > found->list[place].count)
        found->list[place] = pairing;
    found->count = max_int(found->count, place + 1);
    found->most = max_int(found->most, pairing.count);
}

static void drop_far_worse(struct pairings *found)
{
    struct pairings all = *found;
    found->count = 0;
    for (const struct pairing *each = all.list; each < all.list + all.count; each++) {
        bool is_worse = false;
        for (const struct pairing *other = all.list; other < all.list + all.count; other++)
            is_worse |=
                shared_holes(each, other, all.holes, false) == each->count &&
                each->motion.residual_px > fmax(GOOD_FIT_PX, FAR_WORSE * other->motion.residual_px);
        if (!is_worse)
            found->list[found->count++] = *each;
    }
}

/*
 * A symmetric pattern fits in several ways, with the same holes. Dust on the camera fits too, with
 * other holes, and only a stated turn can tell it from the part's marks.
 */
static bool choose_pairing(const struct pairings *found, bool turn_is_stated, struct motion *motion,
                           struct error *err)
{
    const struct pairing *best = NULL, *end = found->list + found->count;
    for (const struct pairing *each = found->list; each < end; each++)
        if ((turn_is_stated ? is_near(each->motion) : each->count == found->most) &&
            (!best || each->count > best->count ||
             (each->count == best->count && creal(each->motion.turn) > creal(best->motion.turn))))
            best = each;
    if (!best)
        return error_set(err, ERR_UNDETERMINED,
                         "no %d of its fiducials lie as the first map's do%s; check flip%s",
                         LEAST_FIDUCIALS, found->count ? " at this rotate_deg" : "",
                         found->count ? " and rotate_deg" : ", and the zoom");
    for (const struct pairing *other = found->list; other < end; other++) {
        bool is_rival = other != best && (other->count >= best->count ||
                                          shared_holes(other, best, found->holes, false) < 2),
             is_symmetric = shared_holes(other, best, found->holes, false) == other->count;
        if (is_rival &&
            (!is_near(best->motion) || is_near(other->motion) || !(turn_is_stated || is_symmetric)))
            return error_set(err, ERR_AMBIGUOUS,
                             "its holes fit the first map's both when turned by %.1f more degrees "
                             "and by %.1f; give rotate_deg, or fill "
                             "those that are dust with fill_px",
                             motion_degrees(best->motion), motion_degrees(other->motion));
    }
    *motion = best->motion;
    return true;
}

static bool register_holes(const struct landmarks *own, const struct landmarks *first,
                           bool turn_is_stated, struct motion *motion, struct error *err)
{
    struct pairings found = {.holes = own->count};
    for (int a = 0; a < own->count; a++)
        for (int b = 0; b < a; b++)
            for (int i = 0; i < first->count * first->count; i++)
                try_motion(
                    own, first, (double complex[]){own->at[a], own->at[b]},
                    (double complex[]){first->at[i / first->count], first->at[i % first->count]},
                    &found);
    drop_far_worse(&found);
    return choose_pairing(&found, turn_is_stated, motion, err);
}

bool landmarks_register(const struct landmarks *own, const struct landmarks *first,
                        bool turn_is_stated, struct motion *motion, struct error *err)
{
    if (own->kind != first->kind)
        return error_set(err, ERR_GRID_MISMATCH,
                         "only one of it and the first map is round, so they are not of one part");
    if (own->kind == LANDMARKS_CENTRE)
        *motion =
            (struct motion){1, first->at[0] - own->at[0], fabs(own->size[0] - first->size[0])};
    return own->kind == LANDMARKS_CENTRE ||
           (own->kind == LANDMARKS_CORNERS
                ? register_corners(own, first, motion, err)
                : register_holes(own, first, turn_is_stated, motion, err));
}
