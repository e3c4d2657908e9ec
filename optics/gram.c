#include "optics/gram.h"

#include "optics/matrix.h"
#include "optics/quadrature.h"
#include "optics/solver.h"

#include <stdlib.h>

enum { TERMS_AT_ONCE = 64 };

struct disc_key {
    struct circle disc;
    int width, height, degree;
};

/* The moments of every pixel of a frame that lies in a working disc. */
struct whole_disc {
    struct cache_entry entry;
    struct disc_key key;
    double moments[];
};

static bool whole_disc_matches(const struct cache_entry *entry, const void *wanted)
{
    const struct disc_key *a = &CONTAINER_OF(entry, const struct whole_disc, entry)->key,
                          *b = wanted;
    return a->width == b->width && a->height == b->height && a->degree == b->degree &&
           circles_equal(&a->disc, &b->disc);
}

static void whole_disc_destroy(struct cache_entry *entry)
{
    free(CONTAINER_OF(entry, struct whole_disc, entry));
}

static const struct cache_kind whole_disc_kind = {whole_disc_matches, whole_disc_destroy};

static bool sum_over(const struct engine *engine, const struct disc_key *key,
                     const struct bitmask *mask, bool missing, double *moments, struct error *err)
{
    struct sweep sweep = {.mask = mask, .disc = key->disc, .missing = missing};
    return engine->backend->mask_moments(engine->lane, &sweep, key->degree, moments, err);
}

/* The caller releases it. */
static struct whole_disc *whole_disc_get(const struct engine *engine, const struct disc_key *key,
                                         struct error *err)
{
    struct cache_entry *found = cache_find(engine->cache, &whole_disc_kind, key->degree, key);
    if (found)
        return CONTAINER_OF(found, struct whole_disc, entry);

    size_t bytes = sizeof(struct whole_disc) + harmonics_count(key->degree) * sizeof(double);
    struct whole_disc *whole = malloc(bytes);
    struct bitmask *mask = bitmask_new(key->width, key->height);
    bool ok = whole && mask ? sum_over(engine, key, mask, true, whole->moments, err)
                            : error_no_memory(err);
    free(mask);
    if (!ok) {
        free(whole);
        return NULL;
    }
    whole->entry =
        (struct cache_entry){.kind = &whole_disc_kind, .hash = key->degree, .bytes = bytes};
    whole->key = *key;
    cache_add(engine->cache, &whole->entry);
    return whole;
}

/*
 * Real masks change every frame, but in few pixels. Kernels skip empty stretches, so the whole
 * disc's moments less those of the missing pixels cost little. The route depends on this mask
 * alone, never on what is cached, so the bits of the result do too.
 */
static bool pupil_moments(const struct engine *engine, const struct pupil *pupil,
                          const struct disc_key *key, double *moments, struct error *err)
{
    bool direct =
        2 * (double)pupil->pixels < fmin(circle_area(&key->disc), (double)key->width * key->height);
    bool ok = sum_over(engine, key, pupil->mask, !direct, moments, err);
    if (!ok || direct)
        return ok;

    struct whole_disc *whole = whole_disc_get(engine, key, err);
    if (!whole)
        return false;
    for (int i = 0; i < harmonics_count(key->degree); i++)
        moments[i] = whole->moments[i] - moments[i];
    cache_release(engine->cache, &whole->entry);
    return true;
}

/*
 * Writes the sum over the pixels of harmonic x harmonic, to half the rule's degree. Along a row,
 * T_k T_l = (T_k+l + T_k-l) / 2, so only the sum across the rows is left. `work` has room for twice
 * the rule's rows for each harmonic.
 */
VECTORISED static void sum_products(const struct quadrature *rule, const double *moments,
                                    double *work, double *products)
{
    int degree = rule->degree / 2, size = harmonics_count(degree), rows = rule->side;
    double *block = work + (size_t)size * rows;
    quadrature_rows sums; /* of T_k along the rule's rows, which stand in for those of the pixels */
    quadrature_series(rule, moments, sums);
    for (int k = 0; k <= rule->degree; k++)
        for (int row = 0; row < rows; row++)
            sums[k][row] *= k == 0 ? rows : rows / 2.0;
    for (int k = 0; k <= degree; k++) {
        int length = degree + 1 - k;
        double *next = work; /* the harmonics with l >= k, each times its row sums with T_k */
        for (int l = k; l <= degree; l++)
            for (int j = 0; j <= degree - l; j++, next += rows)
                for (int row = 0; row < rows; row++)
                    next[row] =
                        rule->factors[l][j * rows + row] * (sums[l + k][row] + sums[l - k][row]);
        multiply_rows((struct matrix){work, harmonics_count(degree - k), rows},
                      (struct matrix){rule->factors[k], length, rows}, rows, 0.5, block, length);
        next = block;
        for (int l = k; l <= degree; l++)
            for (int m = l; m <= degree; m++)
                for (int n = k; n <= degree; n++) {
                    int a = harmonic_index(m, l), b = harmonic_index(n, k);
                    products[a * size + b] = products[b * size + a] = *next++;
                }
    }
}

/*
 * Writes terms x products x terms', a band at a time and without the zeros past the terms' degrees.
 * `work` has room for TERMS_AT_ONCE rows of the products.
 */
static void change_basis(const struct expansion *terms, const double *products, double scale,
                         double *work, double *gram)
{
    int count = terms->count, size = harmonics_count(terms->rule->degree), used = 0;
    for (int first = 0; first < count; first += TERMS_AT_ONCE) {
        int some = min_int(TERMS_AT_ONCE, count - first);
        for (int i = first; i < first + some; i++)
            used = max_int(used, harmonics_count(terms->terms[i].degree));
        multiply_rows((struct matrix){expansion_row(terms, first), some, size},
                      (struct matrix){products, used, size}, used, 1, work, used);
        multiply_rows((struct matrix){work, some, used},
                      (struct matrix){terms->rows, first + some, size}, used, scale,
                      gram + (size_t)first * count, count);
    }
    gram_mirror(gram, count);
}

bool gram_matrix(const struct engine *engine, const struct pupil *pupil, const struct circle *disc,
                 const struct expansion *terms, double *gram, struct error *err)
{
    struct disc_key key = {*disc, pupil->mask->width, pupil->mask->height, 2 * terms->rule->degree};
    double moments[HARMONICS_MAX_COUNT];
    if (!pupil_moments(engine, pupil, &key, moments, err))
        return false;

    const struct quadrature *rule = quadrature_of(key.degree);
    size_t size = harmonics_count(terms->rule->degree);
    double *products =
        rule ? malloc(sizeof *products * size * (size + max_int(2 * rule->side, TERMS_AT_ONCE)))
             : NULL;
    if (!products)
        return error_no_memory(err);
    double *work = products + size * size;
    sum_products(rule, moments, work, products);
    change_basis(terms, products, 1 / (double)pupil->pixels, work, gram);
    free(products);
    return true;
}
