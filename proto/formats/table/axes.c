/* Telling a row or column of indices or coordinates from one of heights. */
#include "proto/formats/table/table.h"
#include "proto/option.h"

/* An axis strays from its line by at most this share of a step, which is rounding. */
#define EVEN 0.06

/* It steps this much further to the heights than they do, or is this much straighter. */
#define JUMP 8
#define STRAIGHTER 10

enum { MOST_AXES = 3 };

/* The first row or column, and its way into the matrix. It leaves out the corner. */
struct edge {
    const double *first;
    ptrdiff_t along, inward;
    int length;
};

struct verdict {
    int suspect; /* lines that only rise or fall, and that the heights do not go on from */
    bool even, counts;
    double step;
};

static double at(struct edge edge, int depth, int i)
{
    return edge.first[depth * edge.inward + i * edge.along];
}

/* How far it strays from the line through its ends. Infinite with a pixel missing. */
static double bend(struct edge edge, int depth)
{
    double first = at(edge, depth, 0),
           step = (at(edge, depth, edge.length - 1) - first) / (edge.length - 1), worst = 0;
    for (int i = 0; i < edge.length; i++) {
        double off = fabs(at(edge, depth, i) - first - i * step);
        worst = isnan(off) ? INFINITY : fmax(worst, off);
    }
    return worst;
}

static bool jumps(struct edge edge)
{
    double outer = 0, inner = 0;
    int pairs = 0;
    for (int i = 0; i < edge.length; i++) {
        double within = fabs(at(edge, 1, i) - at(edge, 2, i));
        if (isnan(within))
            continue;
        pairs++;
        inner += within;
        outer += fabs(at(edge, 0, i) - at(edge, 1, i));
    }
    return 2 * pairs < edge.length || outer > JUMP * inner;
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

static struct verdict judge(struct edge edge)
{
    double first = at(edge, 0, 0),
           step = (at(edge, 0, edge.length - 1) - first) / (edge.length - 1);
    for (int i = 1; i < edge.length; i++)
        if (!((at(edge, 0, i) - at(edge, 0, i - 1)) * step > 0))
            return (struct verdict){0};
    double own = bend(edge, 0);
    bool even = own <= EVEN * fabs(step), apart = jumps(edge),
         counting = own == 0 && step == 1 && first >= 0 && first <= 2 && all_whole(edge, 0);
    int lines = even ? straight_lines(edge, step) : 0;
    return (struct verdict){max_int(lines, apart), even && lines <= 1,
                            counting && lines <= 1 && (apart || !all_whole(edge, 1)), step};
}

static bool refuse(const char *what, const char *option, struct edge edge, int count,
                   struct error *err)
{
    return error_set(err, ERR_AMBIGUOUS,
                     "the first %s (... %g, %g ... %g) looks like coordinates and not heights; add "
                     "%s=%d to leave it out, or %s=0 to measure it",
                     what, at(edge, 0, 0), at(edge, 0, 1), at(edge, 0, edge.length - 1), option,
                     count, option);
}

bool matrix_drop_axes(struct matrix *matrix, const struct input_options *options,
                      struct header *header, struct error *err)
{
    for (int round = 0;
         round < MOST_AXES && min_int(matrix->rows, matrix->columns) >= FRAME_MIN_SIDE; round++) {
        struct edge top = {matrix->first + 1, 1, matrix->stride, matrix->columns - 1},
                    left = {matrix->first + matrix->stride, matrix->stride, 1, matrix->rows - 1};
        struct verdict row = options->skip_rows == OPTION_UNSET ? judge(top) : (struct verdict){0},
                       column = options->skip_columns == OPTION_UNSET ? judge(left)
                                                                      : (struct verdict){0};
        /* Two even axes about an empty corner need nothing more to show what they are. */
        bool framed =
            row.even && column.even && (isnan(*matrix->first) || (row.suspect && column.suspect));
        bool drop_row = framed || (row.suspect && row.counts),
             drop_column = framed || (column.suspect && column.counts);
        if (row.suspect && !drop_row)
            return refuse("row", "skip_rows", top, row.suspect, err);
        if (column.suspect && !drop_column)
            return refuse("column", "skip_columns", left, column.suspect, err);
        if (!drop_row && !drop_column)
            break;
        if (framed && isnan(header->pixel_aspect))
            header->pixel_aspect =
                aspect_of(row.step, column.step, 2 * EVEN / min_int(top.length, left.length));
        matrix->first += drop_row * matrix->stride + drop_column;
        matrix->rows -= drop_row;
        matrix->columns -= drop_column;
    }
    return true;
}
