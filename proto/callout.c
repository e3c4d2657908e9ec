/* A drawing's callout for surface form: 3/A(B/C), then any of RMSt, RMSi and RMSa. */
#include "proto/verdict.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

struct callout {
    const char *rest;
    double fringe_nm;
    struct limits *limits;
    bool in_nm, in_fringes; /* among A, B and C */
    const char *expected;   /* at `rest`, if it is not there */
};

/* Text from a drawing may have no-break spaces. */
static const char *skip_blanks(struct callout *callout)
{
    while (*callout->rest == ' ' || strncmp(callout->rest, "\u00a0", 2) == 0)
        callout->rest += *callout->rest == ' ' ? 1 : 2;
    return callout->rest;
}

static bool take(struct callout *callout, const char *word)
{
    skip_blanks(callout);
    bool found = strncasecmp(callout->rest, word, strlen(word)) == 0;
    callout->rest += found ? strlen(word) : 0;
    return found;
}

static bool expect(struct callout *callout, const char *word, const char *described)
{
    callout->expected = described;
    return take(callout, word);
}

/* Drawings use a decimal comma as often as a point. */
static bool take_number(struct callout *callout, double *value)
{
    char digits[CALLOUT_TEXT_MAX + 1], *end = digits;
    const char *at = skip_blanks(callout);
    for (bool marked = false;; at++) {
        bool mark = !marked && (*at == '.' || *at == ',') && isdigit((unsigned char)at[1]);
        if (!mark && !isdigit((unsigned char)*at))
            break;
        marked |= mark;
        *end++ = mark ? '.' : *at;
    }
    *end = '\0';
    *value = strtod(digits, NULL);
    callout->rest = at;
    return end > digits;
}

static void add(struct callout *callout, const char *path, bool or_equal, double bound_nm)
{
    callout->limits->items[callout->limits->count++] =
        (struct limit){figure_at_path(path), .or_equal = or_equal, .bound = bound_nm};
}

/* The most that is allowed, in fringes unless it says nm; or a dash for no limit. */
static bool take_form(struct callout *callout, const char *path)
{
    double value;
    callout->expected = "a number of fringes or a dash";
    if (take(callout, "-") || take(callout, "\u2013") || take(callout, "\u2014") ||
        take(callout, "\u2212"))
        return true;
    if (!take_number(callout, &value))
        return false;
    bool in_nm = take(callout, "nm");
    add(callout, path, true, in_nm ? value : value * callout->fringe_nm);
    *(in_nm ? &callout->in_nm : &callout->in_fringes) = true;
    callout->expected = "nm on all of A, B and C, or on none of them,";
    return !callout->in_nm || !callout->in_fringes;
}

static bool take_rms(struct callout *callout, unsigned *seen)
{
    static const char *const kinds[][2] = {{"RMSt", METRICS_PATH "iso.rmst_nm"},
                                           {"RMSi", METRICS_PATH "iso.rmsi_nm"},
                                           {"RMSa", METRICS_PATH "iso.rmsa_nm"}};
    callout->expected = "RMSt, RMSi or RMSa, each at most once,";
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (*seen >> i & 1 || !take(callout, kinds[i][0]))
            continue;
        *seen |= 1U << i;
        bool or_equal = take(callout, "<=") || take(callout, "\u2264");
        double value_nm;
        if (!or_equal && !expect(callout, "<", "<"))
            return false;
        callout->expected = "a number of nanometres";
        if (!take_number(callout, &value_nm))
            return false;
        take(callout, "nm");
        add(callout, kinds[i][1], or_equal, value_nm);
        return true;
    }
    return false;
}

static bool take_callout(struct callout *callout)
{
    if (!expect(callout, "3/", "3/") || !take_form(callout, METRICS_PATH "iso.a_nm"))
        return false;
    if (take(callout, "(") &&
        !(take_form(callout, METRICS_PATH "iso.b_nm") &&
          (!take(callout, "/") || take_form(callout, METRICS_PATH "iso.c_nm")) &&
          expect(callout, ")", "a closing bracket")))
        return false;
    for (unsigned seen = 0; *skip_blanks(callout);)
        if (!take(callout, ";") && !take(callout, ",") && !take_rms(callout, &seen))
            return false;
    callout->expected = "some limit";
    return callout->limits->count > 0;
}

bool callout_parse(const char *text, double wavelength_nm, struct limits *limits, struct error *err)
{
    struct limits own = {0};
    struct callout callout = {text, wavelength_nm / 2, .limits = &own};
    if (!take_callout(&callout))
        return error_set(
            err, ERR_BAD_OPTION,
            "callout: expected %s after \"%.*s\"; write 3/A(B/C) with a dash for no limit, "
            "then any RMS limits, as in 3/0.5(0.25/0.1) RMSi<20, and give a wavelength as "
            "callout_wavelength_nm",
            callout.expected, (int)(callout.rest - text), text);
    for (int i = 0; i < own.count; i++)
        if (!limits_add(limits, own.items[i], err))
            return false;
    return true;
}
