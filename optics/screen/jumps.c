#include "optics/screen/jumps.h"

/* A jump counts as a whole fringe within this share of one, up to so many fringes. */
#define WHOLE_WITHIN 0.1
enum { MOST_FRINGES = 8 };

/* Of jumps of any size, a fifth are whole fringes by chance. */
#define LEAST_WHOLE 0.4
#define LEAST_WRAPPED 0.6
enum { LEAST_JUMPS = 8, LEAST_CROSSINGS = 4, STREAK_REACH = 2 };

/* A smoothed jump is up to so many pixels wide, between two straight runs of RUN pixels. */
enum { WIDEST_JUMP = 8, RUN = 3 };

/* A rough surface has a few such jumps by chance, but not so many. */
enum { LEAST_SMOOTHED = 32 };

/* How uneven the runs may be, when level and when steep. See allowed_unevenness. */
#define UNEVEN_IF_LEVEL 0.35
#define UNEVEN_IF_STEEP 0.06

/* Gaps up to this share of the radius are crossed, along so many rows and as many columns. */
#define WIDEST_GAP 0.3
enum { CROSSING_LINES = 64, LEAST_BASELINE = 2 };

static const struct position axes[] = {{0, 1}, {1, 0}};
static const struct jumps no_steps = {.where = {{FRAME_MAX_SIDE, -1}, {FRAME_MAX_SIDE, -1}}};

static bool takes_part(const struct jump_search *search, struct position at)
{
    return bitmask_holds(search->pupil, at.row, at.column);
}

static void note_step(struct jumps *steps, struct position at)
{
    struct bounds *where = &steps->where;
    steps->count++;
    where->columns = (struct span){min_int(where->columns.first, at.column),
                                   max_int(where->columns.last, at.column)};
    where->rows =
        (struct span){min_int(where->rows.first, at.row), max_int(where->rows.last, at.row)};
}

/* The rise over so many pixels, and the slopes before and after it. Any may be NaN. */
struct edge {
    int width;
    double rise, before, after;
};

/* The rise, less what the slopes beside it would have made. */
static double jump_of(struct edge edge)
{
    return edge.rise - edge.width * (edge.before + edge.after) / 2;
}

/* From one pixel to the next. */
static struct edge sharp_edge(const struct jump_search *search, struct position at,
                              struct position step)
{
    const struct frame *frame = search->frame;
    double from = pixel_at(frame, at), to = pixel_along(frame, at, step, 1);
    return (struct edge){1, takes_part(search, position_along(at, step, 1)) ? to - from : NAN,
                         from - pixel_along(frame, at, step, -1),
                         pixel_along(frame, at, step, 2) - to};
}

/* The greatest less the least of the slopes in the run that starts at this height. */
static double unevenness(const double *run)
{
    double least = INFINITY, greatest = -INFINITY;
    for (int i = 0; i < RUN; i++) {
        least = fmin(least, run[i + 1] - run[i]);
        greatest = fmax(greatest, run[i + 1] - run[i]);
    }
    return greatest - least;
}

/* Steepness and unevenness are shares of the jump's own slope. Level runs may be noisy. Steep
 * ones must be straight, or one period of a sine would pass for a jump: its runs have a steepness
 * of 0.5 and an unevenness of 0.25 if it is 6 pixels long, and 0.7 and 0.11 if it is 11. */
static double allowed_unevenness(double steepness)
{
    return fmax(UNEVEN_IF_STEEP, fmin(UNEVEN_IF_LEVEL, 0.65 - steepness));
}

/* Of the jumps over `least` that include `at`, the one with the straightest runs beside it. */
static struct edge smoothed_edge(const struct jump_search *search, struct position at,
                                 struct position step, double least)
{
    enum { REACH = WIDEST_JUMP + RUN };
    double line[2 * REACH + 1], straightest = INFINITY;
    for (int i = -REACH; i <= REACH; i++)
        line[REACH + i] = takes_part(search, position_along(at, step, i))
                              ? pixel_along(search->frame, at, step, i)
                              : NAN;
    struct edge best = {1, NAN, NAN, NAN};
    for (int width = 2; width <= WIDEST_JUMP; width++)
        for (const double *from = line + REACH - width; from <= line + REACH; from++) {
            const double *to = from + width;
            struct edge edge = {width, *to - *from, (*from - from[-RUN]) / RUN,
                                (to[RUN] - *to) / RUN};
            double jump = fabs(jump_of(edge)), own_slope = jump / width;
            /* Curvature makes the two runs differ from each other more than within themselves. */
            double unlike = fabs(edge.before - edge.after) / 2 / own_slope;
            if (!(jump > least && unlike < UNEVEN_IF_LEVEL / 2))
                continue;
            double uneven = fmax(unlike, fmax(unevenness(from - RUN), unevenness(to)) / own_slope),
                   steepness = fmax(fabs(edge.before), fabs(edge.after)) / own_slope;
            if (uneven < fmin(straightest, allowed_unevenness(steepness)))
                best = edge, straightest = uneven;
        }
    return best;
}

/* From the least to the greatest of the heights at the cliffs, where wrapped ones have both. */
static void find_range(const struct jump_search *search, double *low, double *high)
{
    *low = INFINITY, *high = -INFINITY;
    for (int i = 0; i < search->cliffs->count + LATTICE_PIXELS; i++) {
        struct position at = i < LATTICE_PIXELS ? lattice_position(search->probes->bounds, i)
                                                : search->cliffs->at[i - LATTICE_PIXELS];
        double height = takes_part(search, at) ? pixel_at(search->frame, at) : NAN;
        *low = fmin(*low, height), *high = fmax(*high, height);
    }
}

/* A real step has heights on its two levels, and none between them. */
static bool fills_range(const struct jump_search *search, double low, double range)
{
    int quarters[2] = {0}; /* the two middle ones */
    for (int i = 0; i < LATTICE_PIXELS; i++) {
        double share = (search->probes->lattice[i] - low) / range;
        if (takes_part(search, lattice_position(search->probes->bounds, i)) &&
            fabs(share - 0.5) < 0.25)
            quarters[share > 0.5]++;
    }
    return min_int(quarters[0], quarters[1]) >= LEAST_JUMPS / 2;
}

static bool reaches_far(const struct jump_search *search, struct bounds where)
{
    return hypot(span_length(where.columns), span_length(where.rows)) >= search->radius / 4;
}

/* A sawtooth climbs alike on both sides of each fall, and more gently. A grating or a dish does
 * not. */
static bool is_sawtooth(struct edge edge)
{
    double slope = (edge.before + edge.after) / 2;
    return slope * edge.rise < 0 && fabs(edge.before - edge.after) < fabs(slope) / 2 &&
           fabs(edge.rise) > 1.5 * edge.width * fabs(slope);
}

/* A filter rounds the teeth off, so a jump may be greater than the range that is left. */
static bool wraps_smoothly(const struct jump_search *search, double range, struct jumps *found)
{
    int tall = 0;
    for (int i = 0; i < search->cliffs->count; i++)
        for (size_t axis = 0; axis < COUNT_OF(axes); axis++) {
            struct edge edge = smoothed_edge(search, search->cliffs->at[i], axes[axis], range / 2);
            tall += !isnan(edge.rise);
            if (fabs(jump_of(edge)) > (1 - WHOLE_WITHIN) * range && is_sawtooth(edge))
                note_step(found, search->cliffs->at[i]);
        }
    return found->count >= LEAST_SMOOTHED && found->count >= LEAST_WRAPPED * tall &&
           reaches_far(search, found->where);
}

bool jumps_wrap(const struct jump_search *search, struct jumps *found)
{
    double low, high;
    find_range(search, &low, &high);
    double range = high - low;
    int tall = 0;
    struct jumps nearly_whole = no_steps;
    *found = no_steps;
    found->size = range;
    if (search->smoothed)
        return wraps_smoothly(search, range, found);
    for (int i = 0; i < search->cliffs->count; i++)
        for (size_t axis = 0; axis < COUNT_OF(axes); axis++) {
            struct edge edge = sharp_edge(search, search->cliffs->at[i], axes[axis]);
            /* Noise makes the neighbours wrap to and fro as well. */
            double before = remainder(edge.before, range), after = remainder(edge.after, range),
                   jump = fabs(edge.rise - (before + after) / 2);
            if (!(fabs(edge.rise) > range / 2) || isnan(jump))
                continue;
            tall++;
            if (fabs(edge.rise) > 0.75 * range && edge.before != 0 &&
                edge.after != 0) /* no plateau */
                note_step(&nearly_whole, search->cliffs->at[i]);
            if (fabs(jump / range - 1) < WHOLE_WITHIN && fabs(before - after) < range / 4)
                note_step(found, search->cliffs->at[i]);
        }
    /* Noise blurs each jump, but leaves many of them nearer the whole range than half of it. */
    bool sharp = found->count >= LEAST_JUMPS && found->count >= LEAST_WRAPPED * tall,
         many = nearly_whole.count >= fmin(search->radius, MOST_CLIFFS / 16.0),
         blurred = many && 2 * nearly_whole.count >= tall, is_fringe = false;
    if (!sharp)
        found->where = nearly_whole.where;
    for (int i = 0; i < search->fringe_count; i++)
        is_fringe |= range > (1 - WHOLE_WITHIN / 4) * search->fringes[i] &&
                     range < 1.001 * search->fringes[i];
    if (!(sharp || many) || !reaches_far(search, found->where))
        return false;
    return fills_range(search, low, range) ? sharp || blurred || is_fringe
                                           : is_fringe && (sharp || blurred);
}

struct tally {
    struct jumps whole;
    int tall; /* of half a fringe or more */
};

static void tally_jump(struct tally *tally, struct edge edge, struct position at)
{
    double fringes = fabs(jump_of(edge)) / tally->whole.size;
    /* Beside a spike of one pixel, the slope on one side is the jump itself. */
    if (!(fringes > 0.5 && fabs(edge.before - edge.after) < tally->whole.size / 4))
        return;
    tally->tall++;
    if (fabs(fringes - round(fringes)) < WHOLE_WITHIN && fringes < MOST_FRINGES + 0.5)
        note_step(&tally->whole, at);
}

/* The mean slope over up to so many pixels that take part, going away from `at`. */
static double slope_from(const struct jump_search *search, struct position at, struct position step,
                         int most)
{
    int length = 0;
    while (length < most && takes_part(search, position_along(at, step, length + 1)))
        length++;
    return length < LEAST_BASELINE
               ? NAN
               : (pixel_along(search->frame, at, step, length) - pixel_at(search->frame, at)) /
                     (double)length;
}

/* Each side's slope, carried to the middle of a gap, is exact for a paraboloid. */
static void cross_gaps(const struct jump_search *search, struct position start,
                       struct position step, int length, struct tally *tally)
{
    struct position back = {-step.row, -step.column};
    for (int i = 0, last = -1; i < length; i++) {
        struct position to = position_along(start, step, i);
        if (!takes_part(search, to))
            continue;
        int width = i - last, baseline = max_int(width / 2, LEAST_BASELINE);
        if (last >= 0 && width > 1 && width <= WIDEST_GAP * search->radius + 2) {
            struct position from = position_along(start, step, last);
            struct edge edge = {
                width, (double)pixel_at(search->frame, to) - pixel_at(search->frame, from),
                -slope_from(search, from, back, baseline), slope_from(search, to, step, baseline)};
            tally_jump(tally, edge, from);
        }
        last = i;
    }
}

/* An unwrapper that works row by row slips along a line one pixel wide, which has no slope of its
 * own. */
static struct edge past_streak(const struct jump_search *search, struct position at,
                               struct position step, double fringe)
{
    struct edge edge = sharp_edge(search, at, step);
    struct position line = position_along(at, step, 1), along = {step.column, step.row};
    bool is_streak = fabs(edge.rise + edge.after - 2 * edge.before) < fringe / 4;
    for (int i = -STREAK_REACH; is_streak && i <= STREAK_REACH; i++)
        is_streak = fabs((double)pixel_along(search->frame, line, along, i) -
                         pixel_along(search->frame, at, along, i) - edge.rise) < fringe / 4;
    edge.after = is_streak ? edge.before : edge.after;
    return edge;
}

static bool holds(const struct tally *tally, int least, struct jumps *found)
{
    *found = tally->whole;
    return found->count >= least && found->count >= LEAST_WHOLE * tally->tall;
}

/* Dense wraps leave only a few clear jumps, but show themselves by a range of about one fringe. */
static int least_smoothed_jumps(const struct jump_search *search, double fringe)
{
    double low, high;
    find_range(search, &low, &high);
    return high - low < (1 + 2 * WHOLE_WITHIN) * fringe ? LEAST_JUMPS : LEAST_SMOOTHED;
}

static bool steps_of(const struct jump_search *search, double fringe, struct jumps *found)
{
    struct tally between = {no_steps, 0};
    between.whole.size = fringe;
    struct tally across = between;
    for (int i = 0; i < search->cliffs->count; i++)
        for (size_t axis = 0; axis < COUNT_OF(axes); axis++) {
            struct position at = search->cliffs->at[i];
            tally_jump(&between,
                       search->smoothed ? smoothed_edge(search, at, axes[axis], fringe / 2)
                                        : past_streak(search, at, axes[axis], fringe),
                       at);
        }
    if (search->smoothed)
        return holds(&between, least_smoothed_jumps(search, fringe), found);
    if (holds(&between, LEAST_JUMPS, found))
        return true;
    struct span rows = search->probes->bounds.rows, columns = search->probes->bounds.columns;
    for (int row = rows.first; row <= rows.last; row += span_length(rows) / CROSSING_LINES + 1)
        cross_gaps(search, (struct position){row, columns.first}, axes[0], span_length(columns),
                   &across);
    for (int column = columns.first; column <= columns.last;
         column += span_length(columns) / CROSSING_LINES + 1)
        cross_gaps(search, (struct position){rows.first, column}, axes[1], span_length(rows),
                   &across);
    return holds(&across, LEAST_CROSSINGS, found);
}

bool jumps_of_fringes(const struct jump_search *search, struct jumps *found)
{
    for (int i = 0; i < search->fringe_count; i++)
        if (steps_of(search, search->fringes[i], found))
            return true;
    return false;
}
