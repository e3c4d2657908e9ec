/* A list of points: which of its columns are x, y and z, and which way y runs. */
#include "proto/formats/table/points.h"

#include "proto/formats/table/words.h"
#include "proto/options/option.h"

static const char *const names[ROLES] = {
    "x col cols column columns xpos xposition xcoord", "y row rows ypos yposition ycoord",
    "z h height heights value sag opd phase surface data surfaceheight zpos zposition zcoord"};

/* Beside one of these, z may be only where the point lies, as in a mesh's results. */
#define DEPARTURES                                                                                 \
    "dz uz u3 t3 w deltaz zdev devz dev deviation error residual departure disp displacement "     \
    "deformation deflection"

/* A table with so many is a matrix, whatever its heading. */
enum { MOST_COLUMNS = 32 };

struct columns {
    int of[ROLES]; /* or -1 */
    struct slice unit[ROLES];
    struct slice lines;     /* that name them */
    struct slice departure; /* the heading of a further column that may be the heights */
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
    struct columns columns = {
        {-1, -1, -1}, .unit = {slice_of(""), slice_of(""), slice_of("")}, .lines = line};
    line = is_comment(line) ? slice_trim(line, "#%!/ ") : line;
    for (struct slice cell; take_heading(&line, table->separator, &cell); columns.count++) {
        struct label label = label_of(cell);
        if (columns.count >= ROLES &&
            (slice_among(slice_of(label.name), DEPARTURES) || has_word(cell, DEPARTURES)))
            columns.departure = cell;
        for (int role = 0; role < ROLES; role++) {
            if (!has_role(slice_of(label.name), role,
                          table->used_columns == ROLES && columns.count < ROLES))
                continue;
            columns.twice |= columns.of[role] >= 0;
            columns.of[role] = columns.count;
            columns.unit[role] = label.unit;
            columns.y_counts_down |= strncasecmp(label.name, "row", 3) == 0;
        }
    }
    /* A title such as "Heights in um" does not make the first column the heights. */
    if (columns.of[X] < 0 && columns.of[Y] < 0 &&
        (columns.count < ROLES ||
         (table->separator == BY_BLANKS && (columns.twice || columns.of[Z] != columns.count - 1))))
        columns.of[Z] = -1, columns.twice = false;
    return columns;
}

static bool names_axes(const struct columns *columns)
{
    return columns->of[X] >= 0 || columns->of[Y] >= 0;
}

static bool ends_in_a_unit(struct slice line, char separator)
{
    struct slice cell, last = slice_of("");
    while (take_heading(&line, separator, &cell))
        last = cell.at < cell.end ? cell : last;
    return unit_spelt(slice_trim(last, "#%!()[] ")).name != NULL;
}

/* The last line above the numbers may have units alone, and R leaves its row names without a
 * heading. */
static struct columns named_columns(const struct table *table)
{
    struct columns columns = columns_in(table->heading, table),
                   above = columns_in(table->above_heading, table);
    if (!names_axes(&columns) && above.count == columns.count && above.count > 1 &&
        (names_axes(&above) || above.of[Z] >= 0 ||
         ends_in_a_unit(table->heading, table->separator))) {
        struct slice line = table->heading, cell;
        columns = above;
        columns.lines.end = table->heading.end;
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
            table->used_columns < MOST_COLUMNS);
}

bool table_check_not_list(const struct table *table, struct error *err)
{
    int count = 0, named[2] = {0};
    for (struct slice line = slice_trim(table->heading, "#%!/ "), cell;
         take_heading(&line, table->separator, &cell); count++) {
        struct label label = label_of(cell);
        for (int role = X; role <= Y; role++)
            named[role] += (*label.name | ' ') == "xy"[role];
    }
    /* A matrix may have the heading "y, x0, x1, ...", or a title with as many words. */
    bool is_list = count == table->used_columns && count < MOST_COLUMNS &&
                   table->rows >= FRAME_MIN_SIDE * count && named[X] > 0 && named[X] == named[Y];
    return !is_list ||
           error_set(err, ERR_AMBIGUOUS,
                     "the heading \"%.*s\" looks like that of a list of points; head three columns "
                     "x, y and z, or add skip_columns=0 if it is a matrix",
                     QUOTE(table->heading));
}

uint32_t table_idle_columns(const struct table *table)
{
    struct columns columns = named_columns(table);
    uint32_t idle = UINT32_MAX;
    for (int role = 0; role < ROLES; role++) {
        if (columns.of[role] < 0 || columns.of[role] >= MOST_COLUMNS)
            return 0;
        idle &= ~(1U << columns.of[role]);
    }
    return idle;
}

/* With just three, those that the heading does not name are the others, in order. */
static bool resolve_columns(struct columns *columns, int skipped, int count)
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

/* What stands over each of x, y and z, whether or not it names them. */
struct headings {
    struct label of[ROLES];
    bool exist, name_axes;
};

/* Three words between blanks may as well be a title, unless they are as short as symbols. */
static struct headings headings_of(const struct table *table, const struct columns *named,
                                   const struct columns *resolved, int skipped)
{
    struct headings headings = {.name_axes = names_axes(named) && named->count >= ROLES};
    struct slice line = named->lines, cell;
    take_line(&(struct slice){line.at, line.end}, &line);
    line = is_comment(line) ? slice_trim(line, "#%!/ ") : line;
    int filled = 0, column = named->count == table->used_columns - 1 ? 1 - skipped : -skipped;
    for (int role = 0; role < ROLES; role++)
        headings.of[role].unit = slice_of("");
    for (; take_heading(&line, table->separator, &cell); column++)
        for (int role = 0; role < ROLES; role++)
            if (resolved->of[role] == column && cell.at < cell.end)
                headings.of[role] = label_of(cell), filled++;
    bool symbols = strlen(headings.of[X].name) <= 2 && strlen(headings.of[Y].name) <= 2;
    headings.exist =
        filled == ROLES &&
        (headings.name_axes ||
         (named->count <= table->used_columns + 1 && (table->separator != BY_BLANKS || symbols) &&
          is_letter(*headings.of[X].name) && is_letter(*headings.of[Y].name)));
    return headings;
}

static bool is_named(const struct label *label, const char *words)
{
    return slice_among(slice_of(label->name), words);
}

static bool counts_pixels(const struct axis *axis, struct slice unit)
{
    return isnan(length_spelt(unit)) && axis->pitch == 1 && axis->least >= 0 &&
           2 * axis->least == floor(2 * axis->least); /* their corners, or their centres */
}

/* Lengths have y running up, and rows count down. A picture's pixels are counted either way. */
static bool resolve_origin(const struct table *table, const struct columns *columns,
                           const struct headings *headings, const struct axis axes[2],
                           const struct input_options *options, struct header *header,
                           struct error *err)
{
    if (table->said[NOTE_ORIGIN].line.at)
        return true;
    header->bottom_up = !columns->y_counts_down;
    if (options->recorded || options->origin != OPTION_UNSET || columns->y_counts_down)
        return true;
    if (headings->exist && !headings->name_axes)
        return error_set(err, ERR_AMBIGUOUS,
                         "the heading \"%.*s\" does not say which is the row; if it is %s and "
                         "counts down, add origin=top, or if it counts up, origin=bottom; if not, "
                         "head the columns x, y and z, or row, column and z",
                         QUOTE(table->heading), headings->of[Y].name);
    /* Gwyddion's y runs down, even if its notes were edited and gwyddion.c does not know them. */
    if (!headings->exist && has_word(table->notes, "channel") &&
        has_word(table->notes, "lateral") && !options->unscaled) {
        header->bottom_up = false;
        return true;
    }
    enum y_title title = table_y_title(table);
    bool in_pixels = title == Y_OPEN || has_word(columns->unit[Y], PIXEL_WORDS) ||
                     is_named(&headings->of[Y], "ypx ypix ypixel ypixels yindex") ||
                     (title != Y_IN_LENGTHS && counts_pixels(&axes[X], columns->unit[X]) &&
                      counts_pixels(&axes[Y], columns->unit[Y]));
    return !in_pixels ||
           error_set(err, ERR_AMBIGUOUS,
                     "x and y are in pixels, or y is said to run down, so y may count down the "
                     "picture or up it; add origin=top if it counts down, or origin=bottom%s",
                     headings->exist ? ""
                                     : "; and axes=swapped if the row comes before the column");
}

/* In "i, j, z" the row comes first, as in a matrix's subscripts. */
static bool resolve_order(struct columns *columns, struct headings *headings,
                          const struct input_options *options, struct header *header,
                          struct error *err)
{
    bool swapped = options->axes != OPTION_UNSET
                       ? options->axes == AXES_SWAPPED && !headings->name_axes
                       : !options->recorded && headings->exist && !headings->name_axes &&
                             (is_named(&headings->of[X], "i") && is_named(&headings->of[Y], "j"));
    if (swapped) {
        header->axes = AXES_SWAPPED;
        int first = columns->of[X];
        struct label label = headings->of[X];
        columns->of[X] = columns->of[Y], columns->of[Y] = first;
        headings->of[X] = headings->of[Y], headings->of[Y] = label;
    }
    return options->axes != AXES_MIRRORED ||
           error_set(err, ERR_BAD_OPTION,
                     "axes=mirrored is for a matrix; for a list of points, use flip");
}

/* The cell of the last line above the numbers that stands over this column. */
static struct slice unit_over(const struct table *table, int column)
{
    struct slice line = table->heading, cell;
    for (int i = 0; take_heading(&line, table->separator, &cell); i++)
        if (i == column)
            return slice_trim(cell, "#%!()[] ");
    return slice_of("");
}

/* A third column under another name is the heights, unless it is plainly something else. */
static bool take_z_heading(struct table *table, const struct columns *named, int column,
                           const struct headings *headings, const struct input_options *options,
                           struct error *err)
{
    if (headings->exist || headings->name_axes)
        table->column_names = named->lines;
    bool has_units_line = named->count > 1 && named->lines.at != table->heading.at;
    if (headings->exist && !options->recorded)
        table->z = headings->of[Z];
    if (named->of[Z] >= 0)
        table->z.unit = named->unit[Z];
    else if (has_units_line && !options->recorded)
        table->z.unit = unit_over(table, column);
    return options->recorded || options->unscaled ||
           !is_named(&table->z,
                     "intensity modulation amplitude contrast visibility quality mask weight") ||
           error_set(err, ERR_AMBIGUOUS,
                     "the list has %s in place of heights; if they are heights, head them z",
                     table->z.name);
}

/*
 * With no heading, a narrow matrix could pass for scattered points. So could a grid's columns in
 * another order, with one coordinate as their heights.
 */
static bool check_unnamed(const struct point_list *list, struct error *err)
{
    bool is_grid = false;
    for (int role = X; role <= Y && !is_grid; role++) {
        struct point_list other = {list->cells, {list->of[role], list->of[Z], list->of[!role]}};
        if (!lattice_exists(&other, &is_grid, err))
            return false;
    }
    return (!is_grid && list->cells.rows >= FRAME_MIN_SIDE * FRAME_MIN_SIDE) ||
           error_set(err, ERR_BAD_SHAPE,
                     "the table has 3 columns and %d rows, and %s; head the columns x, y and z, "
                     "in their true order",
                     list->cells.rows,
                     is_grid ? "the last is on a grid, as x and y would be"
                             : "may be scattered points or too small a matrix");
}

/* They are words, or whole numbers of which no two are the same. */
static bool starts_with_row_names(const struct matrix *cells)
{
    double least = INFINITY, most = -INFINITY;
    int numbers = 0;
    for (int row = 0; row < cells->rows; row++) {
        double name = *matrix_row(cells, row);
        if (name > floor(name) || name < 0)
            return false;
        least = fmin(least, name), most = fmax(most, name);
        numbers += !isnan(name);
    }
    return numbers == 0 || most - least + 1 >= numbers;
}

/* Whether the columns that were taken for x, y and z may be something else. */
static bool check_roles(const struct table *table, const struct columns *named,
                        const struct headings *headings, const struct point_list *list, int skipped,
                        struct error *err)
{
    const char *angles = "theta phi angle azimuth";
    if (named->departure.at && is_named(&headings->of[Z], "z zpos zposition zcoord"))
        return error_set(
            err, ERR_AMBIGUOUS,
            "either z or \"%.*s\" could be the heights; if z is, head it height, and if "
            "not, take it out and head the other z",
            QUOTE(named->departure));
    if (is_named(&headings->of[X], angles) != is_named(&headings->of[Y], angles))
        return error_set(err, ERR_AMBIGUOUS,
                         "the heading \"%.*s\" gives polar coordinates; turn them into x and y",
                         QUOTE(table->heading));
    return !headings->name_axes || named->count != table->used_columns - 1 || skipped > 0 ||
           starts_with_row_names(&list->cells) ||
           error_set(err, ERR_AMBIGUOUS,
                     "the heading \"%.*s\" names %d of the %d columns; name them all",
                     QUOTE(table->heading), named->count, table->used_columns);
}

static bool lay_out(const struct table *table, const struct point_list *list,
                    const struct columns *columns, const struct headings *headings,
                    struct reader *reader, struct header *header, struct error *err)
{
    const struct input_options *options = reader->options;
    double x_nm = length_spelt(columns->unit[X]), y_nm = length_spelt(columns->unit[Y]),
           y_scale = isnan(y_nm / x_nm) ? 1 : y_nm / x_nm;
    struct axis axes[2] = {0};
    if (options->points != POINTS_SCATTERED &&
        !lattice_lay_out(table, list, y_scale, axes, reader, header, err))
        return false;
    bool scattered = !header->data;
    header->points = scattered ? POINTS_SCATTERED : POINTS_GRID;
    if ((scattered && options->points == OPTION_UNSET && !headings->name_axes &&
         !check_unnamed(list, err)) ||
        !resolve_origin(table, columns, headings, axes, options, header, err) ||
        (scattered && !scattered_lay_out(table, list, y_scale, reader, header, err)))
        return false;
    if (scattered || !isnan(x_nm))
        header->pixel_mm =
            (scattered ? header->picture.pitch : axes[X].pitch) * x_nm / units[UNIT_MM].factor;
    return true;
}

bool table_grid_points(struct table *table, const struct matrix *points, struct reader *reader,
                       struct header *header, struct error *err)
{
    const struct input_options *options = reader->options;
    struct columns named = named_columns(table), columns = named;
    int skipped = max_int(options->skip_columns, 0);
    if (columns.twice)
        return error_set(
            err, ERR_AMBIGUOUS,
            "the heading \"%.*s\" has two columns that could be x, y or the height; rename the "
            "one that is not",
            QUOTE(table->heading));
    /*
     * A note such as "ysize: 20" is no heading. A result says so by its axes; one that does not was
     * measured as if it were.
     */
    if (named.count < ROLES && names_axes(&named) &&
        (!options->recorded || options->axes != OPTION_UNSET)) {
        named = columns = columns_in(slice_of(""), table);
        header->axes = AXES_PLAIN;
    }
    if (!resolve_columns(&columns, skipped, points->columns))
        return error_set(
            err, ERR_BAD_SHAPE,
            "the table has %d columns and %d rows; a matrix needs at least %d of each, "
            "and points need x, y and z alone, or under those headings",
            points->columns, points->rows, FRAME_MIN_SIDE);
    for (int role = X; role <= Y && !options->recorded; role++)
        if (slice_size(columns.unit[role]) == 0)
            columns.unit[role] = table->lateral_unit;
    struct headings headings = headings_of(table, &named, &columns, skipped);
    int last = points->columns - 1;
    if (((columns.of[X] == last || columns.of[Y] == last || columns.of[Z] == last) &&
         !table_check_last_number(table, skipped + last, skipped + last, reader, err)) ||
        !take_z_heading(table, &named, skipped + columns.of[Z], &headings, options, err) ||
        !resolve_order(&columns, &headings, options, header, err))
        return false;
    struct point_list list = {*points, {columns.of[X], columns.of[Y], columns.of[Z]}};
    return (options->recorded || options->unscaled ||
            check_roles(table, &named, &headings, &list, skipped, err)) &&
           lay_out(table, &list, &columns, &headings, reader, header, err);
}
