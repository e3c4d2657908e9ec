/* The back ends work on height - polynomial, so a figure is its detail less its negated terms. */
#include "optics/absolute/figure.h"

#include <cblas.h>
#include <lapacke.h>
#include <stdlib.h>
#include <string.h>

enum { PLANE_TERMS = FIRST_FIGURE_TERM };

/* To this order, float32 keeps a polynomial's PV and RMS within a few parts in a million. */
enum { SINGLE_TO_ORDER = 12 };

/* A circle's pixels on a window, and its terms at the nodes that stand in for them. */
struct flat_renderer {
    struct workspace *ws;
    struct window window;
    int order, count;
    struct bitmask *mask;
    struct pass_args args;
    const struct quadrature *rule;
    double *at_nodes; /* [term][node] */
    double *weights;  /* of the nodes, for sums over the pixels */
    double *values;   /* at the nodes */
    float *resampled; /* the detail on this window, or NULL */
};

static void renderer_close(struct flat_renderer *renderer)
{
    free(renderer->mask);
    free(renderer->at_nodes);
    free(renderer->resampled);
}

/* Close it afterwards, whatever happens. */
static bool renderer_open(struct flat_renderer *renderer, struct workspace *ws,
                          struct window window, struct circle circle, int order, struct error *err)
{
    circle = circle_within(circle, window);
    *renderer = (struct flat_renderer){ws,
                                       window,
                                       order,
                                       terms_to_order(order),
                                       .mask = bitmask_new(window.width, window.height),
                                       .rule = quadrature_of(order + 1)};
    size_t nodes = renderer->rule ? renderer->rule->count : 1;
    renderer->at_nodes = malloc(sizeof(double) * (renderer->count + 2) * nodes);
    if (!renderer->mask || !renderer->rule || !renderer->at_nodes)
        return error_no_memory(err);
    for (int row = 0; row < window.height; row++)
        bitmask_fill(renderer->mask, row, pupil_span(circle, row, window.width), true);
    renderer->args =
        (struct pass_args){renderer->mask, harmonics_disc(&circle, order + 1), .pivot = 0};

    double *x = renderer->weights = renderer->at_nodes + renderer->count * nodes,
           *y = renderer->values = x + nodes;
    struct term terms[ZERNIKE_MAX_TERMS];
    for (int i = 0; i < renderer->count; i++)
        terms[i] = bases[BASIS_ANSI].term(i);
    quadrature_place(renderer->rule, &renderer->args.disc, &circle, x, y);
    zernike_evaluate(terms, renderer->count, x, y, (int)nodes, renderer->at_nodes);
    return true;
}

/* Finds the nodes' weights. A frame must be loaded. */
static bool renderer_weigh(const struct flat_renderer *renderer, struct error *err)
{
    double moments[HARMONICS_MAX_COUNT];
    if (!renderer->ws->backend->fit.mask_moments(renderer->ws->lane, &renderer->args,
                                                 renderer->order + 1, moments, err))
        return false;
    quadrature_weights(renderer->rule, moments, renderer->weights);
    return true;
}

static void add_terms(const struct flat_renderer *renderer, const double *terms, int count,
                      double sign)
{
    int nodes = renderer->rule->count;
    for (int i = 0; i < count; i++)
        if (!isnan(terms[i]))
            cblas_daxpy(nodes, sign * terms[i], renderer->at_nodes + (size_t)i * nodes, 1,
                        renderer->values, 1);
}

/* The sum over the pixels of each term of a plane times the loaded frame. */
static bool project_frame(const struct flat_renderer *renderer, double *sums, struct error *err)
{
    double moments[HARMONICS_MAX_COUNT] = {0},
           weights[(ZERNIKE_MAX_ORDER + 2) * (ZERNIKE_MAX_ORDER + 2)];
    struct stats unused;
    int nodes = renderer->rule->count;
    if (!renderer->ws->backend->fit.height_moments(renderer->ws->lane, &renderer->args, 1, moments,
                                                   &unused, err))
        return false;
    quadrature_weights(renderer->rule, moments, weights);
    for (int i = 0; i < PLANE_TERMS; i++)
        sums[i] = cblas_ddot(nodes, renderer->at_nodes + (size_t)i * nodes, 1, weights, 1);
    return true;
}

/* On pixels, unlike on the true disc, the higher terms have a small plane of their own. */
static bool add_plane(const struct flat_renderer *renderer, bool has_detail, struct error *err)
{
    double gram[PLANE_TERMS][PLANE_TERMS] = {0}, plane[PLANE_TERMS] = {0};
    if (has_detail && !project_frame(renderer, plane, err))
        return false;
    int nodes = renderer->rule->count;
    for (int node = 0; node < nodes; node++)
        for (int i = 0; i < PLANE_TERMS; i++) {
            double weighted = renderer->weights[node] * renderer->at_nodes[i * nodes + node];
            plane[i] -= weighted * renderer->values[node];
            for (int j = 0; j < PLANE_TERMS; j++)
                gram[i][j] += weighted * renderer->at_nodes[j * nodes + node];
        }
    if (LAPACKE_dposv(LAPACK_COL_MAJOR, 'U', PLANE_TERMS, 1, gram[0], PLANE_TERMS, plane,
                      PLANE_TERMS) != 0)
        return error_set(err, ERR_TOO_FEW_PIXELS, "the circle holds too few pixels for a plane");
    add_terms(renderer, plane, PLANE_TERMS, 1);
    return true;
}

/* Makes the polynomial to take off the loaded detail. With `level` it removes the plane too, and
 * renderer_weigh must have been called. */
static bool compose(const struct flat_renderer *renderer, const double *terms, bool level,
                    bool has_detail, struct polynomial *polynomial, struct error *err)
{
    for (int node = 0; node < renderer->rule->count; node++)
        renderer->values[node] = 0;
    add_terms(renderer, terms, renderer->count, -1);
    if (level && !add_plane(renderer, has_detail, err))
        return false;
    polynomial->degree = renderer->order;
    quadrature_coefficients(renderer->rule, renderer->values, renderer->order,
                            polynomial->coefficients);
    return true;
}

static void resample(const struct figure *figure, const struct circle *circle, bool mirrored,
                     const struct patch *map)
{
    const struct patch *detail = &figure->detail;
    struct circle source = circle_within(figure->circle, detail->window),
                  target = circle_within(*circle, map->window);
    source.cx += figure->shift;
    struct warp warp = warp_between(&source, &target, (struct pose){.mirrored = mirrored});
    struct image image =
        image_of(detail->pixels, (struct extent){detail->window.width, detail->window.height});
    for (int row = 0; row < map->window.height; row++)
        for (int column = 0; column < map->window.width; column++)
            patch_row(map, row)[column] = warp_sample(&warp, image, column, row);
}

/* Loads the detail as it appears on this circle. */
static bool renderer_load(struct flat_renderer *renderer, const struct figure *figure,
                          const struct circle *circle, bool mirrored, struct error *err)
{
    const struct patch *detail = &figure->detail;
    struct patch patch = {detail->pixels, renderer->window}; /* no pixels stand for zeros */
    if (detail->pixels && (mirrored || figure->shift != 0 ||
                           memcmp(&detail->window, &patch.window, sizeof patch.window) != 0)) {
        if (!renderer->resampled)
            renderer->resampled = malloc(sizeof(float) * window_size(patch.window));
        if (!(patch.pixels = renderer->resampled))
            return error_no_memory(err);
        resample(figure, circle, mirrored, &patch);
    }
    struct frame frame = patch_frame(&patch);
    return fit_load(renderer->ws, &frame, err);
}

/* Figures without detail share a frame of zeros, and so can share a pass. */
static bool measure_some(const struct flat_renderer *renderer, const struct figure *figures,
                         int count, struct pv_rms *results, struct error *err)
{
    struct workspace *ws = renderer->ws;
    struct polynomial polynomials[BACKEND_POLYNOMIALS] = {0};
    struct stats stats[BACKEND_POLYNOMIALS];
    struct pass_args args = renderer->args;
    args.single = renderer->order <= SINGLE_TO_ORDER;
    for (int i = 0; i < count; i++)
        if (!compose(renderer, figures[i].terms, true, figures[i].detail.pixels, &polynomials[i],
                     err))
            return false;
    if (!ws->backend->fit.deviations(ws->lane, &args, polynomials, stats, err))
        return false;
    for (int i = 0; i < count; i++)
        results[i] = pv_rms_of(stats[i], 0, bitmask_count(renderer->mask), 1);
    return true;
}

bool figures_measure(struct workspace *ws, const struct figure *figures, int count,
                     struct pv_rms *results, struct error *err)
{
    struct flat_renderer renderer;
    bool ok =
        renderer_open(&renderer, ws, figures->detail.window, figures->circle, figures->order, err);
    int together = figures->detail.pixels ? 1 : BACKEND_POLYNOMIALS;
    for (int i = 0; ok && i < count; i += together)
        ok = ((i > 0 && together > 1) ||
              renderer_load(&renderer, &figures[i], &figures->circle, false, err)) &&
             (i > 0 || renderer_weigh(&renderer, err)) &&
             measure_some(&renderer, figures + i, min_int(together, count - i), results + i, err);
    renderer_close(&renderer);
    return ok;
}

bool figure_draw(struct workspace *ws, const struct figure *figure,
                 const struct circle *mirrored_on, const struct patch *map, struct error *err)
{
    const struct circle *circle = mirrored_on ? mirrored_on : &figure->circle;
    bool mirrored = mirrored_on != NULL;
    coeffs terms;
    cblas_dcopy(terms_to_order(figure->order), figure->terms, 1, terms, 1);
    if (mirrored)
        coeffs_mirror(terms, figure->order);

    struct flat_renderer renderer;
    struct polynomial polynomial;
    bool ok = renderer_open(&renderer, ws, map->window, *circle, figure->order, err) &&
              renderer_load(&renderer, figure, circle, mirrored, err) &&
              (mirrored || renderer_weigh(&renderer, err)) &&
              compose(&renderer, terms, !mirrored, figure->detail.pixels, &polynomial, err) &&
              ws->backend->fit.render(ws->lane, &renderer.args, 1, &polynomial, map->pixels, err);
    renderer_close(&renderer);
    return ok;
}
