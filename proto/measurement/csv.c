#include "proto/measurement/csv.h"

#include "proto/measurement/measure_options.h"
#include "proto/measurement/term_labels.h"

#include <string.h>

static const struct column {
    const char *heading, *path;
} columns[] = {
    {"seq", "seq"},
    {"id", "id"},
    {"status", "status"},
    {"received_at", "received_at"},
    {"source", "source"},
    {"part", "part"},
    {"removed", "options.remove"},
    {"surface_pv_nm", "surface.pv_nm"},
    {"surface_rms_nm", "surface.rms_nm"},
    {"residual_pv_nm", "residual.pv_nm"},
    {"residual_rms_nm", "residual.rms_nm"},
    {"pixels", "aperture.pixels"},
    {"warnings", "warnings"},
    {"error", "error.code"},
    {"reference", "options.reference"},
    {"subtract", "options.subtract"},
    {"verdict", "verdict"},
};

/* After those comes each metric that is not a list, the date that the file gives, and the
 * labels that have no column yet. */
static const char *metric_path(size_t index)
{
    const struct named_value *named = &named_values[index];
    return named->metric == METRIC_ALL || named->stride ? NULL : named->path + strlen(METRICS_PATH);
}

void csv_print_headings(FILE *out)
{
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        fprintf(out, "%s%s", i ? "," : "", columns[i].heading);
    for (size_t i = 0; i < named_value_count; i++) {
        const char *path = metric_path(i);
        fputs(path ? "," : "", out);
        for (; path && *path; path++)
            fputc(*path == '.' ? '_' : *path, out);
    }
    fputs(",measured_at", out);
    for (int i = LABEL_LOT; i < LABEL_COUNT; i++)
        fprintf(out, ",%s", label_names[i]);
}

void csv_print_heading(FILE *out)
{
    csv_print_headings(out);
    fputs("\r\n", out);
}

/* A spreadsheet would run text that begins like a formula, so an apostrophe goes before it. */
static bool begins_formula(const char *text)
{
    text += strspn(text, " \"");
    return *text && strchr("=+-@", *text);
}

void csv_print_text(const char *text, FILE *out)
{
    fputs(begins_formula(text) ? "\"'" : "\"", out);
    for (; *text; text++) {
        fputc(*text, out);
        /* Where lists are split at semicolons, the quotes are not seen and a new cell begins. */
        if (*text == '"' || (*text == ';' && begins_formula(text + 1)))
            fputc(*text == '"' ? '"' : '\'', out);
    }
    fputc('"', out);
}

void csv_print_cell(json_t *value, FILE *out)
{
    char number[NUMBER_TEXT_SIZE];
    if (json_is_string(value))
        csv_print_text(json_string_value(value), out);
    else if (json_is_object(value))
        fputs(verdict_names[verdict_outcome_of(value)], out);
    else if (json_is_number(value))
        fputs(number_text(json_number_value(value), number), out);
    for (size_t i = 0; i < json_array_size(value); i++) {
        const char *code = json_string_value(json_object_get(json_array_get(value, i), "code"));
        fprintf(out, "%s%s", i ? " " : "", code ? code : "");
    }
}

void csv_print_cells(json_t *result, FILE *out)
{
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        fputs(i ? "," : "", out);
        csv_print_cell(json_at(result, columns[i].path), out);
    }
    for (size_t i = 0; i < named_value_count; i++) {
        if (!metric_path(i))
            continue;
        fputc(',', out);
        csv_print_cell(json_at(result, named_values[i].path), out);
    }
    fputc(',', out);
    csv_print_cell(json_at(result, "input.measured_at"), out);
    for (int i = LABEL_LOT; i < LABEL_COUNT; i++) {
        fputc(',', out);
        csv_print_cell(json_object_get(result, label_names[i]), out);
    }
}

void csv_print_result(json_t *result, FILE *out)
{
    csv_print_cells(result, out);
    fputs("\r\n", out);
}

void csv_print_terms(json_t *fit, FILE *out)
{
    const char *normalization = "rms";
    json_t *uncertainties = json_object_get(fit, "uncertainty_nm");
    json_unpack(fit, "{s?s}", "normalization", &normalization);
    fprintf(out, "basis,index,%s,name,normalization,coefficient_nm%s\r\n",
            terms_are_legendre(fit) ? "i,j" : "n,m", uncertainties ? ",uncertainty_nm" : "");
    for (size_t i = 0; i < json_array_size(json_object_get(fit, "terms")); i++) {
        struct term_label label = term_label(fit, i);
        fprintf(out, "%s,%d,", label.basis, label.index);
        if (label.is_mode)
            fprintf(out, ",,%s,,", label.name);
        else
            fprintf(out, "%d,%d,%s,%s,", label.term.n, label.term.m, label.name, normalization);
        csv_print_cell(json_array_get(json_object_get(fit, "coefficients_nm"), i), out);
        if (uncertainties) {
            fputc(',', out);
            csv_print_cell(json_array_get(uncertainties, i), out);
        }
        fputs("\r\n", out);
    }
}
