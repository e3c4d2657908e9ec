/* A table of x, y and z, put back on its grid. The points may come in any order, with gaps. */
#include "proto/formats/table/table.h"

#include <stdlib.h>

enum { X, Y, Z, ROLES };
static const char *const names[ROLES] = {
    "x col cols column columns xpos xposition xcoord", "y row rows ypos yposition ycoord",
    "z h height heights value sag opd phase surface data surfaceheight zpos zposition zcoord"};

/* A point lies within this share of a pitch of its pixel. */
#define ON_GRID 0.25

/* The most pixels for each point. */
enum { SPARSEST = 64 };

struct columns {
    int of[ROLES]; /* or -1 */
    struct slice unit[ROLES];
    int count;
    bool y_counts_down, twice; /* two columns have one role */
};

/* Between blanks, a unit in brackets belongs to the name before it. */
static bool take_heading(struct slice *line, char separator, struct slice *cell)
{
    struct slice rest, next;
    bool found = take_cell(line, separator, cell);
    if (found && separator == BY_BLANKS && (rest = *line, take_word(&rest, &next)) &&
        is_one_of(*next.at, "([") && !is_one_of(*cell->at, "(["))
        cell->end = next.end, *line = rest;
    return found;
}

/* Of only three columns, "Y coordinate" or "row_index" can be nothing else. */
static bool has_role(struct slice name, int role, bool loosely)
{
    static const char *const starts[ROLES][2] = {{"x", "col"}, {"y", "row"}, {"z", "height"}};
    return slice_among(name, names[role]) || (loosely && (take_prefix(&name, starts[role][0]) ||
                                                          take_prefix(&name, starts[role][1])));
}

static struct columns columns_in(struct slice line, const struct table *table)
{
    struct columns columns = {{-1, -1, -1}, .unit = {slice_of(""), slice_of(""), slice_of("")}};
    line = is_comment(line) ? slice_trim(line, "#%!/ ") : line;
    for (struct slice cell; take_heading(&line, table->separator, &cell); columns.count++) {
        struct label label = label_of(cell);
        for (int role = 0; role < ROLES; role++) {
            if (!has_role(slice_of(label.name), role, table->used_columns == ROLES))
                continue;
            columns.twice |= columns.of[role] >= 0;
            columns.of[role] = columns.count;
            columns.unit[role] = label.unit;
            columns.y_counts_down |= strncasecmp(label.name, "row", 3) == 0;
        }
    }
    return columns;
}

/* The last line above the numbers may have units alone, and R leaves its row names without a
 * heading. */
static struct columns named_columns(const struct table *table)
{
    struct columns columns = columns_in(table->heading, table);
    if (columns.of[X] < 0 && columns.of[Y] < 0 &&
        columns_in(table->above_heading, table).count == columns.count) {
        struct slice line = table->heading, cell;
        columns = columns_in(table->above_heading, table);
        for (int column = 0; take_heading(&line, table->separator, &cell); column++)
            for (int role = 0; role < ROLES; role++)
                if (columns.of[role] == column)
                    columns.unit[role] = slice_trim(cell, "#%!()[] ");
    }
    for (int role = 0;
         role < ROLES && columns.count >= ROLES && columns.count == table->used_columns - 1; role++)
        columns.of[role] += columns.of[role] >= 0;
    return columns;
}

bool table_has_points(const struct table *table)
{
    struct columns columns = named_columns(table);
    return table->used_columns < FRAME_MIN_SIDE ||
           (columns.of[X] >= 0 && columns.of[Y] >= 0 && columns.of[Z] >= 0 &&
            table->used_columns < 4 * FRAME_MIN_SIDE);
}

/* With just three, those that the heading does not name are the others, in order. */
static bool settle_columns(struct columns *columns, int skipped, int count)
{
    bool taken[ROLES] = {0};
    for (int role = 0; role < ROLES; role++) {
        int *own = &columns->of[role];
        *own = *own >= skipped && *own - skipped < count ? *own - skipped : -1;
        if (*own >= 0 && *own < ROLES)
            taken[*own] = true;
    }
    for (int role = 0, next = 0; role < ROLES; role++) {
        while (next < ROLES && taken[next])
            next++;
        if (columns->of[role] < 0 && count != ROLES)
            return false;
        if (columns->of[role] < 0)
            columns->of[role] = next++;
    }
    return true;
}

struct axis {
    double least, pitch;
    double count;
    double doubt; /* that rounding leaves in the pitch, as a share of it */
};

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/*
 * The median step from one line of the grid to the next is the pitch, to the digits that were
 * printed. That is too rough to divide the whole span by, so each step is counted by itself.
 */
static bool find_axis(const struct matrix *points, int column, struct axis *axis, struct error *err)
{
    enum { BINS = 4 * FRAME_MAX_SIDE };
    double least = INFINITY, most = -INFINITY;
    for (int i = 0; i < points->rows; i++) {
        least = fmin(least, matrix_row(points, i)[column]);
        most = fmax(most, matrix_row(points, i)[column]);
    }
    double bin = (most - least) / (BINS - 1), *lines = malloc(BINS * sizeof *lines);
    if (!lines)
        return error_no_memory(err);
    for (int i = 0; i < BINS; i++)
        lines[i] = NAN;
    for (int i = 0; i < points->rows && bin > 0 && isfinite(bin); i++) {
        double value = matrix_row(points, i)[column];
        if (!isnan(value))
            lines[(int)fmin((value - least) / bin, BINS - 1)] = value;
    }
    int count = 0;
    for (int i = 0; i < BINS; i++)
        if (!isnan(lines[i]) && (count == 0 || lines[i] - lines[count - 1] > 2 * bin))
            lines[count++] = lines[i];
    for (int i = 1; i < count; i++)
        lines[i - 1] = lines[i] - lines[i - 1];
    qsort(lines, max_int(count - 1, 0), sizeof *lines, by_value);
    *axis = (struct axis){least, .count = 1};
    double step = count > 1 ? lines[(count - 2) / 2] : 1, digits = -log10(step);
    int doubled = 0;
    for (int i = 0; i < count - 1; i++) {
        axis->count += round(lines[i] / step);
        doubled += round(lines[i] / step) == 2;
        axis->doubt = fmax(axis->doubt, fabs(remainder(lines[i], step)) / (most - least));
    }
    axis->pitch = (most - least) / (axis->count - 1);
    free(lines);
    /* Rounding to about the pitch makes some steps double, as a line with no data does. */
    return doubled == 0 || (doubled < 3 && (digits < 0.5 || fabs(digits - round(digits)) > 1e-3)) ||
           error_set(err, ERR_BAD_SHAPE,
                     "column %d steps by %g and by twice that; x, y and z must be on an even grid, "
                     "so save "
                     "more digits, or list the points that have no data too",
                     column + 1, step);
}

static bool place(const struct axis *axis, double value, size_t *index)
{
    double exact = (value - axis->least) / axis->pitch, nearest = round(exact);
    bool on_grid = fabs(exact - nearest) <= ON_GRID && nearest >= 0 && nearest < axis->count;
    *index = on_grid ? (size_t)nearest : 0;
    return on_grid;
}

/* A pixel that no point has taken is infinite, which is no data. */
static bool fill(const struct matrix *points, const int *of, const struct axis axes[2],
                 double *pixels, struct error *err)
{
    for (size_t i = 0; i < (size_t)(axes[X].count * axes[Y].count); i++)
        pixels[i] = INFINITY;
    for (int i = 0; i < points->rows; i++) {
        const double *point = matrix_row(points, i);
        double x = point[of[X]], y = point[of[Y]], z = point[of[Z]];
        size_t column, row;
        if (isnan(x) && isnan(y) && isnan(z))
            continue;
        bool on_grid = place(&axes[X], x, &column) && place(&axes[Y], y, &row);
        double *pixel = on_grid ? pixels + row * (size_t)axes[X].count + column : NULL;
        if (!pixel || !isinf(*pixel))
            return error_set(
                err, ERR_BAD_SHAPE,
                "point %d, at x = %g and y = %g, %s; the columns must be x, y and z on one "
                "even grid, in that order or under those headings",
                i + 1, x, y, pixel ? "comes twice" : "is off the others' grid");
        *pixel = isinf(z) ? NAN : z;
    }
    return true;
}

static void describe(const struct columns *columns, const struct axis axes[2],
                     struct header *header)
{
    double x_nm = length_spelt(columns->unit[X]), y_nm = length_spelt(columns->unit[Y]);
    if (columns->unit[Z].at < columns->unit[Z].end)
        header_name_unit(header, columns->unit[Z]);
    if (!isnan(x_nm))
        header->pixel_mm = axes[X].pitch * x_nm / units[UNIT_MM].factor;
    if (isnan(header->pixel_aspect))
        header->pixel_aspect =
            aspect_of(axes[X].pitch, axes[Y].pitch * (isnan(y_nm / x_nm) ? 1 : y_nm / x_nm),
                      axes[X].doubt + axes[Y].doubt + 1e-6);
}

bool table_grid_points(const struct table *table, const struct matrix *points,
                       struct reader *reader, struct header *header, struct error *err)
{
    struct columns columns = named_columns(table);
    struct axis axes[2];
    if (columns.twice)
        return error_set(
            err, ERR_AMBIGUOUS,
            "the heading \"%.*s\" has two columns that could be x, y or the height; rename the "
            "one that is not",
            QUOTE(table->heading));
    if (!settle_columns(&columns, max_int(reader->options->skip_columns, 0), points->columns))
        return error_set(
            err, ERR_BAD_SHAPE,
            "the table has %d columns and %d rows; a matrix needs at least %d of each, "
            "and points need x, y and z alone, or under those headings",
            points->columns, points->rows, FRAME_MIN_SIDE);
    if (!find_axis(points, columns.of[X], &axes[X], err) ||
        !find_axis(points, columns.of[Y], &axes[Y], err))
        return false;
    if (axes[X].count * axes[Y].count > (double)SPARSEST * points->rows)
        return error_set(
            err, ERR_BAD_SHAPE,
            "the %d points do not fill a grid; the columns must be x, y and z on an even "
            "one, in that order or under those headings",
            points->rows);
    double *pixels = header_take_rows(header, reader, axes[X].count, axes[Y].count, SIZE_MAX, err);
    describe(&columns, axes, header);
    header->bottom_up = table->has_origin ? header->bottom_up : !columns.y_counts_down;
    return pixels && fill(points, columns.of, axes, pixels, err);
}
