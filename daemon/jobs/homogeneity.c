/*
 * POST /v1/homogeneity: a blank's index times its thickness, from four measurements in a Fizeau.
 *
 * With all four read as surface, that is -[n (through - cavity) - (n - 1)(back - front)]. Both
 * faces of the blank and both flats cancel.
 */
#include "daemon/jobs/summing.h"
#include "optics/combine/bowl.h"

#include <stdlib.h>
#include <string.h>

enum { THROUGH, CAVITY, BACK, FRONT, ROLES };

static const char *const roles[ROLES] = {"through", "cavity", "back", "front"};

/* The figure is sampled on a lattice of up to so many pixels a side. */
enum { LATTICE = 96 };

/* Swapped maps are suspected if undoing that divides the RMS by these. Power has one sign to get
 * right, and so cancels by chance more often than the rest of a figure does. */
#define FAR_LESS 1.5
#define FAR_LESS_WITH_POWER 8

struct blank {
    char ids[ROLES][ID_SIZE];
    double index, thickness_mm;
};

/* clang-format off */
static const struct option_def rows[] = {
    {"front", &option_text, offsetof(struct blank, ids[FRONT]), .max = ID_SIZE - 1},
    {"back", &option_text, offsetof(struct blank, ids[BACK]), .max = ID_SIZE - 1},
    {"through", &option_text, offsetof(struct blank, ids[THROUGH]), .max = ID_SIZE - 1},
    {"cavity", &option_text, offsetof(struct blank, ids[CAVITY]), .max = ID_SIZE - 1},
    {"index", &option_number, offsetof(struct blank, index), .min = LEAST_INDEX, .max = MOST_INDEX},
    {"thickness_mm", &option_number, offsetof(struct blank, thickness_mm), .min = 1e-3, .max = 1e4},
};
/* clang-format on */
static const struct option_table table = OPTION_TABLE(rows);

/* NULL on failure. */
static json_t *asked_json(const struct derivation_request *request, struct blank *blank,
                          struct error *err)
{
    json_t *asked = options_parse(&table, &request->options, blank, err)
                        ? options_to_json(&table, blank)
                        : NULL;
    for (size_t i = 0; asked && i < COUNT_OF(rows); i++)
        if (!json_object_get(asked, rows[i].name)) {
            json_decref(asked);
            error_format(err, ERR_BAD_REQUEST,
                         "%s is missing; give front, back, through and cavity as ids, with index "
                         "and thickness_mm",
                         rows[i].name);
            return NULL;
        }
    return asked;
}

static bool read_request(struct summing *summing, struct blank *blank, struct error *err)
{
    json_t *asked = asked_json(summing->request, blank, err);
    json_decref(asked);
    if (!asked || !(summing->maps.list = alloc_zeroed(sizeof *summing->maps.list * ROLES, err)))
        return false;
    summing->maps.count = ROLES;
    summing->roles = roles;
    for (int i = 0; i < ROLES; i++) {
        memcpy(summing->maps.list[i].id, blank->ids[i], ID_SIZE);
        for (int j = 0; j < i; j++)
            if (strcmp(blank->ids[i], blank->ids[j]) == 0)
                return error_set(err, ERR_BAD_REQUEST,
                                 "%s and %s are one measurement; the test needs four", roles[j],
                                 roles[i]);
    }
    return summing_check(summing, true, err);
}

/* Each map's own wedge says how much optical path its heights are. */
static void set_weights(struct summing *summing, double index)
{
    const double of_surfaces[ROLES] = {
        [THROUGH] = -index, [CAVITY] = index, [BACK] = index - 1, [FRONT] = 1 - index};
    for (int i = 0; i < ROLES; i++) {
        const struct meaning *meaning = &summing->inputs[i].map.meaning;
        summing->maps.list[i].weight = of_surfaces[i] * DEFAULT_WEDGE / meaning_wedge(meaning);
        if (isnan(meaning->wedge))
            warning_add(&summing->warnings, WARN_WEDGE_ASSUMED,
                        "the wedge of %s is unknown, and was taken to be %g", roles[i],
                        DEFAULT_WEDGE);
    }
    summing->map.meaning.of_wavefront = true;
    summing->map.meaning.wedge = DEFAULT_WEDGE;
    summing->map.history.reweighted = true;
    warning_add(
        &summing->warnings, WARN_GRADIENT_UNSEEN,
        "each map has a tilt of its own, so a linear gradient of the index is not in this one");
}

/* The faces' share of the sum cancels what they add to the path through the blank. With front and
 * back swapped, it doubles that. The watcher holds the sum before the faces, on the lattice. */
static void doubt_swap(struct summing *summing, const struct frame *sum)
{
    float *path = summing->watcher;
    struct circle circle =
        circle_within(summing->inputs->footprint.circle, summing->map.grid.window);
    struct window box =
        window_overlap(window_around(&circle, 1), (struct window){0, 0, sum->width, sum->height});
    int apart = max_int(box.width, box.height) / LATTICE + 1;
    struct bowl_sums given = {0}, swapped = {0};
    for (int row = box.top; row < box.top + box.height; row += apart)
        for (int column = box.left; column < box.left + box.width; column += apart, path++) {
            double x = column - circle.cx, y = (row - circle.cy) * circle.aspect,
                   height = frame_row(sum, row)[column];
            if (summing->current < ROLES) {
                *path = (float)height;
            } else if (!isnan(height)) {
                bowl_add(&given, (double[]){1, x, y, x * x + y * y, height}, 1);
                bowl_add(&swapped, (double[]){1, x, y, x * x + y * y, 2.0 * *path - height}, 1);
            }
        }
    struct bowl is = bowl_fit(given), other = bowl_fit(swapped);
    double count = given.products[BOWL_ONE][BOWL_ONE];
    if ((is.less_power > pow(FAR_LESS, 2) * other.less_power ||
         is.less_plane > pow(FAR_LESS_WITH_POWER, 2) * other.less_plane) &&
        is.less_plane > other.less_plane && !warning_raised(&summing->warnings, WARN_LIKELY_CAUSE))
        warning_add(&summing->warnings, WARN_LIKELY_CAUSE,
                    "the map has %.3g nm RMS, and %.3g with front and back swapped, or through and "
                    "cavity; check which is which",
                    sqrt(is.less_plane / count), sqrt(other.less_plane / count));
}

static json_t *summary_of(struct summing *summing)
{
    return asked_json(summing->request, &(struct blank){0}, &(struct error){0});
}

/* Leaves *file alone unless it is asked for. */
static bool run(struct derivation_request *request, struct buffer **file, struct error *err)
{
    struct blank blank;
    struct summing *summing = alloc_zeroed(sizeof *summing, err);
    if (summing)
        summing->request = request;
    bool ok = summing && read_request(summing, &blank, err);
    if (ok && file) {
        float path[LATTICE * LATTICE];
        summing->watch = doubt_swap, summing->watched_after = BACK, summing->watcher = path;
        set_weights(summing, blank.index);
        *file = summing_derive(summing, summary_of, err);
    }
    summing_free(summing);
    return ok;
}

static bool check(struct derivation_request *request, struct error *err)
{
    return run(request, NULL, err);
}

static struct buffer *derive(struct derivation_request *request, struct error *err)
{
    struct buffer *file = NULL;
    run(request, &file, err);
    return file;
}

static bool derived(json_t *summary, struct derivation_request *request)
{
    return json_contains(summary, asked_json(request, &(struct blank){0}, &(struct error){0}));
}

const struct procedure procedure_homogeneity = {
    &measurement_job, "homogeneity", {NULL}, OPTION_TABLE(rows), check, derive, derived};
