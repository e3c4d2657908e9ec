#include "optics/absolute/design.h"
#include "optics/base/matrix.h"

#include <lapacke.h>
#include <stdlib.h>
#include <string.h>

/*
 * Singular values below this are zero. They come of an angle within a few tenths of a degree over m
 * of a blind one, and no stage knows its angles well enough for that to be information.
 */
#define RANK_CUTOFF 0.005

/* A coefficient is unobservable when its entry in a null vector passes both of these. */
#define LEAST_ENTRY 1e-6
#define LEAST_ENTRY_OVER_SINGULAR 4

enum { MOST_ROWS = 2 * SET_MAX_MAPS, MOST_COLUMNS = 2 * SET_MAX_FLATS };

/*
 * The equations of one |m|, which serve every n. Rows are maps and columns are flats; each counts
 * twice, cosine then sine, unless m is 0.
 */
struct block {
    int parts, rows, columns, rank;
    double *forward; /* [row][column] */
    double *inverse; /* [column][row] */
    bool blind[MOST_COLUMNS];
};

struct design {
    int order;
    struct block blocks[ZERNIKE_MAX_ORDER + 1];
    double numbers[];
};

static void turn_of(int m, double angle_deg, double *cosine, double *sine)
{
    double angle = fmod(m * angle_deg, 360) * M_PI / 180;
    *cosine = cos(angle);
    *sine = sin(angle);
}

/* What the mirror does to a term. */
static int mirror_sign(enum mirror mirror, int m)
{
    bool odd_in_x = (m < 0) != (m % 2 != 0), odd_in_y = m < 0;
    return (mirror == MIRROR_LEFT_RIGHT ? odd_in_x : mirror == MIRROR_UP_DOWN && odd_in_y) ? -1 : 1;
}

static void write_equations(struct block *block, const struct set *set, int m)
{
    for (int i = 0; i < set->maps; i++) {
        const struct setup *setup = &set->setups[i];
        double cosine, sine;
        turn_of(m, setup->pose.angle_deg, &cosine, &sine);
        for (int part = 0; part < block->parts; part++) {
            double *row = block->forward + (size_t)(i * block->parts + part) * block->columns;
            row[setup->test * block->parts + part] += cosine;
            if (m > 0)
                row[setup->test * 2 + 1 - part] += part ? sine : -sine;
            row[setup->reference * block->parts + part] += mirror_sign(set->mirror, part ? -m : m);
        }
    }
}

static bool invert(struct block *block)
{
    /* Read by columns, `forward` is its own transpose, which spares LAPACK a copy. */
    int rows = block->rows, columns = block->columns, least = min_int(rows, columns);
    double matrix[MOST_ROWS * MOST_COLUMNS], singular[MOST_COLUMNS], spare[MOST_COLUMNS];
    double of_flats[MOST_COLUMNS * MOST_COLUMNS], of_maps[MOST_COLUMNS * MOST_ROWS];
    memcpy(matrix, block->forward, sizeof *matrix * rows * columns);
    if (LAPACKE_dgesvd(LAPACK_COL_MAJOR, 'A', 'S', columns, rows, matrix, columns, singular,
                       of_flats, columns, of_maps, least, spare) != 0)
        return false;
    while (block->rank < least && singular[block->rank] > RANK_CUTOFF)
        block->rank++;
    for (int column = 0; column < columns; column++) {
        for (int k = 0; k < block->rank; k++)
            for (int row = 0; row < rows; row++)
                block->inverse[column * rows + row] +=
                    of_flats[k * columns + column] * of_maps[row * least + k] / singular[k];
        for (int k = block->rank; k < columns; k++)
            block->blind[column] |=
                fabs(of_flats[k * columns + column]) >
                fmax(LEAST_ENTRY, k < least ? LEAST_ENTRY_OVER_SINGULAR * singular[k] : 0);
    }
    return true;
}

struct design *design_new(const struct set *set, struct error *err)
{
    size_t size = (size_t)4 * set->maps * set->flats;
    struct design *design =
        calloc(1, sizeof *design + sizeof(double) * 2 * size * (set->order + 1));
    bool ok = design != NULL;
    for (int m = 0; ok && m <= set->order; m++) {
        int parts = m ? 2 : 1;
        double *numbers = design->numbers + 2 * size * m;
        design->order = m;
        design->blocks[m] = (struct block){parts, parts * set->maps, parts * set->flats,
                                           .forward = numbers, .inverse = numbers + size};
        write_equations(&design->blocks[m], set, m);
        ok = invert(&design->blocks[m]);
    }
    if (ok)
        return design;
    free(design);
    error_no_memory(err);
    return NULL;
}

void design_free(struct design *design)
{
    free(design);
}

static int first_order_of(int m)
{
    return m < FIRST_FIGURE_ORDER ? m + 2 : m;
}

/* The coefficient that a row or a column of the block stands for. */
static double *slot(coeffs *sets, const struct block *block, int index, int n, int m)
{
    return &sets[index / block->parts][ansi_index(n, index % block->parts ? -m : m)];
}

static void solve_term(const struct block *block, int n, int m, coeffs *maps, coeffs *flats,
                       coeffs *closures)
{
    double measured[MOST_ROWS], solved[MOST_COLUMNS];
    for (int row = 0; row < block->rows; row++)
        measured[row] = *slot(maps, block, row, n, m);
    for (int column = 0; column < block->columns; column++)
        *slot(flats, block, column, n, m) = solved[column] =
            dot(block->inverse + (size_t)column * block->rows, measured, block->rows);
    for (int row = 0; row < block->rows; row++)
        *slot(closures, block, row, n, m) =
            measured[row] -
            dot(block->forward + (size_t)row * block->columns, solved, block->columns);
}

void design_solve(const struct design *design, coeffs *maps, coeffs *flats, coeffs *closures)
{
    for (int m = 0; m <= design->order; m++)
        for (int n = first_order_of(m); n <= design->order; n += 2)
            solve_term(&design->blocks[m], n, m, maps, flats, closures);
    for (int i = 0; i < design->blocks[0].columns; i++)
        memset(flats[i], 0, sizeof(double) * FIRST_FIGURE_TERM);
    for (int i = 0; i < design->blocks[0].rows; i++)
        memset(closures[i], 0, sizeof(double) * FIRST_FIGURE_TERM);
}

int design_redundancy(const struct design *design)
{
    int count = 0;
    for (int m = 0; m <= design->order; m++)
        for (int n = first_order_of(m); n <= design->order; n += 2)
            count += design->blocks[m].rows - design->blocks[m].rank;
    return count;
}

double design_noise(const struct design *design, int flat, int m, const double *map_noise)
{
    const struct block *block = &design->blocks[abs(m)];
    int column = flat * block->parts + (m < 0);
    double variance = 0;
    for (int row = 0; row < block->rows; row++) {
        double part = block->inverse[column * block->rows + row] *
                      (map_noise ? map_noise[row / block->parts] : 1);
        variance += part * part;
    }
    return block->blind[column] ? NAN : sqrt(variance);
}

void coeffs_turn(const double *flat, int order, double angle_deg, double *turned)
{
    for (int m = 0; m <= order; m++) {
        double cosine, sine;
        turn_of(m, angle_deg, &cosine, &sine);
        for (int n = m; n <= order; n += 2) {
            double c = flat[ansi_index(n, m)], s = flat[ansi_index(n, -m)];
            turned[ansi_index(n, m)] = c * cosine - s * sine;
            turned[ansi_index(n, -m)] = c * sine + s * cosine;
        }
    }
}

void coeffs_mirror(double *flat, int order)
{
    for (int i = 0; i < terms_to_order(order); i++)
        flat[i] *= mirror_sign(MIRROR_LEFT_RIGHT, bases[BASIS_ANSI].term(i).m);
}

double coeffs_power(const double *terms, int order)
{
    return dot(terms + FIRST_FIGURE_TERM, terms + FIRST_FIGURE_TERM,
               terms_to_order(order) - FIRST_FIGURE_TERM);
}
