#include "proto/measurement/report.h"

#include "proto/measurement/term_labels.h"
#include "proto/measurement/verdict.h"

#include <math.h>
#include <string.h>

static json_t *field(json_t *result, const char *group, const char *name)
{
    return json_object_get(group ? json_object_get(result, group) : result, name);
}

static double number(json_t *result, const char *group, const char *name)
{
    return json_number_or_nan(field(result, group, name));
}

static const char *text_of(json_t *value)
{
    return json_is_string(value) ? json_string_value(value) : "?";
}

static const char *text(json_t *result, const char *group, const char *name)
{
    return text_of(field(result, group, name));
}

/* A result that was stored before warnings had kinds has only "warning". */
static const char *kind_of(json_t *warning)
{
    return json_is_true(field(warning, NULL, "accepted")) ? "accepted"
           : field(warning, NULL, "kind")                 ? text(warning, NULL, "kind")
                                                          : "warning";
}

static void print_warnings(json_t *result, FILE *out)
{
    size_t i;
    json_t *warning;
    json_array_foreach (field(result, NULL, "warnings"), i, warning) {
        fprintf(out, "  %-9s %s (%s)\n", kind_of(warning), text(warning, NULL, "message"),
                text(warning, NULL, "code"));
        if (strcmp(kind_of(warning), "doubt") == 0)
            fprintf(out, "    cure    %s\n", text(warning, NULL, "cure"));
    }
}

static bool is_wavefront(json_t *result)
{
    return strcmp(text(result, "input", "quantity"), "wavefront") == 0;
}

static void print_figures(const char *label, json_t *result, const char *group, FILE *out)
{
    double pv = number(result, group, "pv_nm"), rms = number(result, group, "rms_nm");
    double wavelength = number(result, "input", "wavelength_nm");
    if (isnan(wavelength))
        fprintf(out, "  %-9s PV %9.3f nm   RMS %8.3f nm\n", label, pv, rms);
    else
        fprintf(out, "  %-9s PV %9.3f nm (%.4f waves)   RMS %8.3f nm (%.4f waves)\n", label, pv,
                pv / wavelength, rms, rms / wavelength);
}

static void print_aperture(json_t *aperture, FILE *out)
{
    fprintf(out, "  aperture  centre (%.2f, %.2f), radius %.2f", number(aperture, NULL, "cx"),
            number(aperture, NULL, "cy"), number(aperture, NULL, "radius"));
    if (!isnan(number(aperture, NULL, "diameter_mm")))
        fprintf(out, ", diameter %.5g mm", number(aperture, NULL, "diameter_mm"));
    fprintf(out, ", %.0f pixels, %.1f%% covered\n", number(aperture, NULL, "pixels"),
            100 * number(aperture, NULL, "coverage"));
}

static void print_phase(json_t *phase, FILE *out)
{
    if (!phase)
        return;
    fputs("  phase     ", out);
    if (field(phase, NULL, "frames"))
        fprintf(out, "%zu %s steps, contrast %.2f, misfit %.3f, ripple %.3f rad, ",
                json_array_size(field(phase, NULL, "frames")),
                json_is_true(field(phase, NULL, "calibrated")) ? "calibrated" : "nominal",
                number(phase, NULL, "contrast"), number(phase, NULL, "misfit"),
                number(phase, NULL, "ripple_rad"));
    if (field(phase, NULL, "fringes"))
        fprintf(out, "%.0f fringes, contrast %.2f, misfit %.3f, window %.0f px, ",
                number(phase, NULL, "fringes"), number(phase, NULL, "contrast"),
                number(phase, NULL, "misfit"), number(phase, NULL, "window_px"));
    fprintf(out, "breaks %.0f\n", number(phase, NULL, "breaks"));
}

static struct term term_of(json_t *pair)
{
    return (struct term){(int)json_integer_value(json_array_get(pair, 0)),
                         (int)json_integer_value(json_array_get(pair, 1))};
}

static void print_terms(json_t *fit, FILE *out)
{
    bool zernike = !terms_are_legendre(fit);
    fprintf(out, "\n  %4s %3s %4s %13s%s\n", "term", zernike ? "n" : "i", zernike ? "m" : "j", "nm",
            zernike ? "  name" : "");
    for (size_t i = 0; i < json_array_size(field(fit, NULL, "terms")); i++) {
        struct term_label label = term_label(fit, i);
        char degrees[32] = "";
        if (!label.is_mode)
            snprintf(degrees, sizeof degrees, "%3d %4d", label.term.n, label.term.m);
        double value = json_number_or_nan(json_array_get(field(fit, NULL, "coefficients_nm"), i));
        /* A mode has its user's scale, so its amount may be of any size. */
        fprintf(out, label.is_mode ? "  %4d %8s %13.6g" : "  %4d %8s %13.3f", label.index, degrees,
                !label.is_mode && fabs(value) < 0.0005 ? 0 : value);
        fprintf(out, "%s%s\n", *label.name ? "  " : "", label.name);
    }
}

static void print_fit(json_t *fit, FILE *out)
{
    size_t modes = terms_count_modes(fit),
           terms = json_array_size(field(fit, NULL, "terms")) - modes;
    fputs("  fit       ", out);
    if (modes > 0)
        fprintf(out, "%zu mode%s of %s, ", modes, modes == 1 ? "" : "s", text(fit, NULL, "basis"));
    if (terms > 0)
        fprintf(out, "%zu %s terms at unit %s, ", terms, term_label(fit, modes).basis,
                text(fit, NULL, "normalization"));
    fprintf(out, "condition %.2f\n", number(fit, NULL, "condition"));
}

/*
 * Whatever the daemon sent: the group's numbers on one line, then a line for each group within it.
 */
static void print_group(const char *name, json_t *group, FILE *out)
{
    const char *key;
    json_t *value;
    size_t i, printed = 0;
    json_object_foreach (group, key, value) {
        if (!json_is_number(value) && !json_is_string(value))
            continue;
        fprintf(out, printed++ ? ", " : "  %-9s ", name);
        if (json_is_string(value))
            fprintf(out, "%s %s", key, json_string_value(value));
        else
            fprintf(out, "%s %.6g", key, json_number_value(value));
    }
    fputs(printed ? "\n" : "", out);
    json_object_foreach (group, key, value)
        print_group(key, value, out);
    json_array_foreach (group, i, value)
        print_group(name, value, out);
}

/* Of a verdict or of one limit: such as "  FAIL", or nothing where there were no limits. */
static const char *verdict_word(json_t *judged)
{
    static const char *const words[] = {
        [VERDICT_PASS] = "  PASS", [VERDICT_FAIL] = "  FAIL", [VERDICT_UNDECIDED] = "  UNDECIDED"};
    enum verdict_outcome outcome = verdict_outcome_of(judged);
    return outcome == VERDICT_NONE ? "" : words[outcome];
}

static bool is_within_uncertainty(json_t *line)
{
    return json_is_true(field(line, NULL, "within_uncertainty"));
}

static void print_limit(json_t *line, FILE *out)
{
    const char *relation = text(line, NULL, "relation");
    bool has_value = !isnan(number(line, NULL, "value"));
    fprintf(out, "%-11s %s ", verdict_word(line), text(line, NULL, "figure"));
    if (has_value)
        fprintf(out, "is %.6g, and must be %s %.6g (margin %.4g)", number(line, NULL, "value"),
                relation, number(line, NULL, "limit"), number(line, NULL, "margin"));
    else
        fprintf(out, "has no value, and must be %s %.6g", relation, number(line, NULL, "limit"));
    if (json_is_object(field(line, NULL, "drawing"))) {
        fputs("; as drawn, ", out);
        if (has_value)
            fprintf(out, "%.4g against ", number(line, "drawing", "value"));
        fprintf(out, "%g %s", number(line, "drawing", "limit"), text(line, "drawing", "unit"));
        if (field(line, "drawing", "wavelength_nm"))
            fprintf(out, " at %g nm", number(line, "drawing", "wavelength_nm"));
    }
    if (field(line, NULL, "uncertainty"))
        fprintf(out, "; %s its uncertainty of %.4g",
                is_within_uncertainty(line) ? "within"
                : has_value                 ? "beyond"
                                            : "with",
                number(line, NULL, "uncertainty"));
    fputc('\n', out);
}

static void print_limits(json_t *result, bool passed_too, FILE *out)
{
    size_t i;
    json_t *line;
    json_array_foreach (field(result, "verdict", "limits"), i, line)
        if (passed_too || verdict_outcome_of(line) != VERDICT_PASS)
            print_limit(line, out);
}

static void print_codes(const char *before, json_t *codes, FILE *out)
{
    size_t i;
    json_t *code;
    json_array_foreach (codes, i, code)
        fprintf(out, "%s%s", i ? ", " : before, text_of(code));
}

/* The figures that are too near their limits to be judged. */
static void print_within_uncertainty(const char *before, json_t *result, FILE *out)
{
    size_t i, printed = 0;
    json_t *line;
    json_array_foreach (field(result, "verdict", "limits"), i, line)
        if (is_within_uncertainty(line))
            fprintf(out, "%s%s", printed++ ? ", " : before, text(line, NULL, "figure"));
}

static void print_verdict(json_t *result, FILE *out)
{
    double wavelength_nm = number(result, "verdict", "callout_wavelength_nm");
    if (!field(result, NULL, "verdict"))
        return;
    fprintf(out, "\n  verdict %s", verdict_word(field(result, NULL, "verdict")));
    if (!isnan(wavelength_nm))
        fprintf(out, ", with the fringes of %s at %g nm", text(result, "options", "callout"),
                wavelength_nm);
    print_within_uncertainty("; within uncertainty of the limit: ", result, out);
    print_codes("; in doubt: ", field(result, "verdict", "doubts"), out);
    print_codes("; accepted: ", field(result, "verdict", "accepted"), out);
    fputc('\n', out);
    print_limits(result, true, out);
}

/* A line for each of a derived map's own, with what was found of it. */
static void print_maps(json_t *summary, FILE *out)
{
    size_t i;
    json_t *map;
    json_array_foreach (field(summary, NULL, "maps"), i, map) {
        char name[NUMBER_TEXT_SIZE];
        snprintf(name, sizeof name, "map %zu", i + 1);
        print_group(name, map, out);
    }
}

static void print_derivation(json_t *result, FILE *out)
{
    const char *kind;
    json_t *summary;
    json_object_foreach (result, kind, summary) {
        json_t *own = field(summary, NULL, "treatment") ? json_copy(summary) : NULL;
        json_object_del(own, "treatment");
        json_object_del(own, "references");
        json_object_del(own, "maps");
        print_group(kind, own, out);
        print_maps(own ? summary : NULL, out);
        json_decref(own);
    }
}

/* `all` adds each one's limits that are not met, and its warnings. */
static void print_parts(json_t *result, bool all, FILE *out)
{
    size_t i;
    json_t *part;
    json_array_foreach (field(result, NULL, "parts"), i, part) {
        fprintf(out, "  part %-4zu PV %9.3f nm   RMS %8.3f nm   at (%.0f, %.0f)%s\n", i + 1,
                number(part, "surface", "pv_nm"), number(part, "surface", "rms_nm"),
                number(part, "aperture", "cx"), number(part, "aperture", "cy"),
                verdict_word(field(part, NULL, "verdict")));
        if (all) {
            print_limits(part, false, out);
            print_warnings(part, out);
        }
    }
}

void report_table(const char *label, json_t *result, FILE *out)
{
    fprintf(out, "%s: %s, %.0f x %.0f, measured as %s on %s in %.2f ms\n", label,
            text(result, "input", "format"), number(result, "input", "width"),
            number(result, "input", "height"), text(result, NULL, "id"),
            text(result, "timing", "backend"), number(result, "timing", "compute_ms"));
    if (json_is_string(field(result, "input", "measured_at")))
        fprintf(out, "  dated     %s, by the file\n", text(result, "input", "measured_at"));
    print_parts(result, true, out);
    if (field(result, NULL, "parts"))
        fprintf(out, "\n  The worst is part %.0f:\n", number(result, NULL, "worst_part"));
    print_figures(is_wavefront(result) ? "wavefront" : "surface", result, "surface", out);
    print_figures("residual", result, "residual", out);
    fprintf(out, "  removed   %s\n", text(result, "options", "remove"));
    if (field(result, "options", "reference"))
        fprintf(out, "  reference %s subtracted\n", text(result, "options", "reference"));
    if (field(result, "options", "subtract"))
        fprintf(out, "  less      %s\n", text(result, "options", "subtract"));
    print_phase(field(result, NULL, "phase"), out);
    print_aperture(field(result, NULL, "aperture"), out);
    print_fit(field(result, NULL, "fit"), out);
    print_group("grid", field(result, NULL, "conditioning"), out);
    print_group("null", field(result, NULL, "null"), out);
    print_derivation(result, out);
    print_group("metrics", field(result, NULL, "metrics"), out);
    print_terms(field(result, NULL, "fit"), out);
    fputs(json_array_size(field(result, NULL, "warnings")) ? "\n" : "", out);
    print_warnings(result, out);
    print_verdict(result, out);
}

void report_line(const char *label, json_t *result, FILE *out)
{
    fprintf(out, "%s  %s  %sPV %.3f nm  RMS %.3f nm  %.2f ms%s\n", label, text(result, NULL, "id"),
            is_wavefront(result) ? "wavefront " : "", number(result, "surface", "pv_nm"),
            number(result, "surface", "rms_nm"), number(result, "timing", "compute_ms"),
            verdict_word(field(result, NULL, "verdict")));
    print_limits(result, false, out);
    print_warnings(result, out);
    print_parts(result, false, out);
}

/* As far as the terms that have names. */
enum { PRINTED_ORDER = 6 };

static void print_flat_terms(json_t *flats, FILE *out)
{
    const char *flat_name;
    json_t *flat, *pair,
        *terms = json_object_get(json_object_iter_value(json_object_iter(flats)), "terms");
    size_t i;
    fprintf(out, "\n  %3s %4s", "n", "m");
    json_object_foreach (flats, flat_name, flat)
        fprintf(out, " %9s %-9s", flat_name, "");
    fputs(" nm at unit RMS\n", out);
    json_array_foreach (terms, i, pair) {
        struct term term = term_of(pair);
        if (term.n > PRINTED_ORDER) {
            fprintf(out, "  and %zu more, which --json prints\n", json_array_size(terms) - i);
            break;
        }
        fprintf(out, "  %3d %4d", term.n, term.m);
        json_object_foreach (flats, flat_name, flat) {
            double value =
                json_number_or_nan(json_array_get(field(flat, NULL, "coefficients_nm"), i));
            if (isnan(value))
                fprintf(out, " %-19s", "    unobservable");
            else
                fprintf(out, " %9.4f +-%-7.4f", value,
                        json_number_or_nan(json_array_get(field(flat, NULL, "uncertainty_nm"), i)));
        }
        char name[64];
        zernike_name(term, name, sizeof name);
        fprintf(out, " %s\n", name);
    }
}

static void print_refinements(json_t *calibration, FILE *out)
{
    size_t i;
    json_t *item;
    json_array_foreach (field(calibration, NULL, "measurements"), i, item) {
        double angle, columns, rows;
        if (json_unpack(item, "{s{sF s[FF]}}", "refined", "angle_deg", &angle, "decentre_px",
                        &columns, &rows) == 0)
            fprintf(out,
                    "  refined   measurement %zu: %.3f degrees, off centre by %.3f columns and "
                    "%.3f rows\n",
                    i + 1, angle, columns, rows);
    }
}

void report_calibration(json_t *calibration, FILE *out)
{
    const char *name;
    json_t *flat, *flats = field(calibration, NULL, "flats");
    fprintf(out, "\n%s: %s, order %.0f, solved on %s in %.0f ms\n", text(calibration, NULL, "name"),
            text(calibration, NULL, "method"), number(calibration, NULL, "order"),
            text(calibration, "timing", "backend"), number(calibration, "timing", "compute_ms"));
    fprintf(out, "  closure   %s", text(calibration, "closure", "verdict"));
    if (!isnan(number(calibration, "closure", "rms_nm")))
        fprintf(out, ": %.4f nm RMS, with a limit of %g", number(calibration, "closure", "rms_nm"),
                number(calibration, "closure", "limit_nm"));
    if (!isnan(number(calibration, "closure", "pixel_rms_nm")))
        fprintf(out, "; %.3f nm pixel by pixel", number(calibration, "closure", "pixel_rms_nm"));
    fputc('\n', out);
    json_object_foreach (flats, name, flat)
        fprintf(out, "  flat %-4s PV %9.3f nm   RMS %8.3f nm\n", name, number(flat, NULL, "pv_nm"),
                number(flat, NULL, "rms_nm"));
    fprintf(out, "  aperture  centre (%.2f, %.2f), radius %.2f\n",
            number(calibration, "aperture", "cx"), number(calibration, "aperture", "cy"),
            number(calibration, "aperture", "radius"));
    fprintf(out, "  noise     %.3f nm a pixel, from %s\n", number(calibration, "noise", "pixel_nm"),
            text(calibration, "noise", "source"));
    print_refinements(calibration, out);
    print_warnings(calibration, out);
    print_flat_terms(flats, out);
}

const char *report_text(json_t *object, const char *name)
{
    return text(object, NULL, name);
}

void report_status(json_t *info, FILE *out)
{
    fprintf(out, "%s: flatd %s, %s\n", text(info, NULL, "node"), text(info, NULL, "version"),
            text(info, NULL, "state"));
    fprintf(out, "  back end  %s, on %s\n", text(info, NULL, "backend"),
            text(info, NULL, "device"));
    if (json_is_string(field(info, NULL, "fallback_reason")))
        fprintf(out, "  no GPU    %s\n", text(info, NULL, "fallback_reason"));
    fprintf(out, "  queue     %.0f of %.0f\n", number(info, "load", "jobs"),
            number(info, "limits", "queue_frames"));
    fprintf(out, "  pool      %.0f of %.0f MiB\n", number(info, "load", "pool_used_bytes") / MIB,
            number(info, "limits", "pool_bytes") / MIB);
}

#define ROW "%7s  %-19.19s  %-24s %10s %9s  %-10s %s"

void report_row_heading(FILE *out)
{
    fprintf(out, ROW "\n", "seq", "received (UTC)", "id", "PV nm", "RMS nm", "source", "part");
}

static const char *named(double value, int decimals, char cell[NUMBER_TEXT_SIZE])
{
    snprintf(cell, NUMBER_TEXT_SIZE, fabs(value) < 1e15 ? "%.*f" : "%.*e", decimals, value);
    return isnan(value) ? "-" : cell;
}

static const char *text_or_dash(json_t *result, const char *name)
{
    return json_is_string(field(result, NULL, name)) ? text(result, NULL, name) : "-";
}

static void print_codes_of_kind(json_t *result, const char *kind, const char *before, FILE *out)
{
    size_t i, printed = 0;
    json_t *warning;
    json_array_foreach (field(result, NULL, "warnings"), i, warning)
        if (strcmp(kind_of(warning), kind) == 0)
            fprintf(out, "%s%s", printed++ ? ", " : before, text(warning, NULL, "code"));
}

void report_row(json_t *result, FILE *out)
{
    char seq[NUMBER_TEXT_SIZE], pv[NUMBER_TEXT_SIZE], rms[NUMBER_TEXT_SIZE];
    fprintf(out, ROW, named(number(result, NULL, "seq"), 0, seq), text(result, NULL, "received_at"),
            text(result, NULL, "id"), named(number(result, "surface", "pv_nm"), 3, pv),
            named(number(result, "surface", "rms_nm"), 3, rms), text_or_dash(result, "source"),
            text_or_dash(result, "part"));
    if (json_is_string(field(result, "input", "measured_at")))
        fprintf(out, "  dated %s", text(result, "input", "measured_at"));
    fputs(is_wavefront(result) ? "  wavefront" : "", out);
    fputs(verdict_word(field(result, NULL, "verdict")), out);
    if (field(result, NULL, "error"))
        fprintf(out, "  failed: %s", text(result, "error", "code"));
    print_within_uncertainty("  within uncertainty: ", result, out);
    print_codes_of_kind(result, "doubt", "  doubts: ", out);
    print_codes_of_kind(result, "accepted", "  accepted: ", out);
    print_codes_of_kind(result, "note", "  notes: ", out);
    print_codes_of_kind(result, "warning", "  warns: ", out);
    fputc('\n', out);
}
