/*
 * Householder's reduction to a tridiagonal matrix, from the last row up. matrix_kernels.c includes
 * this once for each precision, with REAL and TYPED defined. Each step applies the last step's
 * reflection and finds its own product in one pass over the matrix.
 */

#define WIDTH ((int)(WIDEST_BYTES / sizeof(REAL)))
#define PART ((int)(sizeof(TYPED(part)) / sizeof(REAL)))
#define PART_AT(pointer) (*(TYPED(part) *)(pointer))
#define FOUR_AT(pointer) (*(TYPED(four) *)(pointer))

typedef REAL TYPED(part) __attribute__((vector_size(BYTES), may_alias));
typedef REAL TYPED(four) __attribute__((vector_size(4 * sizeof(REAL)), may_alias));
typedef REAL TYPED(padded)[ZERNIKE_MAX_TERMS + WIDTH] __attribute__((aligned(WIDEST_BYTES)));

/* Entry j of a row is at SPOT(j) from its start. */
#define SPOT(j) ((size_t)(j) / WIDTH * WIDTH * BAND_ROWS + (size_t)(j) % WIDTH)

static inline REAL *TYPED(row_of)(REAL *strips, int row)
{
    return strips + (strips_before(row - row % BAND_ROWS, WIDTH) + row % BAND_ROWS) * WIDTH;
}

static void TYPED(read)(const struct householder *job)
{
    struct submatrix from = job->matrix;
    bool leads = submatrix_leads(from);
    double scale = job->scale;
    for (int i = 0; i < (int)round_up(from.count, BAND_ROWS); i++) {
        REAL *row = TYPED(row_of)(job->strips, i);
        int end = (int)round_up(i + 1, WIDTH),
            known = i < from.count ? min_int(end, from.count) : 0;
        const double *values = from.values + (size_t)from.size * from.positions[known ? i : 0];
        for (int j = 0; j < end; j += WIDTH) {
            REAL *restrict to = row + j * BAND_ROWS;
            if (leads && j + WIDTH <= known) {
                for (int lane = 0; lane < WIDTH; lane++)
                    to[lane] = (REAL)((values + j)[lane] * scale);
                continue;
            }
            memset(to, 0, WIDEST_BYTES);
            for (int lane = 0; lane < min_int(WIDTH, known - j); lane++)
                to[lane] = (REAL)(values[from.positions[j + lane]] * scale);
        }
        if (known)
            row[SPOT(i)] = (REAL)(values[from.positions[i]] * scale - job->centre);
    }
}

static inline void TYPED(fold)(const TYPED(part) * whole, TYPED(four) * folded)
{
    union {
        TYPED(four) fours[(PART + 3) / 4];
        TYPED(part) whole;
    } split = {0};
    split.whole = *whole;
    *folded = split.fours[0];
    EACH (i, PART / 4 - 1)
        *folded += split.fours[i + 1];
}

static inline REAL TYPED(total)(const TYPED(part) * whole)
{
    TYPED(four) folded;
    TYPED(fold)(whole, &folded);
    return LANE_SUM(folded);
}

struct TYPED(vectors) {
    TYPED(padded) v, w; /* the matrix has yet to lose v w' + w v' */
    TYPED(padded) u;    /* the next reflection's */
    /* The product of the matrix and u is the sum of these, from the strips and their mirrors. */
    TYPED(padded) along_rows, along_columns;
};

/* One band's entries of those vectors, and its rows' products with u so far. */
struct TYPED(band) {
    REAL v[BAND_ROWS], w[BAND_ROWS], u[BAND_ROWS];
    TYPED(part) sums[BAND_ROWS];
};

static inline void TYPED(sweep_strips)(REAL *strips, size_t j, bool mirrored,
                                       struct TYPED(vectors) * x, struct TYPED(band) * band)
{
    EACH (part, WIDTH / PART) {
        size_t at = j + part * PART;
        TYPED(part)
        v = PART_AT(x->v + at), w = PART_AT(x->w + at), u = PART_AT(x->u + at),
        product = PART_AT(x->along_columns + at);
        EACH (i, BAND_ROWS) {
            TYPED(part) *entries = &PART_AT(strips + i * WIDTH + part * PART),
                        updated = *entries - band->v[i] * w - band->w[i] * v;
            *entries = updated;
            band->sums[i] += updated * u;
            product += updated * band->u[i];
        }
        if (mirrored)
            PART_AT(x->along_columns + at) = product;
    }
}

static inline void TYPED(sweep)(REAL *strips, size_t rows, struct TYPED(vectors) * x)
{
    for (size_t first = 0; first < rows; first += BAND_ROWS) {
        struct TYPED(band) band;
        EACH (i, BAND_ROWS) {
            band.v[i] = x->v[first + i];
            band.w[i] = x->w[first + i];
            band.u[i] = x->u[first + i];
            band.sums[i] = (TYPED(part)){0};
        }
        size_t diagonal = first - first % WIDTH;
        for (size_t j = 0; j < diagonal; j += WIDTH, strips += BAND_ROWS * WIDTH)
            TYPED(sweep_strips)(strips, j, true, x, &band);
        TYPED(sweep_strips)(strips, diagonal, false, x, &band); /* which has both of its halves */
        strips += BAND_ROWS * WIDTH;
        TYPED(four) s[BAND_ROWS];
        EACH (i, BAND_ROWS)
            TYPED(fold)(&band.sums[i], &s[i]);
#define PAIR_SUMS(a, b)                                                                            \
    ((TYPED(four)){(a)[0], (a)[2], (b)[0], (b)[2]} + (TYPED(four)){(a)[1], (a)[3], (b)[1], (b)[3]})
        TYPED(four) upper = PAIR_SUMS(s[0], s[1]), lower = PAIR_SUMS(s[2], s[3]);
        FOUR_AT(x->along_rows + first) = PAIR_SUMS(upper, lower);
    }
}

static bool TYPED(reduce)(const struct householder *job, struct tridiagonal *reduced)
{
    static const REAL ones_then_zeros[32] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    struct TYPED(vectors) x;
    int count = reduced->count = job->matrix.count;
    for (int j = 0; j < (int)round_up(count, WIDTH); j += PART)
        PART_AT(x.v + j) = PART_AT(x.w + j) = PART_AT(x.along_rows + j) = (TYPED(part)){0};
    TYPED(read)(job);
    double pivot = 1, beside = 0;
    for (int r = count - 1; r >= 0; r--) {
        REAL *row = TYPED(row_of)(job->strips, r), own_v = x.v[r], own_w = x.w[r];
        reduced->diagonal[r] = row[SPOT(r)] - 2 * own_v * own_w;
        /* The pivots of what is reduced so far, less the floor, are positive if that is one. */
        pivot = reduced->diagonal[r] - job->floor - beside * beside / pivot;
        if (pivot <= 0)
            return false;
        reduced->beside[r] = 0;
        if (r == 0)
            break;

        int end = (int)round_up(r, WIDTH);
        TYPED(part) sum = {0}, before;
#define FIND_BEFORE(j)                                                                             \
    memcpy(&before, ones_then_zeros + 16 - min_int(max_int(r - (j), 0), 16), sizeof before)
        for (int j = 0; j < end; j += PART) {
            FIND_BEFORE(j);
            TYPED(part)
            u = before *
                (PART_AT(row + SPOT(j)) - own_v * PART_AT(x.w + j) - own_w * PART_AT(x.v + j));
            PART_AT(x.u + j) = u;
            PART_AT(x.along_columns + j) = (TYPED(part)){0};
            sum += u * u;
        }
        REAL squared = TYPED(total)(&sum), lead = x.u[r - 1], beta = 0;
        bool negligible = squared < (REAL)1e-34; /* far less than a rounding of 1 */
        beside = reduced->beside[r] =
            negligible ? 0 : -copysign(sqrt((double)squared), (double)lead);
        if (negligible) {
            memset(x.u, 0, sizeof x.u);
        } else {
            beta = 1 / (squared - lead * (REAL)beside);
            x.u[r - 1] -= (REAL)beside;
        }
        TYPED(sweep)(job->strips, r, &x);

        sum = (TYPED(part)){0};
        for (int j = 0; j < end; j += PART) {
            FIND_BEFORE(j);
            PART_AT(x.w + j) =
                before * beta * (PART_AT(x.along_rows + j) + PART_AT(x.along_columns + j));
            sum += PART_AT(x.w + j) * PART_AT(x.u + j);
        }
        REAL along = TYPED(total)(&sum) * (beta / 2);
        for (int j = 0; j < end; j += PART) {
            PART_AT(x.w + j) -= along * PART_AT(x.u + j);
            PART_AT(row + SPOT(j)) = PART_AT(x.v + j) = PART_AT(x.u + j);
        }
    }
    return true;
}

#undef REAL
#undef TYPED
