/*
 * At a pixel of a seam, what is left is the gap between the two maps, plus the first's plane and
 * less the second's, less the part's slope times how much further the first moves than the second.
 * Each of those terms is a combination of the values whose products the back end has summed.
 */
#include "optics/combine/seams.h"

#include "optics/base/matrix.h"
#include "optics/fit/cholesky.h"

#include <stdlib.h>

/* For each map, on average. It keeps the work in proportion to their number. */
enum { MOST_NEIGHBOURS = 64 };

/* It holds the plane of a map whose overlaps are too narrow to survive the blur. */
#define SLIGHT_RIDGE 1e-6

typedef double combination[OVERLAP_VALUES];

/* The slopes of a map's plane, along the columns and rows that `place` starts from. */
static void tilts_of(const struct sub_aperture *map, const struct projection *place, float tilts[2])
{
    struct plane plane = sub_aperture_plane(map);
    for (int axis = 0; axis < 2; axis++)
        tilts[axis] =
            (float)(plane.slope_x * place->m[0][axis] + plane.slope_y * place->m[1][axis]);
}

/* False if they cannot overlap. */
static bool pair_up(const struct sub_aperture *first, const struct sub_aperture *second,
                    enum seam_kind kind, struct overlap *pair)
{
    struct circle a = sub_aperture_circle(first), b = sub_aperture_circle(second);
    if (hypot(a.cx - b.cx, a.cy - b.cy) >= a.radius + b.radius)
        return false;
    bool blurred = kind != SEAMS_SHARP;
    struct window shared = window_overlap(sub_aperture_bounds(first), sub_aperture_bounds(second));
    struct projection place = sub_aperture_place(first, blurred),
                      other = sub_aperture_place(second, blurred), to_first, to_other;
    projection_invert(&place, &to_first);
    projection_invert(&other, &to_other);
    *pair = (struct overlap){
        {blurred ? first->blurred : first->heights, blurred ? second->blurred : second->heights},
        .to_second = projection_then(place, to_other)};
    struct window own = pair->maps[0].window;
    pair->box =
        window_overlap(window_projected(shared, &to_first),
                       blurred ? (struct window){1, 1, own.width - 2, own.height - 2} : own);
    tilts_of(first, &place, pair->tilts[0]);
    tilts_of(second, &place, pair->tilts[1]);
    return window_size(shared) > 0 && window_size(pair->box) > 0;
}

bool seams_measure(struct seams *seams, const struct workspace *ws, enum seam_kind kind,
                   struct error *err)
{
    int most = seams->map_count * min_int(seams->map_count, MOST_NEIGHBOURS) / 2;
    if (!seams->sums && !((seams->ends = calloc(most + 1, sizeof *seams->ends)) &&
                          (seams->pairs = calloc(most + 1, sizeof *seams->pairs)) &&
                          (seams->sums = calloc(most + 1, sizeof *seams->sums))))
        return error_no_memory(err);
    seams->kind = kind;
    seams->count = 0;
    for (int i = 0; i < seams->map_count; i++)
        for (int j = i + 1; j < seams->map_count; j++) {
            seams->ends[seams->count][0] = i, seams->ends[seams->count][1] = j;
            if (pair_up(&seams->maps[i], &seams->maps[j], kind, &seams->pairs[seams->count]) &&
                seams->count++ == most)
                return error_set(err, ERR_TOO_LARGE,
                                 "each map overlaps over %d others; check the places, and average "
                                 "repeated maps first",
                                 MOST_NEIGHBOURS);
        }
    return seams->count == 0 || ws->image->sum_overlaps(ws, seams->pairs, seams->count,
                                                        kind == SEAMS_SLOPED, seams->sums, err);
}

/* The sums over the seam of a combination times each of the values. */
static void products_with(const struct overlap_sums *sums, const double *a, combination products)
{
    const double *product = sums->products;
    for (int i = 0; i < OVERLAP_VALUES; i++) {
        products[i] = product[i] * a[i];
        for (int j = 0; j < i; j++) {
            products[i] += product[j] * a[j];
            products[j] += product[j] * a[i];
        }
        product += i + 1;
    }
}

static double product_of(const struct overlap_sums *sums, const double *a, const double *b)
{
    combination products;
    products_with(sums, a, products);
    return dot(products, b, OVERLAP_VALUES);
}

/* What a unit of each of the two maps' unknowns adds to the seam's differences. */
static void find_effects(const struct seams *seams, int seam, combination effects[2][UNKNOWNS])
{
    struct projection place = sub_aperture_place(&seams->maps[seams->ends[seam][0]],
                                                 seams->kind != SEAMS_SHARP),
                      back;
    projection_invert(&place, &back);
    memset(effects, 0, sizeof(combination) * 2 * UNKNOWNS);
    for (int end = 0; end < 2; end++) {
        struct circle circle = sub_aperture_circle(&seams->maps[seams->ends[seam][end]]);
        double sign = end ? -1 : 1, centre[] = {circle.cx, circle.cy};
        effects[end][PISTON][OVERLAP_ONE] = sign;
        for (int axis = 0; axis < 2; axis++) {
            double *tilt = effects[end][TILT_ACROSS + axis],
                   *move = effects[end][MOVE_ACROSS + axis];
            tilt[OVERLAP_ONE] = sign * (place.m[axis][2] - centre[axis]) / circle.radius;
            tilt[OVERLAP_COLUMN] = sign * place.m[axis][0] / circle.radius;
            tilt[OVERLAP_ROW] = sign * place.m[axis][1] / circle.radius;
            move[OVERLAP_ACROSS] = -sign * back.m[0][axis];
            move[OVERLAP_DOWN] = -sign * back.m[1][axis];
        }
    }
}

static double seam_squares(const struct seams *seams, int seam)
{
    combination effects[2][UNKNOWNS], left = {[OVERLAP_GAP] = 1};
    find_effects(seams, seam, effects);
    for (int end = 0; end < 2; end++)
        for (int unknown = 0; unknown < MOVE_ACROSS; unknown++)
            for (int i = 0; i < OVERLAP_VALUES; i++)
                left[i] +=
                    seams->maps[seams->ends[seam][end]].found[unknown] * effects[end][unknown][i];
    return fmax(product_of(&seams->sums[seam], left, left), 0);
}

double seams_mean_square(const struct seams *seams, int map)
{
    double squares = 0, pixels = 0;
    for (int seam = 0; seam < seams->count; seam++)
        if (map == ALL_MAPS || seams->ends[seam][0] == map || seams->ends[seam][1] == map)
            squares += seam_squares(seams, seam), pixels += seam_pixels(seams, seam);
    return squares / fmax(pixels, 1);
}

/* Float32 leaves some, even in perfect maps. */
double seams_independent_variance(const struct seams *seams, double blurred_variance)
{
    double rounding_nm = 1e-3;
    for (int i = 0; i < seams->map_count; i++)
        rounding_nm = fmax(rounding_nm, 1e-6 * seams->maps[i].range_nm);
    return BLURRED_AREA * (blurred_variance + rounding_nm * rounding_nm);
}

/* By Gram and Schmidt. */
void seam_relief(const struct seams *seams, int seam, double relief[3], double *noise)
{
    const struct overlap_sums *sums = &seams->sums[seam];
    combination effects[2][UNKNOWNS], *own = effects[0];
    find_effects(seams, seam, effects);
    *noise = sums->slope_noise / 2 * dot(own[MOVE_ACROSS], own[MOVE_ACROSS], OVERLAP_VALUES);
    for (int plane = 0; plane < MOVE_ACROSS; plane++) {
        double norm = product_of(sums, own[plane], own[plane]);
        for (int later = plane + 1; norm > 1e-9 && later < UNKNOWNS; later++) {
            double share = product_of(sums, own[plane], own[later]) / norm;
            for (int i = 0; i < OVERLAP_VALUES; i++)
                own[later][i] -= share * own[plane][i];
        }
    }
    for (int i = 0; i < 3; i++)
        relief[i] = product_of(sums, own[MOVE_ACROSS + i / 2], own[MOVE_ACROSS + (i + 1) / 2]);
}

struct equations {
    int size; /* every map's unknowns */
    double *gram, *right;
    int *solved, count; /* those that are not held at zero */
    double *x, gaps, pixels;
};

static void add_seam(const struct seams *seams, int seam, struct equations *to)
{
    static const combination gap = {[OVERLAP_GAP] = 1};
    const struct overlap_sums *sums = &seams->sums[seam];
    combination effects[2][UNKNOWNS];
    find_effects(seams, seam, effects);
    for (int a = 0; a < 2 * UNKNOWNS; a++) {
        combination products;
        products_with(sums, effects[a / UNKNOWNS][a % UNKNOWNS], products);
        size_t row = seams->ends[seam][a / UNKNOWNS] * UNKNOWNS + a % UNKNOWNS;
        to->right[row] -= products[OVERLAP_GAP];
        for (int b = 0; b < 2 * UNKNOWNS; b++)
            to->gram[row * to->size + seams->ends[seam][b / UNKNOWNS] * UNKNOWNS + b % UNKNOWNS] +=
                dot(products, effects[b / UNKNOWNS][b % UNKNOWNS], OVERLAP_VALUES);
    }
    to->gaps += product_of(sums, gap, gap);
    to->pixels += seam_pixels(seams, seam);
}

static void set_up(const struct seams *seams, double stiffness, struct equations *equations)
{
    for (int seam = 0; seam < seams->count; seam++)
        add_seam(seams, seam, equations);
    for (int i = UNKNOWNS; i < equations->size; i++) {
        const struct sub_aperture *map = &seams->maps[i / UNKNOWNS];
        bool is_move = i % UNKNOWNS >= MOVE_ACROSS;
        if (is_move && !(seams->kind == SEAMS_SLOPED && map->is_refined))
            continue;
        equations->gram[(size_t)i * equations->size + i] += is_move ? stiffness
                                                            : seams->kind == SEAMS_SHARP
                                                                ? 0
                                                                : SLIGHT_RIDGE;
        equations->x[equations->count] =
            equations->right[i] - (is_move ? stiffness * map->found[i % UNKNOWNS] : 0);
        equations->solved[equations->count++] = i;
    }
}

/* Only planes are solved here, so each three unknowns are one map's. */
static double error_gain(const double *factor, const struct equations *equations)
{
    double largest = 0, sum = 0;
    for (int i = 0; i < equations->count; i++) {
        memset(equations->x, 0, sizeof(double) * round_up(equations->count, LANES));
        equations->x[i] = 1;
        cholesky_forward(factor, equations->count, equations->x);
        sum = (i % MOVE_ACROSS ? sum : 0) + dot(equations->x, equations->x, equations->count);
        largest = fmax(largest, sum);
    }
    return largest;
}

static bool solve(struct seams *seams, struct equations *equations, struct seam_fit *fit,
                  struct error *err)
{
    double *factor = cholesky_new(
        (struct submatrix){equations->gram, equations->size, equations->solved, equations->count});
    if (!factor)
        return error_set(
            err, ERR_UNDETERMINED,
            "the overlaps are too narrow to fix every map's tilt; let neighbours overlap more");
    cholesky_forward(factor, equations->count, equations->x);
    *fit = (struct seam_fit){
        .variance = fmax(equations->gaps - dot(equations->x, equations->x, equations->count), 0) /
                    fmax(equations->pixels, 1)};
    cholesky_back(factor, equations->count, equations->x);
    for (int i = 0; i < equations->count; i++) {
        int unknown = equations->solved[i] % UNKNOWNS;
        double *found = &seams->maps[equations->solved[i] / UNKNOWNS].found[unknown];
        *found = equations->x[i] + (unknown >= MOVE_ACROSS ? *found : 0);
        if (unknown >= MOVE_ACROSS)
            fit->furthest_move = fmax(fit->furthest_move, fabs(equations->x[i]));
    }
    fit->error_gain = seams->kind == SEAMS_SHARP ? error_gain(factor, equations) : 0;
    free(factor);
    return true;
}

bool seams_solve(struct seams *seams, double stiffness, struct seam_fit *fit, struct error *err)
{
    size_t size = (size_t)seams->map_count * UNKNOWNS;
    struct equations equations = {(int)size, calloc(size * size, sizeof(double)),
                                  calloc(size, sizeof(double)), calloc(size, sizeof(int)),
                                  .x = calloc(size + LANES, sizeof(double))};
    bool ok = (equations.gram && equations.right && equations.solved && equations.x) ||
              error_no_memory(err);
    if (ok)
        set_up(seams, stiffness, &equations);
    ok = ok && solve(seams, &equations, fit, err);
    free(equations.gram);
    free(equations.right);
    free(equations.solved);
    free(equations.x);
    return ok;
}

void seams_clear(struct seams *seams)
{
    free(seams->ends);
    free(seams->pairs);
    free(seams->sums);
}
