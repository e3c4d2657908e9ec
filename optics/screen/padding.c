/*
 * Real heights repeat too: where they are quantised, and in a simulation without noise. What tells
 * padding from them is how a stretch of the one value ends. So from some pixels that have it, we
 * walk along the row or the column to where it changes, and count the kinds of ending.
 */
#include "optics/screen/padding.h"

#include <stdlib.h>
#include <string.h>

enum { CHANGES = 8, LONGEST_TERRACE = 256, LONGEST_PIT = 64, LEAST_PLATEAU = 3 };
enum { LEAST_ON_EDGE = 4, MOST_WALKED = 8, MOST_TERRACES = 8 };

/* So many real pits may have one depth, where heights are quantised. */
enum { MOST_BY_CHANCE = 3 };

/* So many different heights beside one value cannot be the edge of a quantised pit or bump. */
enum { LEAST_NEIGHBOURS = 6 };

/* A cliff is so many times the usual change from one pixel to the next. */
#define CLIFF 3.5F

/* A pit that is to be taken for a marker is so many times that, as noise never is. */
#define FAR 8.0F

/* In noise the second differences are 1.7 times the first; in anything smooth they are less. */
#define ROUGH 1.2F

/* At most this share of the part may be mistaken for padding, or the reverse, with no doubt. */
#define MOST_MISTAKEN 0.004

/* A steep edge would climb the heights' whole range in this share of the frame's width. */
#define STEEP (1.0F / 16)

enum ending {
    ENDS_UNSEEN,   /* at the edge of the data */
    ENDS_SMOOTHLY, /* as heights do */
    ENDS_IN_CLIFF,
    ENDS_IN_NOISE, /* which the stretch itself lacks */
    ENDS_LEVEL,    /* in another value that never changes */
    ENDING_KINDS
};

struct endings {
    int counts[ENDING_KINDS];
    int neighbour_count;
    float neighbours[LEAST_NEIGHBOURS]; /* different values just past the end */
    float greatest_jump;                /* of any ending */
    int upward;                         /* among the cliffs */
    int kinks;                          /* among the smooth ones */
    int run_ups;           /* where the heights slope down or up to the value, as clamped ones do */
    int halts;             /* those of them that keep their slope up to a plateau */
    float run_up_slopes;   /* their sum */
    float cliffs, changes; /* the sums of the cliffs, and of the usual changes beyond */
    float cliff;           /* the least */
};

static const struct position compass[] = {{0, 1}, {0, -1}, {1, 0}, {-1, 0}};

static int rising(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* The first changes from `first` on, among the pixels that have another value than the stretch. */
struct beyond {
    int count, pixels;
    bool returns;
    float sizes[CHANGES]; /* rising */
    float sum, bends;     /* of the first differences' sizes, and of the second's */
};

static struct beyond look_beyond(const struct frame *frame, struct position first,
                                 struct position step, float value)
{
    struct beyond seen = {0};
    float before = pixel_at(frame, first), slope = NAN;
    int most = max_int(frame->width, frame->height);
    while (seen.count < CHANGES && ++seen.pixels < (seen.count ? LONGEST_TERRACE : most)) {
        float pixel = pixel_along(frame, first, step, seen.pixels), change = pixel - before;
        seen.returns |= pixel == value;
        if (isnan(pixel) || pixel == value || pixel == before)
            continue;
        seen.sum += seen.sizes[seen.count++] = fabsf(change);
        seen.bends += isnan(slope) ? 0 : fabsf(change - slope);
        slope = change, before = pixel;
    }
    qsort(seen.sizes, seen.count, sizeof *seen.sizes, rising);
    return seen;
}

static bool is_noise(const struct beyond *seen)
{
    int different = 1;
    for (int i = 1; i < seen->count; i++)
        different += seen->sizes[i] > 1.01F * seen->sizes[i - 1];
    return seen->count == CHANGES && seen->pixels <= CHANGES + 2 && different >= CHANGES / 2 &&
           seen->bends > ROUGH * seen->sum;
}

/* The heights set off at once, and at a steady slope. */
static bool is_kink(const struct beyond *seen)
{
    return seen->count == CHANGES && seen->pixels == CHANGES &&
           3 * seen->sizes[0] > seen->sizes[CHANGES - 1];
}

static void note_neighbour(struct endings *endings, float neighbour)
{
    for (int i = 0; i < endings->neighbour_count; i++)
        if (endings->neighbours[i] == neighbour)
            return;
    if (endings->neighbour_count < LEAST_NEIGHBOURS)
        endings->neighbours[endings->neighbour_count++] = neighbour;
}

static void walk(const struct frame *frame, struct position from, struct position step, int most,
                 struct endings *endings)
{
    float value = pixel_at(frame, from), next;
    int length = 1;
    while ((next = pixel_along(frame, from, step, length)) == value && length < most)
        length++;
    enum ending ending = ENDS_UNSEEN;
    if (!isnan(next) && next != value) {
        struct beyond seen = look_beyond(frame, position_along(from, step, length), step, value);
        float jump = fabsf(next - value), usual = seen.sizes[seen.count / 2];
        ending = seen.count == 0        ? (seen.returns && length == 1 ? ENDS_UNSEEN : ENDS_LEVEL)
                 : jump > CLIFF * usual ? ENDS_IN_CLIFF
                 : length >= LEAST_PLATEAU && is_noise(&seen) ? ENDS_IN_NOISE
                                                              : ENDS_SMOOTHLY;
        if (ending != ENDS_SMOOTHLY)
            note_neighbour(endings, next);
        endings->greatest_jump = fmaxf(endings->greatest_jump, jump);
        endings->kinks += ending == ENDS_SMOOTHLY && length >= LEAST_PLATEAU && is_kink(&seen);
        /* The next change in the same direction as the jump; negative if the heights turn back. */
        float onward =
            (pixel_along(frame, from, step, length + 1) - next) * (next > value ? 1 : -1);
        if (jump < CLIFF * onward)
            endings->run_ups++, endings->run_up_slopes += onward;
        float further = fabsf(pixel_along(frame, from, step, length + 2) - next) - onward;
        endings->halts += length >= LEAST_PLATEAU && jump < CLIFF * onward &&
                          further < 2 * onward && onward < 2 * further;
        if (ending == ENDS_IN_CLIFF) {
            endings->cliff = endings->cliff > 0 ? fminf(endings->cliff, jump) : jump;
            endings->upward += next > value;
            endings->cliffs += jump, endings->changes += usual;
        }
    }
    endings->counts[ending]++;
}

static void walk_around(const struct frame *frame, struct position from, int most,
                        struct endings *endings)
{
    for (size_t i = 0; i < COUNT_OF(compass); i++)
        walk(frame, from, compass[i], most, endings);
}

/* Nines, the ends of the integers' ranges, and large powers of ten. Even one such pixel at a cliff
 * is no height. */
static bool is_sentinel(float value)
{
    static const float sizes[] = {999,   999.25F, 9999,  99999,   999999,
                                  32767, 32768,   65535, 0x1p31F, 0x1p32F};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (fabsf(value) == sizes[i])
            return true;
    return fabsf(value) >= 1e9F &&
           fabsf(value) == (float)pow(10, round(log10(fabs((double)value))));
}

bool padding_is_customary(float value)
{
    return value == 0 || is_sentinel(value);
}

/* A real pit rides on the surface, so its floor has as many heights as the surface around it. */
static bool is_artificial(float value, const struct endings *endings)
{
    return padding_is_customary(value) || endings->neighbour_count == LEAST_NEIGHBOURS;
}

static int abrupt(const struct endings *endings)
{
    return endings->counts[ENDS_IN_CLIFF] + endings->counts[ENDS_IN_NOISE];
}

/* Whether any other value than this one repeats on the lattice. */
static bool is_quantised(const struct probes *probes, float value)
{
    for (int i = 0; i < LATTICE_PIXELS; i++)
        for (int j = 0; j < i && probes->lattice[i] != value; j++)
            if (probes->lattice[j] == probes->lattice[i])
                return true;
    return false;
}

/* The first pixel up or down a column that has another value, or one well along it. */
static float column_end(const struct frame *frame, struct position from, int step, float value)
{
    int steps = 1;
    while (steps < LONGEST_TERRACE &&
           pixel_along(frame, from, (struct position){step, 0}, steps) == value)
        steps++;
    return pixel_along(frame, from, (struct position){step, 0}, steps);
}

/* A row across a hole may end near the value by chance, but then has no heights above or below. */
static bool lies_among_heights(const struct frame *frame, int row, struct span run, float value,
                               float within)
{
    struct position middle = {row, (run.first + run.last) / 2};
    return fabsf(pixel_at(frame, (struct position){row, run.first - 1}) - value) <= within &&
           fabsf(pixel_at(frame, (struct position){row, run.last + 1}) - value) <= within &&
           (fabsf(column_end(frame, middle, -1, value) - value) <= within ||
            fabsf(column_end(frame, middle, 1, value) - value) <= within);
}

/* How many pixels next to `from` have its value too, going one way. */
static int equal_along(const struct frame *frame, struct position from, struct position step)
{
    float value = pixel_at(frame, from);
    int count = 0;
    while (pixel_along(frame, from, step, count + 1) == value)
        count++;
    return count;
}

/* Heights that merely share the padding's value, along the rows and columns of the lattice. */
struct sharing {
    float value;
    int least_hole;     /* the width from which a level area may be a hole */
    float within;       /* the greatest jump at the ends of narrower runs of heights */
    int part, doubtful; /* counts of pixels */
};

/* Whether padding_blank may be wrong about this pixel, which looks like a height along one line. */
static bool may_be_mistaken(const struct frame *frame, struct position at,
                            const struct sharing *sharing)
{
    int equal[COUNT_OF(compass)];
    for (size_t i = 0; i < COUNT_OF(compass); i++)
        equal[i] = equal_along(frame, at, compass[i]);
    struct span run = {at.column - equal[1], at.column + equal[0]};
    bool is_wide = min_int(span_length(run), equal[2] + equal[3] + 1) >= sharing->least_hole;
    if (lies_among_heights(frame, at.row, run, sharing->value, sharing->within))
        return is_wide; /* it is kept, but may be a hole */
    /* It is dropped, but may be a terrace: one with no cliff around it. */
    struct endings endings = {0};
    walk_around(frame, at, FRAME_MAX_SIDE, &endings);
    return abrupt(&endings) == 0;
}

/* A run of the value looks like heights if it ends smoothly both ways. */
static void scan_line(const struct frame *frame, struct position start, struct position step,
                      int pixels, struct sharing *sharing)
{
    for (int done = 0, length; done < pixels; done += length) {
        struct position first = position_along(start, step, done);
        float pixel = pixel_at(frame, first);
        length = 1 + equal_along(frame, first, step);
        if (pixel != sharing->value) {
            sharing->part += isnan(pixel) ? 0 : length;
            continue;
        }
        struct position middle = position_along(first, step, length / 2);
        struct endings ends = {0};
        walk(frame, middle, step, length, &ends);
        walk(frame, middle, (struct position){-step.row, -step.column}, length, &ends);
        if (ends.counts[ENDS_SMOOTHLY] < 2)
            continue;
        if (length < sharing->least_hole)
            sharing->within = fmaxf(sharing->within, ends.greatest_jump);
        sharing->part += length;
        sharing->doubtful += may_be_mistaken(frame, middle, sharing) ? length : 0;
    }
}

static void scan_lattice(const struct frame *frame, struct bounds bounds, struct sharing *sharing)
{
    sharing->part = sharing->doubtful = 0;
    for (int i = 0; i < LATTICE_SIDE; i++) {
        struct position diagonal = lattice_position(bounds, i * (LATTICE_SIDE + 1));
        scan_line(frame, (struct position){diagonal.row, bounds.columns.first}, compass[0],
                  span_length(bounds.columns), sharing);
        scan_line(frame, (struct position){bounds.rows.first, diagonal.column}, compass[2],
                  span_length(bounds.rows), sharing);
    }
}

/* The value at this pixel marks no data, but quantised heights may have it too. */
static enum padding_finding found_at(const struct frame *frame, const struct probes *probes,
                                     struct position at, struct padding *found)
{
    int spacing = span_length(probes->bounds.rows) / LATTICE_SIDE;
    struct sharing sharing = {.value = pixel_at(frame, at),
                              .least_hole = max_int(spacing, LEAST_PLATEAU)};
    if (is_quantised(probes, sharing.value))
        scan_lattice(frame, probes->bounds, &sharing);
    if (sharing.doubtful > 0) /* count again, now that `within` is known from the start */
        scan_lattice(frame, probes->bounds, &sharing);
    *found = (struct padding){at, sharing.within};
    return sharing.doubtful > MOST_MISTAKEN * sharing.part ? PADDING_FOUND_ROUGHLY : PADDING_FOUND;
}

/* A frame that has no data at its corner has a mark for that already. */
static bool may_mark_no_data(const struct frame *frame, float value)
{
    return padding_is_customary(value) && !isnan(pixel_at(frame, (struct position){0, 0}));
}

/* Heights that were clamped to a range come right up to its end, and none lies past it. */
static bool may_be_clamped(const struct frame *frame, const struct probes *probes, float value,
                           const struct endings *endings)
{
    float above = 0, below = 0;
    for (int i = 0; i < LATTICE_PIXELS; i++) {
        above = fmaxf(above, probes->lattice[i] - value);
        below = fmaxf(below, value - probes->lattice[i]);
    }
    if ((above > 0 && below > 0) || endings->run_ups == 0)
        return false;
    if (value != 0 || !may_mark_no_data(frame, value))
        return true;
    /* A dome may slope down to padding of 0 too, but less steeply than an edge that rolls off. */
    float slope = endings->run_up_slopes / (float)endings->run_ups;
    return endings->run_ups >= LEAST_ON_EDGE &&
           slope * STEEP * (float)span_length(probes->bounds.columns) > above + below;
}

/* Clamped heights need no cliff and no noise: a steady slope that stops dead shows them too. */
static bool ends_as_if_clamped(const struct frame *frame, const struct probes *probes, float value,
                               const struct endings *endings)
{
    return endings->halts >= LEAST_ON_EDGE && 2 * endings->halts > endings->counts[ENDS_SMOOTHLY] &&
           !is_quantised(probes, value) && may_be_clamped(frame, probes, value, endings);
}

/* The index of one that is the commonest, and how many there are of it. NaN is never counted. */
static int commonest(const float *values, int count, int *most)
{
    int index = 0;
    *most = 0;
    for (int i = 0; i < count; i++) {
        int equal = 0;
        for (int j = i; !isnan(values[i]) && j < count; j++)
            equal += values[j] == values[i];
        if (equal > *most)
            *most = equal, index = i;
    }
    return index;
}

static enum padding_finding on_edge(const struct frame *frame, const struct probes *probes,
                                    struct padding *found)
{
    const struct edge_samples *edge = probes->edge;
    int count, first = commonest(probes->on_edge, edge->count, &count);
    if (count < LEAST_ON_EDGE)
        return PADDING_NONE;
    float value = probes->on_edge[first];
    struct endings endings = {0};
    for (int i = first; i < edge->count; i++)
        if (probes->on_edge[i] == value)
            walk(frame, edge->pixels[i].at, edge->pixels[i].inward, FRAME_MAX_SIDE, &endings);
    found->at = edge->pixels[first].at;
    bool surrounds = 2 * count > edge->count;
    /* A dome may come down to its padding with no cliff. A frame with no other mark then says so.
     */
    int kinks = may_mark_no_data(frame, value) ? endings.kinks : 0;
    if (abrupt(&endings) + kinks > endings.counts[ENDS_SMOOTHLY] - kinks &&
        (surrounds || is_artificial(value, &endings)))
        return may_be_clamped(frame, probes, value, &endings)
                   ? PADDING_UNSURE
                   : found_at(frame, probes, found->at, found);
    if (ends_as_if_clamped(frame, probes, value, &endings))
        return PADDING_UNSURE;
    /* A usual mark with no cliff may be padding all the same, as beside heights of a few counts. */
    if (may_mark_no_data(frame, value) &&
        (surrounds || (4 * count > edge->count && is_quantised(probes, value))))
        return PADDING_UNSURE;
    return surrounds && endings.counts[ENDS_LEVEL] > endings.counts[ENDS_SMOOTHLY] ? PADDING_UNSURE
                                                                                   : PADDING_NONE;
}

static bool is_plateau(const struct frame *frame, const struct probes *probes, int index)
{
    bool level = probes->level[index];
    for (size_t i = 0; level && i < COUNT_OF(compass); i++)
        level = pixel_along(frame, lattice_position(probes->bounds, index), compass[i], 1) ==
                probes->lattice[index];
    return level;
}

static enum padding_finding in_hole(const struct frame *frame, const struct probes *probes,
                                    struct padding *found)
{
    bool walked[LATTICE_PIXELS] = {false};
    for (int first = 0, terraces = 0; first < LATTICE_PIXELS; first++) {
        float value = probes->lattice[first];
        if (walked[first] || (terraces >= MOST_TERRACES && !padding_is_customary(value)) ||
            !is_plateau(frame, probes, first))
            continue;
        struct endings endings = {0};
        for (int i = first, count = 0; i < LATTICE_PIXELS; i++) {
            walked[i] |= probes->lattice[i] == value;
            if (probes->lattice[i] == value && count < MOST_WALKED &&
                is_plateau(frame, probes, i)) {
                walk_around(frame, lattice_position(probes->bounds, i), FRAME_MAX_SIDE, &endings);
                count++;
            }
        }
        /* A small hole has but one point of the lattice, so its corners give more neighbours. */
        struct position at = lattice_position(probes->bounds, first);
        for (int side = -1; side <= 1; side += 2)
            for (int axis = 0; axis < 2; axis++)
                walk_around(frame, position_along(at, compass[2 * axis], side), LONGEST_TERRACE,
                            &endings);
        if (abrupt(&endings) > 2 * endings.counts[ENDS_SMOOTHLY] && is_artificial(value, &endings))
            return may_be_clamped(frame, probes, value, &endings)
                       ? PADDING_UNSURE
                       : found_at(frame, probes, at, found);
        terraces++;
    }
    return PADDING_NONE;
}

enum padding_finding padding_in_plateaus(const struct frame *frame, const struct probes *probes,
                                         struct padding *found)
{
    enum padding_finding finding = on_edge(frame, probes, found);
    return finding == PADDING_NONE ? in_hole(frame, probes, found) : finding;
}

/* A pit, or a spike, has cliffs on nearly every side, and all one way. */
static bool is_pit(const struct frame *frame, struct position at)
{
    struct endings own = {0};
    walk_around(frame, at, LONGEST_PIT, &own);
    int cliffs = own.counts[ENDS_IN_CLIFF];
    return cliffs > 0 && cliffs >= 3 * own.counts[ENDS_SMOOTHLY] && own.upward % cliffs == 0;
}

/* A map may have more than one mark, and they say nothing about each other. */
static bool is_other_height(float other, float value)
{
    return other != value && !is_sentinel(other);
}

/* Dust makes pits of all depths, of which some may be equal. A marker has its depth to itself. */
static bool stands_alone(const float *pits, int count, float value, int equal, float cliff)
{
    int near = 0;
    for (int i = 0; i < count; i++)
        near += is_other_height(pits[i], value) && fabsf(pits[i] - value) < cliff / 4;
    return 4 * near < equal;
}

/* One pixel may have a usual mark's value by chance, but not with all other heights far off. */
static bool is_far_outside(const struct frame *frame, const struct cliffs *cliffs, float value,
                           float cliff)
{
    for (int i = 0; i < cliffs->count; i++) {
        float other = pixel_at(frame, cliffs->at[i]);
        if (is_other_height(other, value) && fabsf(other - value) < cliff / 2)
            return false;
    }
    return true;
}

enum padding_finding padding_at_cliffs(const struct frame *frame, const struct probes *probes,
                                       const struct cliffs *cliffs, struct padding *found)
{
    float pits[MOST_CLIFFS] = {0};
    struct position places[MOST_CLIFFS];
    int count = 0, equal;
    for (int i = 0; i < cliffs->count; i++)
        if (is_pit(frame, cliffs->at[i])) {
            places[count] = cliffs->at[i];
            pits[count++] = pixel_at(frame, cliffs->at[i]);
        }
    int first = commonest(pits, count, &equal);
    for (int i = 0; equal == 1 && i < count; i++)
        first = is_sentinel(pits[i]) ? i : first;
    if (equal == 0)
        return PADDING_NONE;
    int least = is_sentinel(pits[first])                                 ? 1
                : pits[first] == 0 || !is_quantised(probes, pits[first]) ? 2
                                                                         : MOST_BY_CHANCE + 1;
    if (equal < least)
        return PADDING_NONE;
    struct endings endings = {0};
    for (int i = first; i < count; i++)
        if (pits[i] == pits[first])
            walk_around(frame, places[i], LONGEST_PIT, &endings);
    return is_artificial(pits[first], &endings) && endings.cliffs > FAR * endings.changes &&
                   (equal > 1 || is_far_outside(frame, cliffs, pits[first], endings.cliff)) &&
                   stands_alone(pits, count, pits[first], equal, endings.cliff)
               ? found_at(frame, probes, places[first], found)
               : PADDING_NONE;
}

void padding_blank(struct frame *frame, float value, float kept_within, float *pixels)
{
    int width = frame->width;
    if (pixels != frame->pixels)
        memcpy(pixels, frame->pixels, sizeof *pixels * frame_size(frame));
    frame->pixels = pixels;
    for (int row = 0; row < frame->height; row++) {
        float *line = pixels + (frame_row(frame, row) - frame->pixels);
        for (int first = 0, end; first < width; first = end + 1) {
            for (end = first; end < width && line[end] == value;)
                end++;
            if (end > first &&
                !lies_among_heights(frame, row, (struct span){first, end - 1}, value, kept_within))
                for (int column = first; column < end; column++)
                    line[column] = NAN;
        }
    }
}
