#include "optics/pupil/pieces.h"

#include "optics/map/morphology.h"

#include <math.h>
#include <stdlib.h>

/* An island is a part if it has this share of the largest one's pixels, or this many. */
#define LEAST_SHARE 0.01
enum { ENOUGH_PIXELS = 1000 };

/* Two halves of one part are this near along more than this share of their size. Round parts that
 * nearly touch have a fifth. */
enum { NARROW_GAP_PX = 4 };
#define LONG_CONTACT 0.5

/* A lobe is so many times as deep as the waist that joins it to another, and has this share of the
 * piece's size, or this many pixels. Holes under that share of its area are dropouts. */
#define LOBE_WAISTS 2.2
#define LEAST_LOBE 0.05
#define DROPOUT_SHARE 0.005
enum { LEAST_LOBE_PX = 8 };

/* A disc that has lost 5% of its area has a chord of this share of its size. */
#define LONG_CHORD 0.7
#define NEARLY_WHOLE 0.9

static double middle(struct span span)
{
    return (span.first + span.last) / 2.0;
}

static int compare_rows(const void *a, const void *b)
{
    const struct piece *first = a, *second = b;
    int apart = (int)(2 * (middle(first->bounds.rows) - middle(second->bounds.rows)));
    return apart ? apart : first->root - second->root;
}

static int compare_columns(const void *a, const void *b)
{
    const struct piece *first = a, *second = b;
    int apart = (int)(2 * (middle(first->bounds.columns) - middle(second->bounds.columns)));
    return apart ? apart : compare_rows(a, b);
}

/* A line of parts is the topmost one, and those whose middles are above its lower edge. */
static void put_in_reading_order(struct pieces *pieces)
{
    struct piece *list = pieces->list;
    qsort(list, pieces->count, sizeof *list, compare_rows);
    for (int first = 0, end = 0; first < pieces->count; first = end) {
        while (end < pieces->count && middle(list[end].bounds.rows) <= list[first].bounds.rows.last)
            end++;
        qsort(list + first, end - first, sizeof *list, compare_columns);
    }
}

/* NULL for a run of a speck. */
static struct piece *piece_of(const struct pieces *pieces, const struct island_run *run)
{
    for (struct piece *piece = pieces->list; piece < pieces->list + pieces->count; piece++)
        if (piece->root == run->parent)
            return piece;
    return NULL;
}

static struct span columns_of(const struct island_run *run)
{
    return (struct span){run->first, run->last};
}

bool pieces_find(struct pieces *pieces, const struct bitmask *mask, int most, struct error *err)
{
    if (!islands_label(mask, &pieces->islands) ||
        !(pieces->list = calloc(most, sizeof *pieces->list)))
        return error_no_memory(err);
    const struct island_run *runs = pieces->islands.runs;
    int largest = 0;
    for (int i = 0; i < pieces->islands.count; i++)
        largest = runs[i].parent == i ? max_int(largest, runs[i].pixels) : largest;
    for (int i = 0; i < pieces->islands.count; i++) {
        const struct island_run *run = &runs[i];
        if (runs[run->parent].pixels < fmin(LEAST_SHARE * largest, ENOUGH_PIXELS)) {
            pieces->in_specks += span_length(columns_of(run));
        } else if (run->parent != i) {
            struct bounds *bounds = &piece_of(pieces, run)->bounds;
            bounds->columns = (struct span){min_int(bounds->columns.first, run->first),
                                            max_int(bounds->columns.last, run->last)};
            bounds->rows.last = run->row;
        } else if (pieces->count < most) {
            pieces->list[pieces->count++] =
                (struct piece){i, run->pixels, {columns_of(run), {run->row, run->row}}};
        } else {
            return error_set(
                err, ERR_TOO_LARGE,
                "the frame holds over %d separate parts; mask some, or drop noise with open", most);
        }
    }
    put_in_reading_order(pieces);
    return true;
}

static void fill_runs(const struct pieces *pieces, int index, bool own, struct bitmask *mask,
                      bool value)
{
    for (int i = 0; i < pieces->islands.count; i++) {
        const struct island_run *run = &pieces->islands.runs[i];
        bool is_own = run->parent == pieces->list[index].root;
        if (own ? is_own : !is_own && piece_of(pieces, run))
            bitmask_fill(mask, run->row, columns_of(run), value);
    }
}

void pieces_isolate(const struct pieces *pieces, int index, struct bitmask *mask)
{
    struct bounds bounds = pieces->list[index].bounds;
    fill_runs(pieces, index, false, mask, false);
    for (int row = 0; row < mask->height; row++)
        bitmask_keep(mask, row,
                     row >= bounds.rows.first && row <= bounds.rows.last ? bounds.columns
                                                                         : (struct span){0, -1});
}

bool pieces_adjoin(const struct pieces *pieces, int index, const struct bitmask *mask, bool *adjoin,
                   struct error *err)
{
    struct bitmask *around = bitmask_new(mask->width, mask->height),
                   *others = bitmask_new(mask->width, mask->height);
    bool ok = around && others;
    if (ok) {
        fill_runs(pieces, index, true, around, true);
        fill_runs(pieces, index, false, others, true);
    }
    /* The others' rim alone is counted, so that the width of the gap does not matter. */
    struct bitmask *inner = ok ? bitmask_copy(others) : NULL;
    if ((ok = inner && bitmask_trim(inner, 1) && bitmask_dilate(around, NARROW_GAP_PX + 1))) {
        bitmask_subtract(others, inner);
        bitmask_intersect(around, others);
        *adjoin = (double)bitmask_count(around) >
                  LONG_CONTACT * sqrt(pieces->list[index].pixels) + 4 * NARROW_GAP_PX;
    }
    free(around);
    free(others);
    free(inner);
    return ok || error_no_memory(err);
}

/* Whether `inner` has pixels in two of the mask's islands. False when memory runs out. */
static bool find_split(const struct bitmask *mask, const struct bitmask *inner, bool *split)
{
    struct islands islands = {0};
    bool ok = islands_label(mask, &islands);
    for (int i = 0, root = -1; ok && i < islands.count; i++) {
        const struct island_run *run = &islands.runs[i];
        struct span deep = bitmask_next_run(inner, run->row, run->first);
        if (deep.first <= min_int(deep.last, run->last)) {
            *split |= root >= 0 && root != run->parent;
            root = run->parent;
        }
    }
    free(islands.runs);
    return ok;
}

/* The piece on a grid of its own bounds, with its dropouts filled. NULL when memory runs out. */
static struct bitmask *solid_of(const struct piece *piece, const struct bitmask *isolated)
{
    struct bounds bounds = piece->bounds;
    struct bitmask *solid = bitmask_moved(isolated,
                                          (struct shift){-bounds.columns.first, -bounds.rows.first},
                                          span_length(bounds.columns), span_length(bounds.rows)),
                   *holes = solid ? islands_small_holes(solid,
                                                        (size_t)(DROPOUT_SHARE * piece->pixels) + 4)
                                  : NULL;
    if (!holes) {
        free(solid);
        return NULL;
    }
    bitmask_unite(solid, holes);
    free(holes);
    return solid;
}

bool piece_has_waist(const struct piece *piece, const struct bitmask *isolated, bool *waisted,
                     struct error *err)
{
    struct bitmask *core = solid_of(piece, isolated), *inner = core ? bitmask_copy(core) : NULL;
    double least = fmax(LEAST_LOBE * sqrt(piece->pixels), LEAST_LOBE_PX);
    bool ok = inner != NULL;
    *waisted = false;
    for (int waist = 0, lobe = 0; ok && !*waisted && bitmask_count(inner) > 0;) {
        int step = waist / 8 + 1, deeper = (int)fmax(LOBE_WAISTS * (waist + step), least);
        ok = bitmask_trim(core, step) && bitmask_trim(inner, deeper - lobe) &&
             find_split(core, inner, waisted);
        waist += step, lobe = deeper;
    }
    free(core);
    free(inner);
    return ok || error_no_memory(err);
}

bool pieces_run_off(const struct pieces *pieces, int index, const struct bitmask *mask)
{
    const struct piece *piece = &pieces->list[index];
    int top = 0, bottom = 0, left = 0, right = 0, largest = 0;
    for (int i = 0; i < pieces->islands.count; i++) {
        const struct island_run *run = &pieces->islands.runs[i];
        if (run->parent != piece->root)
            continue;
        top += run->row == 0 ? span_length(columns_of(run)) : 0;
        bottom += run->row == mask->height - 1 ? span_length(columns_of(run)) : 0;
        left += run->first == 0;
        right += run->last == mask->width - 1;
    }
    for (int i = 0; i < pieces->count; i++)
        largest = max_int(largest, pieces->list[i].pixels);
    /* A frame that was cropped to its data ends along the sides of whole squares. */
    double box = (double)span_length(piece->bounds.columns) * span_length(piece->bounds.rows);
    return max_int(max_int(top, bottom), max_int(left, right)) > LONG_CHORD * sqrt(piece->pixels) &&
           piece->pixels < NEARLY_WHOLE * fmax(box, largest);
}

void pieces_clear(struct pieces *pieces)
{
    free(pieces->islands.runs);
    free(pieces->list);
}
