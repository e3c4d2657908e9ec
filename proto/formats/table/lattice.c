/* Finds the even grid that a list's points lie on, if they do, and puts them back on it. */
#include "proto/formats/table/points.h"
#include "proto/options/option.h"

#include <float.h>
#include <lapacke.h>
#include <stdlib.h>

/* A point lies within this share of a pitch of its pixel. */
#define ON_GRID 0.25

/* On a slope, snapping changes the heights: by this share of their RMS off a sphere, at most. */
#define MOST_SNAPPING_ERROR 0.01

/* The most pixels for each point. */
enum { SPARSEST = 64 };

/* Coordinates are told apart to one part in so many of their span. */
enum { BINS = 4 * FRAME_MAX_SIDE };

/* An even grid has one step, and with rounding or a gap a few more. A graded mesh has many. */
enum { MOST_KINDS_OF_STEP = 6 };

/* The values that one coordinate takes, in order, and the steps between them, in order of size. */
struct lines {
    int count;
    double least, most;
    double at[BINS], steps[BINS];
};

static void find_steps(struct lines *lines)
{
    for (int i = 1; i < lines->count; i++)
        lines->steps[i - 1] = lines->at[i] - lines->at[i - 1];
    qsort(lines->steps, max_int(lines->count - 1, 0), sizeof *lines->steps, compare_doubles);
}

static void find_lines(const struct point_list *list, int role, struct lines *lines)
{
    double least = INFINITY, most = -INFINITY, *at = lines->at;
    for (int i = 0; i < list->cells.rows; i++) {
        least = fmin(least, point_value(list, i, role));
        most = fmax(most, point_value(list, i, role));
    }
    double bin = (most - least) / (BINS - 1);
    for (int i = 0; i < BINS; i++)
        at[i] = NAN;
    for (int i = 0; i < list->cells.rows && bin > 0 && isfinite(bin); i++) {
        double value = point_value(list, i, role);
        if (!isnan(value))
            at[(int)fmin((value - least) / bin, BINS - 1)] = value;
    }
    int count = 0;
    for (int i = 0; i < BINS; i++)
        if (!isnan(at[i]) && (count == 0 || at[i] - at[count - 1] > 2 * bin))
            at[count++] = at[i];
    lines->count = count, lines->least = least, lines->most = most;
    find_steps(lines);
}

/*
 * Makes one line of each cluster of values. The gaps between a grid's lines take up most of its
 * span, so the steps that do are those gaps, and much smaller ones are within a line.
 */
static void merge_lines(struct lines *lines)
{
    double gap = 0, sum = 0, *at = lines->at;
    for (int i = lines->count - 2; i >= 0 && 2 * sum < lines->most - lines->least; i--)
        sum += gap = lines->steps[i];
    int merged = 0;
    for (int first = 0, last; first < lines->count; first = last + 1) {
        sum = at[last = first];
        while (last + 1 < lines->count && at[last + 1] - at[last] < gap / 2)
            sum += at[++last];
        at[merged++] = sum / (last + 1 - first);
    }
    if ((lines->count = merged) > 0)
        lines->least = at[0], lines->most = at[merged - 1];
    find_steps(lines);
}

struct lattice {
    struct axis *axes;
    double rounding[2]; /* how far printing alone can have moved a point off it */
    bool graded;        /* its steps are of many sizes */
    int doubled_role;   /* a coordinate that steps by so much and by twice that, or -1 */
    double doubled_step;
};

/* The worth of the largest value's last digit. No more digits are trusted than a float has. */
static double last_digit(const struct lines *lines)
{
    int digits = 1;
    for (int i = 0; i < lines->count; i++) {
        double size = fabs(lines->at[i]), leading = size / pow(10, floor(log10(size)));
        while (digits < FLT_DIG && fabs(remainder(leading * pow(10, digits - 1), 1)) > 1e-6)
            digits++;
    }
    return pow(10, floor(log10(fmax(fabs(lines->least), fabs(lines->most)))) + 1 - digits);
}

/*
 * The median step from one line of the grid to the next is the pitch, to the digits that were
 * printed. That is too rough to divide the whole span by, so each step is counted by itself.
 */
static void find_axis(const struct lines *lines, int role, struct lattice *lattice)
{
    struct axis *axis = &lattice->axes[role];
    *axis = (struct axis){lines->least, .count = 1};
    const double *steps = lines->steps;
    double step = lines->count > 1 ? steps[(lines->count - 2) / 2] : 1, digits = -log10(step),
           span = lines->most - lines->least;
    int doubled = 0, kinds = 0;
    for (int i = 0; i < lines->count - 1; i++) {
        axis->count += round(steps[i] / step);
        doubled += round(steps[i] / step) == 2;
        kinds += i == 0 || steps[i] > 1.01 * steps[i - 1];
        axis->doubt = fmax(axis->doubt, fabs(remainder(steps[i], step)) / span);
    }
    axis->pitch = span / (axis->count - 1);
    lattice->rounding[role] = last_digit(lines);
    lattice->graded |= kinds > MOST_KINDS_OF_STEP;
    /* Rounding to about the pitch makes some steps double, as a line with no data does. */
    if (doubled >= 3 || (doubled > 0 && digits >= 0.5 && fabs(digits - round(digits)) <= 1e-3))
        lattice->doubled_role = role, lattice->doubled_step = step;
}

static bool find_lattice(const struct point_list *list, bool merges, struct lattice *lattice,
                         struct error *err)
{
    struct lines *lines = malloc(sizeof *lines);
    if (!lines)
        return error_no_memory(err);
    *lattice = (struct lattice){lattice->axes, .doubled_role = -1};
    for (int role = X; role <= Y; role++) {
        find_lines(list, role, lines);
        if (merges)
            merge_lines(lines);
        find_axis(lines, role, lattice);
    }
    free(lines);
    return true;
}

static bool is_blank_row(const struct point_list *list, int point)
{
    return isnan(point_value(list, point, X)) && isnan(point_value(list, point, Y)) &&
           isnan(point_value(list, point, Z));
}

/* In pixels from the first. */
static struct place place_of(const struct point_list *list, int point, const struct axis axes[2])
{
    return (struct place){(point_value(list, point, X) - axes[X].least) / axes[X].pitch,
                          (point_value(list, point, Y) - axes[Y].least) / axes[Y].pitch};
}

static bool is_near_line(double exact, const struct axis *axis)
{
    double nearest = round(exact);
    return fabs(exact - nearest) <= ON_GRID && nearest >= 0 && nearest < axis->count;
}

/* The first point that is off the grid, or -1. */
static int first_stray(const struct point_list *list, const struct axis axes[2])
{
    for (int i = 0; i < list->cells.rows; i++) {
        struct place at = place_of(list, i, axes);
        if (!is_blank_row(list, i) &&
            !(is_near_line(at.column, &axes[X]) && is_near_line(at.row, &axes[Y])))
            return i;
    }
    return -1;
}

/* Whether the points are off the grid only by the rounding of their printed digits. */
static bool is_only_rounded(const struct point_list *list, const struct lattice *lattice)
{
    for (int role = X; role <= Y; role++) {
        const struct axis *axis = &lattice->axes[role];
        for (int i = 0; i < list->cells.rows; i++) {
            double exact = (point_value(list, i, role) - axis->least) / axis->pitch;
            if (fabs(exact - rint(exact)) * axis->pitch > 1.01 * lattice->rounding[role])
                return false;
        }
    }
    return true;
}

static bool is_filled(const struct point_list *list, const struct axis axes[2])
{
    return axes[X].count * axes[Y].count <= (double)SPARSEST * list->cells.rows;
}

static bool fits(const struct point_list *list, const struct lattice *lattice)
{
    return lattice->doubled_role < 0 && is_filled(list, lattice->axes) &&
           first_stray(list, lattice->axes) < 0;
}

static bool refuse_point(const struct point_list *list, int point, const char *fault,
                         struct error *err)
{
    return error_set(err, ERR_BAD_SHAPE,
                     "point %d, at x = %g and y = %g, %s; the columns must be x, y and z on one "
                     "even grid, in that order or under those headings; if the points are not on "
                     "one, add points=scattered",
                     point + 1, point_value(list, point, X), point_value(list, point, Y), fault);
}

static bool check_lattice(const struct table *table, const struct point_list *list,
                          const struct lattice *lattice, struct error *err)
{
    const struct axis *axes = lattice->axes;
    if (!is_filled(list, axes))
        return error_set(err, ERR_BAD_SHAPE,
                         "the %d points do not fill a grid; the columns must be x, y and z on an "
                         "even one, in that order or under those headings",
                         list->cells.rows);
    if (lattice->doubled_role >= 0)
        return error_set(err, ERR_BAD_SHAPE,
                         "column %d steps by %g and by twice that; save more digits, or list the "
                         "points that have no data too; if it is exact, add points=scattered",
                         list->of[lattice->doubled_role] + 1, lattice->doubled_step);
    if (fmin(axes[X].count, axes[Y].count) < FRAME_MIN_SIDE)
        return table_refuse_shape(table, axes[X].count, axes[Y].count, err) ||
               error_set(err, err->code, "%s; for so few points, add points=scattered",
                         err->message);
    int stray = first_stray(list, axes);
    return stray < 0 || refuse_point(list, stray, "is off the others' grid", err);
}

static void note_point(struct listing *listing, struct position at, double z)
{
    if (listing->count++ == 0)
        listing->first = listing->last = at;
    listing->row_changes += at.row != listing->last.row;
    listing->column_changes += at.column != listing->last.column;
    listing->has_no_data |= !isfinite(z);
    listing->last = at;
}

static struct position nearest_pixel(struct place at)
{
    return (struct position){(int)round(at.row), (int)round(at.column)};
}

/* A pixel that no point has taken is infinite, which is no data. */
static bool fill(const struct point_list *list, const struct axis axes[2], struct listing *listing,
                 struct error *err)
{
    for (size_t i = 0; i < (size_t)(axes[X].count * axes[Y].count); i++)
        listing->grid.first[i] = INFINITY;
    for (int i = 0; i < list->cells.rows; i++) {
        if (is_blank_row(list, i))
            continue;
        struct position at = nearest_pixel(place_of(list, i, axes));
        double *pixel = matrix_row(&listing->grid, at.row) + at.column, z = point_value(list, i, Z);
        if (!isinf(*pixel))
            return refuse_point(list, i, "comes twice", err);
        *pixel = isinf(z) ? NAN : z;
        note_point(listing, at, z);
    }
    return true;
}

static double height_at(const struct matrix *grid, int row, int column)
{
    bool within = row >= 0 && row < grid->rows && column >= 0 && column < grid->columns;
    return within ? matrix_row(grid, row)[column] : INFINITY;
}

/* Scattered points with few digits are on a grid too, but most have no neighbour on it. */
static bool is_connected(const struct listing *listing)
{
    const struct matrix *grid = &listing->grid;
    int across = 0, down = 0;
    for (int row = 0; row < grid->rows; row++)
        for (int column = 0; column < grid->columns; column++) {
            bool listed = !isinf(height_at(grid, row, column));
            across += listed && !isinf(height_at(grid, row, column + 1));
            down += listed && !isinf(height_at(grid, row + 1, column));
        }
    return 2 * min_int(across, down) > listing->count;
}

/* The mean square that piston, tilt and power leave, from each row of their Gram matrix. */
static double variance_off_sphere(const struct matrix *grid, double aspect)
{
    enum { TERMS = 4, SIZE };
    double gram[SIZE][SIZE] = {0}, pivot = NAN, side = max_int(grid->rows, grid->columns);
    for (int row = 0; row < grid->rows; row++)
        for (int column = 0; column < grid->columns; column++) {
            double z = height_at(grid, row, column), x = column / side, y = row * aspect / side;
            if (!isfinite(z))
                continue;
            pivot = isnan(pivot) ? z : pivot;
            const double values[SIZE] = {1, x, y, x * x + y * y, z - pivot};
            for (int i = 0; i < SIZE; i++)
                for (int j = 0; j < SIZE; j++)
                    gram[i][j] += values[i] * values[j];
        }
    /* With the heights as a last term, Cholesky's last pivot is what the others leave of them. */
    double count = gram[0][0];
    return LAPACKE_dpotrf(LAPACK_COL_MAJOR, 'L', SIZE, *gram, SIZE) == 0
               ? gram[TERMS][TERMS] * gram[TERMS][TERMS] / count
               : 0;
}

static bool snapping_is_harmless(const struct point_list *list, const struct axis axes[2],
                                 const struct listing *listing)
{
    const struct matrix *grid = &listing->grid;
    double squares = 0;
    int count = 0;
    for (int i = 0; i < list->cells.rows; i++) {
        if (is_blank_row(list, i))
            continue;
        struct place exact = place_of(list, i, axes);
        struct position at = nearest_pixel(exact);
        double z = height_at(grid, at.row, at.column),
               error = (height_at(grid, at.row, at.column + 1) - z) * (exact.column - at.column) +
                       (height_at(grid, at.row + 1, at.column) - z) * (exact.row - at.row);
        if (isfinite(error))
            squares += error * error, count++;
    }
    return squares <= MOST_SNAPPING_ERROR * MOST_SNAPPING_ERROR * count *
                          variance_off_sphere(grid, listing->aspect);
}

bool lattice_lay_out(const struct table *table, const struct point_list *list, double y_scale,
                     struct axis axes[2], struct reader *reader, struct header *header,
                     struct error *err)
{
    const struct input_options *options = reader->options;
    /* A result that does not say that its points were scattered had them on a grid. */
    bool may_scatter = options->points == OPTION_UNSET && !options->recorded;
    struct axis merged_axes[2];
    struct lattice exact = {.axes = axes}, merged = {.axes = merged_axes};
    if (!find_lattice(list, false, &exact, err))
        return false;
    bool is_exact = fits(list, &exact);
    if (!is_exact && !find_lattice(list, true, &merged, err))
        return false;
    bool is_jittered = !is_exact && fits(list, &merged) &&
                       fmin(merged.axes[X].count, merged.axes[Y].count) >= FRAME_MIN_SIDE;
    if (is_jittered)
        memcpy(axes, merged.axes, 2 * sizeof *axes);
    else if (may_scatter && !is_exact && (exact.graded || !is_filled(list, axes)))
        return true;
    else if (!check_lattice(table, list, &exact, err))
        return false;

    double *pixels = header_take_rows(header, reader, axes[X].count, axes[Y].count, SIZE_MAX, err);
    const struct samples *shape = &header->samples;
    double aspect =
        aspect_of(axes[X].pitch, axes[Y].pitch * y_scale, axes[X].doubt + axes[Y].doubt + 1e-6);
    struct listing listing = {{pixels, shape->height, shape->width, shape->width},
                              .aspect =
                                  isnan(header->pixel_aspect) ? aspect : header->pixel_aspect};
    if (!pixels || !fill(list, axes, &listing, err))
        return false;
    bool is_grid = !may_scatter || is_connected(&listing);
    if (is_grid && !points_check_whole(table, &listing, reader, err))
        return false;
    if (!is_grid ||
        (may_scatter && (is_jittered || exact.graded || !is_only_rounded(list, &exact)) &&
         !snapping_is_harmless(list, axes, &listing)))
        header->data = NULL;
    header->pixel_aspect = listing.aspect;
    return true;
}

bool lattice_exists(const struct point_list *list, bool *exists, struct error *err)
{
    struct axis axes[2];
    struct lattice lattice = {.axes = axes};
    if (!find_lattice(list, false, &lattice, err))
        return false;
    *exists = fits(list, &lattice) && axes[X].count * axes[Y].count <= 2.0 * list->cells.rows;
    return true;
}
