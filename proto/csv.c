#include "proto/csv.h"

#include "optics/common.h"
#include "proto/json.h"

#include <string.h>

static const struct column {
    const char *heading, *group, *member;
} columns[] = {
    {"seq", NULL, "seq"},
    {"id", NULL, "id"},
    {"status", NULL, "status"},
    {"received_at", NULL, "received_at"},
    {"source", NULL, "source"},
    {"part", NULL, "part"},
    {"removed", "options", "remove"},
    {"surface_pv_nm", "surface", "pv_nm"},
    {"surface_rms_nm", "surface", "rms_nm"},
    {"residual_pv_nm", "residual", "pv_nm"},
    {"residual_rms_nm", "residual", "rms_nm"},
    {"pixels", "aperture", "pixels"},
    {"warnings", NULL, "warnings"},
    {"error", "error", "code"},
    {"reference", "options", "reference"},
    {"subtract", "options", "subtract"},
};

static const char *separator_after(size_t column)
{
    return column + 1 < COUNT_OF(columns) ? "," : "\r\n";
}

void csv_print_heading(FILE *out)
{
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        fprintf(out, "%s%s", columns[i].heading, separator_after(i));
}

/* A spreadsheet would run text that begins like a formula, so an apostrophe goes before it. */
static bool begins_formula(const char *text)
{
    text += strspn(text, " \"");
    return *text && strchr("=+-@", *text);
}

static void print_text(const char *text, FILE *out)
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

static void print_cell(json_t *value, FILE *out)
{
    char number[NUMBER_TEXT_SIZE];
    if (json_is_string(value))
        print_text(json_string_value(value), out);
    else if (json_is_number(value))
        fputs(number_text(json_number_value(value), number), out);
    for (size_t i = 0; i < json_array_size(value); i++)
        fprintf(out, "%s%s", i ? " " : "",
                json_string_value(json_object_get(json_array_get(value, i), "code")));
}

bool csv_print_result(const char *document, FILE *out)
{
    json_t *result = json_parse_own(document);
    for (size_t i = 0; result && i < COUNT_OF(columns); i++) {
        json_t *group = columns[i].group ? json_object_get(result, columns[i].group) : result;
        print_cell(json_object_get(group, columns[i].member), out);
        fputs(separator_after(i), out);
    }
    json_decref(result);
    return result != NULL;
}
