/* The part of simd.h that exists in both precisions. It is included once for each REAL. */

#define VECTOR TYPED(vector)
#define LANES TYPED(lanes)
#define GROUP TYPED(group)

/* A row is taken a group of pixels at a time. Groups divide BITMASK_ROW_BITS. */
enum { LANES = sizeof(VECTOR) / sizeof(REAL), GROUP = WAYS * LANES };

/* The mask's bits from this column on; only the lowest LANES of them count. */
ALWAYS_INLINE unsigned TYPED(bits)(const struct row *row, unsigned column)
{
    return (unsigned)(row->bits[column / 64] >> (column % 64));
}

/* The start of the first group, from the one that holds this column, with any pixel in it. */
ALWAYS_INLINE int TYPED(next_group)(const struct row *row, int column)
{
    for (column &= -GROUP; column <= row->span.last; column += GROUP) {
        uint64_t any = row->bits[column / 64] >> (column % 64);
        if (GROUP > 64)
            any |= row->bits[column / 64 + 1];
        if (any << (GROUP < 64 ? 64 - GROUP : 0))
            break;
    }
    return column;
}

/*
 * Masked loads do not wake every processor's prefetcher; without this a pass takes twice as long.
 */
ALWAYS_INLINE void TYPED(prefetch)(const struct row *row, int column)
{
    for (int i = 0; i < GROUP; i += 16)
        __builtin_prefetch(row->ahead + column + i);
}

/* Zero where the mask is clear. */
ALWAYS_INLINE VECTOR TYPED(heights)(const struct row *row, int column)
{
    return TYPED(load)(row->pixels + column, TYPED(bits)(row, column), row->pivot) -
           (REAL)row->pivot;
}

ALWAYS_INLINE bool TYPED(is_whole)(const struct row *row, int column)
{
    uint64_t lacking = ~row->bits[column / 64] >> (column % 64);
    if (GROUP > 64)
        lacking |= ~row->bits[column / 64 + 1];
    return !(lacking << (GROUP < 64 ? 64 - GROUP : 0));
}

/* Most groups lie wholly on the mask, and can do without its shifts and blends. */
ALWAYS_INLINE void TYPED(group_heights)(const struct row *row, int column, bool whole,
                                        VECTOR *heights)
{
    typedef float pixels __attribute__((vector_size(LANES * sizeof(float)), aligned(1), may_alias));
    if (whole) {
        EACH_WAY (way)
            heights[way] =
                __builtin_convertvector(((const pixels *)(row->pixels + column))[way], VECTOR) -
                (REAL)row->pivot;
    } else {
        EACH_WAY (way)
            heights[way] = TYPED(heights)(row, column + way * LANES);
    }
}

/* The step is split in two so that its rounding does not stretch the whole row one way. */
ALWAYS_INLINE void TYPED(coordinates)(const struct row *row, int column, VECTOR *t)
{
    static const REAL ramp[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    REAL step = (REAL)row->t_per_column, rest = (REAL)(row->t_per_column - step);
    VECTOR start = OP(loadu)(ramp) + (REAL)(column - row->centre);
    EACH_WAY (way) {
        VECTOR offset = start + (REAL)(way * LANES);
        t[way] = OP(fmadd)(offset, OP(set1)(step), offset * rest);
    }
}

/* Added in pairs, so that equal values sum exactly, and then widened. */
ALWAYS_INLINE vector_pd TYPED(sum_ways)(const VECTOR *values)
{
    VECTOR sum = (values[0] + values[1]) + (values[2] + values[3]);
    for (int way = 4; way < WAYS; way += 4)
        sum += (values[way] + values[way + 1]) + (values[way + 2] + values[way + 3]);
    return TYPED(widen)(sum);
}

ALWAYS_INLINE void TYPED(widen_stats)(struct stats *stats, VECTOR low, VECTOR high, double squares)
{
    struct stats found = {0, 0, squares};
    for (int i = 0; i < LANES; i++) {
        found.low = low[i] < found.low ? low[i] : found.low;
        found.high = high[i] > found.high ? high[i] : found.high;
    }
    *stats = stats_join(*stats, found);
}

/* Sums height x T_k(t), or T_k(t) alone when there is no `heights` to report to. */
ALWAYS_INLINE void TYPED(chebyshev_sums)(const struct row *row, int degree, double *sums,
                                         struct stats *heights)
{
    vector_pd totals[HARMONICS_MAX_DEGREE + 2];
    memset(totals, 0, (degree + 2) * sizeof *totals);
    VECTOR low = {0}, high = {0};
    for (int column = TYPED(next_group)(row, row->span.first); column <= row->span.last;
         column = TYPED(next_group)(row, column + GROUP)) {
        VECTOR twice_t[WAYS], even[WAYS], odd[WAYS];
        if (heights) {
            TYPED(prefetch)(row, column);
            TYPED(group_heights)(row, column, TYPED(is_whole)(row, column), even);
        }
        TYPED(coordinates)(row, column, twice_t);
        EACH_WAY (way) {
            if (!heights)
                even[way] = TYPED(keep)(OP(set1)(1), TYPED(bits)(row, column + way * LANES));
            low = OP(min)(low, even[way]);
            high = OP(max)(high, even[way]);
            odd[way] = even[way] * twice_t[way];
            twice_t[way] += twice_t[way];
        }
        totals[0] += TYPED(sum_ways)(even);
        for (int k = 1; k <= degree; k += 2) {
            totals[k] += TYPED(sum_ways)(odd);
            EACH_WAY (way)
                even[way] = OP(fmsub)(twice_t[way], odd[way], even[way]);
            totals[k + 1] += TYPED(sum_ways)(even);
            EACH_WAY (way)
                odd[way] = OP(fmsub)(twice_t[way], even[way], odd[way]);
        }
    }
    for (int k = 0; k <= degree; k++)
        sums[k] = total(totals[k]);
    if (heights)
        TYPED(widen_stats)(heights, low, high, 0);
}

__attribute__((nonnull)) static void TYPED(height_sums)(const struct row *row, int degree,
                                                        double *sums, struct stats *heights)
{
    TYPED(chebyshev_sums)(row, degree, sums, heights);
}

/* Two steps a turn, so that the two running values need not change places. */
ALWAYS_INLINE void TYPED(clenshaw)(const REAL *coefficients, int degree, const VECTOR *t,
                                   VECTOR *values)
{
    VECTOR twice_t[WAYS], even[WAYS], odd[WAYS];
    EACH_WAY (way) {
        twice_t[way] = t[way] + t[way];
        odd[way] = OP(set1)(degree % 2 ? coefficients[degree] : 0);
        even[way] = OP(setzero)();
    }
    for (int k = degree & ~1; k > 0; k -= 2) {
        EACH_WAY (way)
            even[way] = OP(fmadd)(twice_t[way], odd[way], coefficients[k] - even[way]);
        EACH_WAY (way)
            odd[way] = OP(fmadd)(twice_t[way], even[way], coefficients[k - 1] - odd[way]);
    }
    EACH_WAY (way)
        values[way] = OP(fmadd)(twice_t[way] * (REAL)0.5, odd[way], coefficients[0] - even[way]);
}

/* The polynomials share each group's coordinates and heights, and fill each other's waits. */
static void TYPED(deviations)(const struct row *row, const struct series *series,
                              struct stats *stats)
{
    REAL coefficients[BACKEND_POLYNOMIALS][ZERNIKE_MAX_ORDER + 1];
    for (int i = 0; i < BACKEND_POLYNOMIALS; i++)
        for (int k = 0; k <= series[i].degree; k++)
            coefficients[i][k] = (REAL)series[i].coefficients[k];
    VECTOR low[BACKEND_POLYNOMIALS] = {0}, high[BACKEND_POLYNOMIALS] = {0};
    vector_pd squares[BACKEND_POLYNOMIALS] = {0};
    for (int column = TYPED(next_group)(row, row->span.first); column <= row->span.last;
         column = TYPED(next_group)(row, column + GROUP)) {
        VECTOR t[WAYS], values[BACKEND_POLYNOMIALS][WAYS];
        TYPED(prefetch)(row, column);
        TYPED(coordinates)(row, column, t);
        EACH_POLYNOMIAL (i)
            TYPED(clenshaw)(coefficients[i], series[i].degree, t, values[i]);
        bool whole = TYPED(is_whole)(row, column);
        VECTOR heights[WAYS];
        TYPED(group_heights)(row, column, whole, heights);
        EACH_POLYNOMIAL (i) {
            EACH_WAY (way) {
                VECTOR left = heights[way] - values[i][way];
                left = whole ? left : TYPED(keep)(left, TYPED(bits)(row, column + way * LANES));
                low[i] = OP(min)(low[i], left);
                high[i] = OP(max)(high[i], left);
                values[i][way] = left * left;
            }
        }
        EACH_POLYNOMIAL (i)
            squares[i] += TYPED(sum_ways)(values[i]);
    }
    for (int i = 0; i < BACKEND_POLYNOMIALS; i++)
        TYPED(widen_stats)(&stats[i], low[i], high[i], total(squares[i]));
}

#undef VECTOR
#undef LANES
#undef GROUP
