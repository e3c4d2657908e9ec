#include "proto/measurement/csv_table.h"

#include "proto/measurement/csv.h"
#include "proto/measurement/term_labels.h"

#include <math.h>
#include <string.h>

enum { HEADING_SIZE = 160 };

const char *const csv_extra_names[] = {"limits", "coefficients"};

/* "abs(metrics.power_nm)" and "max" give "abs_metrics_power_nm_max". */
static void limit_heading(const char *figure, const char *ending, char heading[HEADING_SIZE])
{
    size_t length = 0;
    for (; *figure && length < HEADING_SIZE / 2; figure++)
        if (!strchr(")]", *figure))
            heading[length++] = (char)(strchr(".([", *figure) ? '_' : *figure);
    snprintf(heading + length, HEADING_SIZE - length, "_%s", ending);
}

/* Of two limits on one side of a figure, the tighter is given. */
static json_t *with_limits(json_t *cells, json_t *verdict)
{
    size_t i;
    json_t *line;
    json_array_foreach (json_object_get(verdict, "limits"), i, line) {
        const char *figure = json_string_value(json_object_get(line, "figure")),
                   *relation = json_string_value(json_object_get(line, "relation"));
        if (!figure || !relation)
            continue;
        char heading[HEADING_SIZE];
        json_t *uncertainty = json_object_get(line, "uncertainty");
        limit_heading(figure, *relation == '>' ? "min" : "max", heading);
        double bound =
            (*relation == '>' ? fmax : fmin)(json_number_or_nan(json_object_get(line, "limit")),
                                             json_number_or_nan(json_object_get(cells, heading)));
        cells = json_merge(cells, json_pack("{so}", heading, json_finite(bound)));
        limit_heading(figure, "uncertainty", heading);
        cells = json_merge(cells, json_pack("{sO*}", heading, uncertainty));
    }
    return cells;
}

/* A heading names the basis and the normalization, so that unlike numbers never share a column. */
static json_t *with_coefficients(json_t *cells, json_t *fit)
{
    const char *normalization = json_string_value(json_object_get(fit, "normalization"));
    size_t i;
    json_t *coefficient;
    json_array_foreach (json_object_get(fit, "coefficients_nm"), i, coefficient) {
        struct term_label label = term_label(fit, i);
        char heading[HEADING_SIZE];
        snprintf(heading, sizeof heading, "%s_%s_%d_nm", label.basis,
                 label.is_mode || !normalization ? "mode" : normalization, label.index);
        cells = json_merge(cells, json_pack("{sO}", heading, coefficient));
    }
    return cells;
}

bool csv_table_add(struct csv_table *table, json_t *result)
{
    if (!table->widths) {
        table->widths = json_array();
        table->headings = json_object();
    }
    json_t *cells = json_object(), *unused;
    if (table->extras >> CSV_LIMITS & 1)
        cells = with_limits(cells, json_object_get(result, "verdict"));
    if (table->extras >> CSV_COEFFICIENTS & 1)
        cells = with_coefficients(cells, json_object_get(result, "fit"));
    bool ok = json_object_update(table->headings, cells) == 0 &&
              (table->rows.out || text_open(&table->rows)) &&
              json_array_append_new(
                  table->widths, json_integer((json_int_t)json_object_size(table->headings))) == 0;
    if (ok) {
        const char *heading;
        csv_print_cells(result, table->rows.out);
        json_object_foreach (table->headings, heading, unused) {
            fputc(',', table->rows.out);
            csv_print_cell(json_object_get(cells, heading), table->rows.out);
        }
        ok = fputc('\0', table->rows.out) == 0 && fflush(table->rows.out) == 0;
    }
    json_decref(cells);
    return ok;
}

size_t csv_table_size(const struct csv_table *table)
{
    return table->rows.size + json_array_size(table->widths) * json_object_size(table->headings);
}

bool csv_table_print(struct csv_table *table, FILE *out)
{
    char *rows = table->rows.out ? text_finish(&table->rows) : NULL, *row = rows;
    table->rows = (struct text){0};
    if (!rows && json_array_size(table->widths) > 0)
        return false;
    const char *heading;
    json_t *unused;
    csv_print_headings(out);
    json_object_foreach (table->headings, heading, unused) {
        fputc(',', out);
        csv_print_text(heading, out);
    }
    fputs("\r\n", out);
    for (size_t i = 0; row && i < json_array_size(table->widths); i++, row += strlen(row) + 1) {
        fputs(row, out);
        for (size_t width = json_integer_value(json_array_get(table->widths, i));
             width < json_object_size(table->headings); width++)
            fputc(',', out);
        fputs("\r\n", out);
    }
    free(rows);
    return true;
}

void csv_table_clear(struct csv_table *table)
{
    if (table->rows.out)
        free(text_finish(&table->rows));
    json_decref(table->headings);
    json_decref(table->widths);
    *table = (struct csv_table){0};
}
