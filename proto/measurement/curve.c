#include "proto/measurement/curve.h"

#include "proto/base/json.h"
#include "proto/base/text.h"

static void print_number(double value, const char *missing, FILE *out)
{
    char text[NUMBER_TEXT_SIZE];
    fputs(isfinite(value) ? number_text(value, text) : missing, out);
}

static void print_json(const struct curve *curve, const struct view_info *view, FILE *out)
{
    fprintf(out, "{\"view\":\"%s\",\"unit\":\"%s\"", view->name, view->unit);
    for (int column = 0; column < curve->column_count; column++) {
        fprintf(out, ",\"%s\":[", curve->columns[column].name);
        for (int row = 0; row < curve->row_count; row++) {
            fputs(row ? "," : "", out);
            print_number(curve->rows[row][column], "null", out);
        }
        fputc(']', out);
    }
    fputs("}\n", out);
}

static void print_csv(const struct curve *curve, const struct view_info *view, FILE *out)
{
    for (int row = -1; row < curve->row_count; row++)
        for (int column = 0; column < curve->column_count; column++) {
            const struct curve_column *heading = &curve->columns[column];
            if (row >= 0)
                print_number(curve->rows[row][column], "", out);
            else if (heading->in_map_unit && *view->unit)
                fprintf(out, "%s (%s)", heading->name, view->unit);
            else
                fputs(heading->name, out);
            fputs(column + 1 < curve->column_count ? "," : "\r\n", out);
        }
}

char *curve_text(const struct curve *curve, enum map_view view, bool csv)
{
    struct text text;
    if (!text_open(&text))
        return NULL;
    (csv ? print_csv : print_json)(curve, &views[view], text.out);
    return text_finish(&text);
}
