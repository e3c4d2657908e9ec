#include "client/report.h"

#include "optics/zernike.h"

#include <math.h>
#include <string.h>

static json_t *field(json_t *result, const char *group, const char *name)
{
    return json_object_get(group ? json_object_get(result, group) : result, name);
}

/* NaN when it is absent, so that nothing missing prints as a zero. */
static double number_of(json_t *value)
{
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static double number(json_t *result, const char *group, const char *name)
{
    return number_of(field(result, group, name));
}

static const char *text_of(json_t *value)
{
    return json_is_string(value) ? json_string_value(value) : "?";
}

static const char *text(json_t *result, const char *group, const char *name)
{
    return text_of(field(result, group, name));
}

static void print_warnings(json_t *result, FILE *out)
{
    size_t i;
    json_t *warning;
    json_array_foreach (field(result, NULL, "warnings"), i, warning)
        fprintf(out, "  warning   %s (%s)\n", text(warning, NULL, "message"),
                text(warning, NULL, "code"));
}

static void print_figures(json_t *result, const char *group, FILE *out)
{
    double pv = number(result, group, "pv_nm"), rms = number(result, group, "rms_nm");
    double wavelength = number(result, "input", "wavelength_nm");
    fprintf(out, "  %-9s PV %9.3f nm (%.4f waves)   RMS %8.3f nm (%.4f waves)\n", group, pv,
            pv / wavelength, rms, rms / wavelength);
}

static void print_terms(json_t *result, FILE *out)
{
    int index = 1;
    for (int i = 0; i < BASIS_COUNT; i++)
        if (strcmp(bases[i].name, text(result, "fit", "basis")) == 0)
            index = bases[i].first_index;
    fprintf(out, "\n  %4s %3s %4s %13s  name\n", "term", "n", "m", "nm");
    size_t i;
    json_t *pair;
    json_array_foreach (field(result, "fit", "terms"), i, pair) {
        struct term term = {(int)json_integer_value(json_array_get(pair, 0)),
                            (int)json_integer_value(json_array_get(pair, 1))};
        char name[64];
        zernike_name(term, name, sizeof name);
        double value = number_of(json_array_get(field(result, "fit", "coefficients_nm"), i));
        fprintf(out, "  %4d %3d %4d %13.3f%s%s\n", index++, term.n, term.m,
                fabs(value) < 0.0005 ? 0 : value, *name ? "  " : "", name);
    }
}

void report_table(const char *label, json_t *result, FILE *out)
{
    fprintf(out, "%s: %s, %.0f x %.0f, measured as %s on %s in %.2f ms\n", label,
            text(result, "input", "format"), number(result, "input", "width"),
            number(result, "input", "height"), text(result, NULL, "id"),
            text(result, "timing", "backend"), number(result, "timing", "compute_ms"));
    print_figures(result, "surface", out);
    print_figures(result, "residual", out);
    fprintf(out, "  removed   %s\n", text(result, "options", "remove"));
    fprintf(out, "  aperture  centre (%.2f, %.2f), radius %.2f, %.0f pixels, %.1f%% covered\n",
            number(result, "aperture", "cx"), number(result, "aperture", "cy"),
            number(result, "aperture", "radius"), number(result, "aperture", "pixels"),
            100 * number(result, "aperture", "coverage"));
    fprintf(out, "  fit       %zu %s terms at unit %s, condition %.2f\n",
            json_array_size(field(result, "fit", "terms")), text(result, "fit", "basis"),
            text(result, "fit", "normalization"), number(result, "fit", "condition"));
    print_warnings(result, out);
    print_terms(result, out);
}

void report_line(const char *label, json_t *result, FILE *out)
{
    fprintf(out, "%s  %s  PV %.3f nm  RMS %.3f nm  %.2f ms\n", label, text(result, NULL, "id"),
            number(result, "surface", "pv_nm"), number(result, "surface", "rms_nm"),
            number(result, "timing", "compute_ms"));
    print_warnings(result, out);
}
