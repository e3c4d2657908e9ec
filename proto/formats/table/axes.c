/* Telling a row or column of indices or coordinates from one of heights. */
#include "proto/formats/table/table.h"
#include "proto/options/option.h"

/* An axis is this much further from the heights than they are from each other, or this much
 * straighter. */
#define APART 8
#define STRAIGHTER 10

/* Rounding leaves an even one, on average, within this share of a step or of its span from its
 * line. */
#define EVEN_STEP 0.3
#define EVEN_SPAN 0.005

enum { MOST_AXES = 3 };

/* An outermost row or column, and its way into the matrix. It leaves out the corner. */
struct edge {
    const double *first;
    ptrdiff_t along, inward;
    int length;
};

struct edge_kind {
    int suspect; /* lines that only rise or fall, and that the heights do not go on from */
    bool even, counts;
    double step, doubt; /* `doubt` is the step's uncertainty, as a share of it */
};

static double at(struct edge edge, int depth, int i)
{
    return edge.first[depth * edge.inward + i * edge.along];
}

/* Its mean distance from the line through its ends. Infinite if it has mostly no data. */
static double bend(struct edge edge, int depth)
{
    int first = 0, last = edge.length - 1, count = 0;
    while (first < last && isnan(at(edge, depth, first)))
        first++;
    while (first < last && isnan(at(edge, depth, last)))
        last--;
    double start = at(edge, depth, first), step = (at(edge, depth, last) - start) / (last - first),
           sum = 0;
    for (int i = first; i <= last; i++) {
        double off = fabs(at(edge, depth, i) - start - (i - first) * step);
        sum += isnan(off) ? 0 : off;
        count += !isnan(off);
    }
    return 2 * count < edge.length ? INFINITY : sum / count;
}

/* Whether the next lines predict it far worse than they do each other, by their level or by their
 * slope. */
static bool stands_apart(struct edge edge, double step)
{
    double outer[2] = {0}, inner[2] = {0};
    int count = 0;
    for (int i = 0; i < edge.length; i++) {
        double a = at(edge, 0, i) - at(edge, 1, i), b = at(edge, 1, i) - at(edge, 2, i),
               c = at(edge, 2, i) - at(edge, 3, i);
        if (isnan(c + b))
            continue;
        count++;
        outer[0] += fabs(a), inner[0] += fabs(b);
        outer[1] += fabs(a - b), inner[1] += fabs(b - c);
    }
    return 2 * count < edge.length || outer[0] > APART * inner[0] ||
           outer[1] > APART * inner[1] + count * fabs(step);
}

/* How many lines from the edge in are straight before one is not, or 0 if they go on being so. */
static int straight_lines(struct edge edge, double step)
{
    double worst = 0;
    for (int depth = 1; depth <= MOST_AXES; depth++) {
        worst = fmax(worst, bend(edge, depth - 1));
        if (bend(edge, depth) > STRAIGHTER * worst + 1e-3 * fabs(step))
            return depth;
    }
    return 0;
}

static bool all_whole(struct edge edge, int depth)
{
    for (int i = 0; i < edge.length; i++)
        if (at(edge, depth, i) != floor(at(edge, depth, i)))
            return false;
    return true;
}

static struct edge_kind judge(struct edge edge, int option)
{
    double first = at(edge, 0, 0), span = at(edge, 0, edge.length - 1) - first,
           step = span / (edge.length - 1);
    int rises = 0;
    for (int i = 1; i < edge.length; i++) {
        double rise = (at(edge, 0, i) - at(edge, 0, i - 1)) * step;
        if (option != OPTION_UNSET || !(rise >= 0))
            return (struct edge_kind){0};
        rises += rise > 0;
    }
    if (rises < FRAME_MIN_SIDE - 2)
        return (struct edge_kind){0};
    double own = bend(edge, 0);
    int lines = straight_lines(edge, step);
    bool apart = stands_apart(edge, step), alone = lines <= 1,
         counting = own == 0 && step == 1 && first >= 0 && first <= 2 && all_whole(edge, 0);
    return (struct edge_kind){
        max_int(lines, apart), alone && own <= fmax(EVEN_STEP * fabs(step), EVEN_SPAN * fabs(span)),
        alone && counting && (apart || !all_whole(edge, 1)), step, 4 * own / fabs(span) + 1e-6};
}

/* Refuses an edge that looks like coordinates. Skipping `count` lines would drop a leading one. */
static bool refuse(struct edge edge, int count, struct error *err)
{
    bool is_row = edge.along == 1;
    const char *option = is_row ? "skip_rows" : "skip_columns";
    char cure[128] = "take it out";
    if (edge.inward > 0)
        snprintf(cure, sizeof cure, "add %s=%d to leave it out%s", option, count,
                 is_row ? "" : ", with origin=bottom if it shows that the first row is the lowest");
    return error_set(
        err, ERR_AMBIGUOUS,
        "the %s %s (... %g, %g ... %g) looks like coordinates and not heights; %s, or add "
        "%s=0 to measure it",
        edge.inward > 0 ? "first" : "last", is_row ? "row" : "column", at(edge, 0, 0),
        at(edge, 0, 1), at(edge, 0, edge.length - 1), cure, option);
}

static struct edge edge_of(const struct matrix *matrix, bool row, bool last)
{
    ptrdiff_t along = row ? 1 : matrix->stride, inward = row ? matrix->stride : 1;
    int length = row ? matrix->columns : matrix->rows, depth = row ? matrix->rows : matrix->columns;
    return (struct edge){matrix->first + along + last * (depth - 1) * inward, along,
                         last ? -inward : inward, length - 1};
}

/* In a list of points, one coordinate stays as it is while the other runs along a line. */
static bool check_not_points(const struct matrix *matrix, int option, struct error *err)
{
    int stays[3] = {0};
    if (option != OPTION_UNSET || matrix->rows < FRAME_MIN_SIDE * matrix->columns)
        return true;
    for (int row = 1; row < matrix->rows; row++)
        for (int i = 0; i < 3; i++)
            stays[i] += matrix_row(matrix, row)[i] == matrix_row(matrix, row - 1)[i];
    return 4.0 * max_int(stays[0], stays[1]) < 3.0 * matrix->rows || 2 * stays[2] > matrix->rows ||
           error_set(err, ERR_AMBIGUOUS,
                     "the table looks like a list of points; head its columns x, y and z, or add "
                     "skip_columns=0 if it is a matrix");
}

static bool is_constant(struct edge edge, int depth)
{
    for (int i = 1; i < edge.length; i++)
        if (at(edge, depth, i) != at(edge, depth, 0))
            return false;
    return true;
}

static bool holds(struct edge edge, int depth, double value)
{
    for (int i = 0; i < edge.length; i++)
        if (at(edge, depth, i) == value)
            return true;
    return false;
}

/*
 * A line of one value, such as a run's number, along one edge alone. Padding goes round the corners
 * or lies opposite too, and quantised heights go on from it.
 */
static bool check_not_constant(const struct matrix *matrix, bool row, bool last, double marker,
                               const struct input_options *options, struct error *err)
{
    struct edge edge = edge_of(matrix, row, last), inner = edge;
    double value = at(edge, 0, 0);
    int lines = 0;
    while (lines < MOST_AXES && is_constant(edge, lines))
        lines++;
    if (lines == 0 || lines == MOST_AXES ||
        (row ? options->skip_rows : options->skip_columns) != OPTION_UNSET ||
        value == options->invalid || value == marker || !(fabs(value) < FRAME_NO_DATA_FROM))
        return true;
    inner.first += (lines - 1) * edge.inward;
    if (holds(edge, lines, value) || holds(edge_of(matrix, row, !last), 0, value) ||
        !stands_apart(inner, 0))
        return true;
    return error_set(err, ERR_AMBIGUOUS,
                     "the %s %s is %g throughout, unlike the heights beside it; add invalid=%g to "
                     "leave it out, or %s=0 to measure it",
                     last ? "last" : "first", row ? "row" : "column", value, value,
                     row ? "skip_rows" : "skip_columns");
}

/* Coordinates tell more than an index beside them. */
static void keep_ruler(struct ruler *ruler, struct edge edge, double step)
{
    if (ruler->step == 0 || ruler->step == 1)
        *ruler = (struct ruler){at(edge, 0, 0), step};
}

bool matrix_drop_axes(struct matrix *matrix, const struct input_options *options,
                      struct ruler rulers[2], struct header *header, struct error *err)
{
    for (int round = 0;
         round < MOST_AXES && min_int(matrix->rows, matrix->columns) >= FRAME_MIN_SIDE; round++) {
        struct edge top = edge_of(matrix, true, false), left = edge_of(matrix, false, false);
        struct edge_kind row = judge(top, options->skip_rows),
                         column = judge(left, options->skip_columns);
        /* Two even axes about an empty corner need nothing more to show what they are. */
        bool framed =
            row.even && column.even && (isnan(*matrix->first) || (row.suspect && column.suspect));
        bool drop_row = framed || (row.suspect && row.counts),
             drop_column = framed || (column.suspect && column.counts);
        if (row.suspect && !drop_row)
            return refuse(top, row.suspect, err);
        if (column.suspect && !drop_column)
            return refuse(left, column.suspect, err);
        if (!drop_row && !drop_column)
            break;
        /* A step of one may be an index, which says nothing of the pixels' size. */
        if (framed && isnan(header->pixel_aspect) && isnan(options->pixel_aspect) &&
            fabs(row.step) != 1 && fabs(column.step) != 1)
            header->pixel_aspect = aspect_of(row.step, column.step, row.doubt + column.doubt);
        if (drop_row)
            keep_ruler(&rulers[X], top, row.step);
        if (drop_column)
            keep_ruler(&rulers[Y], left, column.step);
        matrix->first += drop_row * matrix->stride + drop_column;
        matrix->rows -= drop_row;
        matrix->columns -= drop_column;
    }
    for (int row = 0; row < 2 && min_int(matrix->rows, matrix->columns) >= FRAME_MIN_SIDE; row++) {
        struct edge last = edge_of(matrix, row, true);
        if (judge(last, row ? options->skip_rows : options->skip_columns).suspect)
            return refuse(last, 0, err);
    }
    if (!check_not_points(matrix, options->skip_columns, err))
        return false;
    bool of_heights = !options->recorded && !options->unscaled &&
                      min_int(matrix->rows, matrix->columns) >= FRAME_MIN_SIDE;
    for (int side = 0; of_heights && side < 4; side++)
        if (!check_not_constant(matrix, side / 2, side % 2, header->marker, options, err))
            return false;
    return true;
}
