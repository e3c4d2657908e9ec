#include "proto/formats/table/table.h"

/* Rows and columns of indices may come on top of a frame's own. */
enum { MOST_LINES = FRAME_MAX_SIDE + 3 };

static bool recognises(struct slice text)
{
    (void)text;
    return true;
}

/* A word in the corner is left in *corner, since it is no fault if the axes are dropped. */
static bool read_cells(const struct table *table, int skipped, const struct matrix *matrix,
                       struct slice *corner, const struct input_options *options, struct error *err)
{
    struct grouping grouping = {0};
    struct slice rest = table->body, line, cell;
    uint32_t idle = corner ? 0 : table_idle_columns(table);
    for (int row = 0; row < matrix->rows && table_take_row(table, &rest, &line); row++) {
        double *values = matrix_row(matrix, row);
        for (int column = -skipped; column < matrix->columns; column++) {
            if (column >= 0 && table->decimal != table->separator)
                column += take_plain_cells(&line, table->separator, table->decimal,
                                           matrix->columns - 1 - column, values + column);
            if (!take_cell(&line, table->separator, &cell))
                cell.at = cell.end;
            if (column < 0)
                continue;
            bool is_idle = idle && idle >> (column + skipped) & 1,
                 is_value = cell_value(cell, table->decimal, &values[column]);
            if (is_value && !is_idle)
                grouping_add(&grouping, cell, table->decimal);
            if (is_value || is_idle)
                continue;
            if (row > 0 || column > 0 || !corner)
                return table_refuse_cell(table, cell, column + skipped, err);
            values[0] = NAN;
            *corner = cell;
        }
    }
    return table_check_grouping(table, &grouping, options, err);
}

static bool read_matrix(struct table *table, int skipped, struct matrix matrix,
                        const struct reader *reader, struct header *header, struct error *err)
{
    struct slice corner = {0};
    struct ruler rulers[2] = {0};
    double *pixels = matrix.first;
    matrix_find_skipped_axes(table, skipped, rulers);
    if (!read_cells(table, skipped, &matrix, &corner, reader->options, err) ||
        !table_check_last_number(table, skipped + 1, table->used_columns - 1, reader, err) ||
        !matrix_drop_axes(&matrix, reader->options, rulers, header, err))
        return false;
    if (corner.at && matrix.first == pixels)
        return table_refuse_cell(table, corner, skipped, err);
    if (corner.at)
        table->corner = table->axes_label = corner;
    if (min_int(matrix.rows, matrix.columns) < FRAME_MIN_SIDE)
        return table_refuse_shape(table, matrix.columns, matrix.rows, err);
    if (!matrix_check_whole(table, &matrix, reader, header, err) ||
        !matrix_orient(table, &matrix, rulers, reader->options, header, err))
        return false;
    for (int row = 0; matrix.first != pixels && row < matrix.rows; row++)
        memmove(pixels + (size_t)row * matrix.columns, matrix_row(&matrix, row),
                sizeof *pixels * matrix.columns);
    header->data = (const uint8_t *)pixels;
    if (!header_shape(header, SAMPLE_F64, matrix.columns, matrix.rows, err))
        return false;
    table_divide_field(table, reader, header);
    return true;
}

static bool read_table(struct table *table, struct reader *reader, struct header *header,
                       struct error *err)
{
    if (!table_sniff(table, reader, header, err))
        return false;
    bool points = table_has_points(table);
    int skipped = max_int(reader->options->skip_columns, 0),
        columns = max_int((points ? table->used_columns : table->columns) - skipped, 0);
    if ((!points || columns == 0) && (max_int(columns, table->rows) > MOST_LINES ||
                                      min_int(columns, table->rows) < FRAME_MIN_SIDE))
        return table_refuse_shape(table, columns, table->rows, err);
    if (!points && !reader->options->recorded && reader->options->skip_columns < 0 &&
        !table_check_not_list(table, err))
        return false;
    size_t cells = (size_t)columns * table->rows;
    if (cells > 2 * slice_size(table->whole))
        return error_set(err, ERR_DAMAGED_FRAME,
                         "most of the table's rows are shorter than the rest");
    struct matrix matrix = {reader->take(reader, sizeof(double) * cells, err), table->rows, columns,
                            columns};
    if (!matrix.first)
        return false;
    bool ok = points ? read_cells(table, skipped, &matrix, NULL, reader->options, err) &&
                           table_grid_points(table, &matrix, reader, header, err)
                     : read_matrix(table, skipped, matrix, reader, header, err);
    return ok && table_resolve_unit(table, reader, header, err);
}

static bool read_file(struct reader *reader, struct bytes bytes, struct header *header,
                      struct error *err)
{
    const char *start = (const char *)bytes.data;
    struct slice none = {start, start};
    /* A program may write a string's terminator too. More zeros are a part yet to be written. */
    bytes.size -= bytes.size > 1 && start[bytes.size - 1] == 0 && start[bytes.size - 2] != 0;
    struct table table = {.whole = bytes_text(bytes),
                          .corner = none,
                          .axes_label = none,
                          .column_names = none,
                          .z.unit = none};
    bool ok = read_table(&table, reader, header, err);
    if (!ok)
        table_explain_units(&table, err);
    return ok;
}

const struct format format_table = {"csv", .recognises = recognises, read_file};
