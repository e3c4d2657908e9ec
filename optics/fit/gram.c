/*
 * Take a term, cut off outside the pupil, as a map. That map's moments, projected on the expansion,
 * are the term's row of the Gram matrix. Circle polynomials get those moments by a recurrence from
 * the pupil's own, and the other families from the harmonics' Gram matrix.
 */
#include "optics/fit/gram.h"

#include "optics/base/matrix.h"
#include "optics/base/vector.h"
#include "optics/fit/matrix_kernels.h"
#include "optics/fit/zernike_products.h"

/* With fewer, waking a helper takes longer than the work. */
enum { TERMS_PER_THREAD = 140 };

struct gram_job {
    const struct expansion *expansion;
    bool circular;
    double *known; /* each term's moments if circular, and else the harmonics' Gram matrix */
    size_t stride;
    int degrees[TERM_LIST_MAX]; /* the highest up to the end of each term's panel */
    double scale, *gram;
    size_t room; /* for so many columns in each of a thread's two panels */
};

/* TILE_COLUMNS rows from `first`. The last of `count` repeats as padding. */
static void point_at(const double *rows, size_t stride, int first, int count, const double **to)
{
    for (int i = 0; i < TILE_COLUMNS; i++)
        to[i] = rows + stride * min_int(first + i, count - 1);
}

static void read_panel(const double *rows, size_t stride, int count, int length,
                       panel_column *restrict panel)
{
    for (int first = 0; first < PANEL_ROWS; first += TILE_COLUMNS) {
        const double *from[TILE_COLUMNS];
        point_at(rows, stride, first, count, from);
        for (int k = 0; k < length; k++)
            for (int i = 0; i < TILE_COLUMNS; i += LANES)
                VECTOR_AT(panel[k] + first + i) =
                    (vector){from[i][k], from[i + 1][k], from[i + 2][k], from[i + 3][k]};
    }
}

static void find_moments(const struct gram_job *job, int first, int count, panel_column *moments,
                         panel_column *spare)
{
    int length = harmonics_count(job->degrees[first]);
    if (job->circular) {
        read_panel(job->known + first * job->stride, job->stride, count, length, moments);
        return;
    }
    read_panel(expansion_row(job->expansion, first), harmonics_count(job->expansion->rule->degree),
               count, length, spare);
    for (int k = 0; k < length; k += TILE_COLUMNS) {
        const double *rows[TILE_COLUMNS];
        point_at(job->known, job->stride, k, length, rows);
        matrix_kernels->multiply_tile(*spare, rows, 1, length, moments + k);
    }
}

/* Where the panel crosses the diagonal, the second loop's values stand on both sides. */
static void write_panel(panel_column *sums, double scale, int first, int end, double *restrict gram,
                        size_t size)
{
    for (int j = 0; j < end; j++)
        for (int i = 0; i < end - first; i++)
            gram[j * size + first + i] = scale * sums[j][i];
    for (int i = 0; i < end - first; i++) {
        double *row = gram + (first + i) * size;
        int j = 0;
        for (; j + LANES <= first + i; j += LANES)
            VECTOR_AT(row + j) =
                scale * (vector){sums[j][i], sums[j + 1][i], sums[j + 2][i], sums[j + 3][i]};
        for (; j < first + i; j++)
            row[j] = scale * sums[j][i];
    }
}

/* One panel's rows as far as the diagonal, and their mirror image. The longest go first. */
VECTORISED static void fill_panel(void *context, int piece, void *scratch)
{
    const struct gram_job *job = context;
    const struct expansion *expansion = job->expansion;
    int size = expansion->count, first = (ceil_div(size, PANEL_ROWS) - 1 - piece) * PANEL_ROWS,
        end = min_int(first + PANEL_ROWS, size);
    panel_column *moments = scratch, *sums = moments + job->room;
    find_moments(job, first, end - first, moments, sums);
    for (int j = 0; j < end; j += TILE_COLUMNS) {
        const double *rows[TILE_COLUMNS];
        point_at(expansion->rows, harmonics_count(expansion->rule->degree), j, end, rows);
        int degree = 0; /* past which those rows are all zeros */
        for (int i = j; i < min_int(j + TILE_COLUMNS, end); i++)
            degree = max_int(degree, expansion->terms[i].degree);
        matrix_kernels->multiply_tile(*moments, rows, 1, harmonics_count(degree), sums + j);
    }
    write_panel(sums, job->scale, first, end, job->gram, size);
}

/* False when memory runs out. */
static bool start_from(struct gram_job *job, const struct term_list *list, const double *moments)
{
    int degree = 2 * job->expansion->rule->degree;
    size_t rows = job->circular ? (size_t)list->count : job->stride;
    if (!(job->known = malloc(sizeof(double) * rows * job->stride)))
        return false;
    if (job->circular)
        return zernike_products((struct harmonic_series){moments, degree, job->expansion->disc},
                                list->terms, list->count, job->degrees, job->known, job->stride);
    const struct quadrature *rule = quadrature_of(degree);
    if (!rule)
        return false;
    quadrature_products(rule, moments, job->known, job->stride);
    gram_mirror(job->known, job->stride);
    return true;
}

bool gram_matrix(const struct term_list *list, const struct expansion *expansion,
                 const double *moments, size_t pixels, struct parallel *helpers, double *gram,
                 struct error *err)
{
    int count = list->count, harmonics = harmonics_count(expansion->rule->degree);
    struct gram_job job;
    job.expansion = expansion;
    job.circular = list->domain.family == FAMILY_CIRCULAR;
    job.stride = harmonics + QUADRATURE_OVERRUN;
    job.scale = 1 / (double)pixels;
    job.gram = gram;
    job.room = round_up(max_int(count, harmonics), TILE_COLUMNS);
    for (int first = 0, degree = 0; first < count; first += PANEL_ROWS) {
        int end = min_int(first + PANEL_ROWS, count);
        for (int i = first; i < end; i++)
            degree = max_int(degree, list->terms[i].n);
        for (int i = first; i < end; i++)
            job.degrees[i] = degree;
    }
    struct parallel_loop loop = {fill_panel, &job, ceil_div(count, PANEL_ROWS),
                                 2 * job.room * sizeof(panel_column)};
    bool ok = (start_from(&job, list, moments) || error_no_memory(err)) &&
              parallel_for_pieces(helpers, max_int(count / TERMS_PER_THREAD, 1), loop, err);
    free(job.known);
    return ok;
}
