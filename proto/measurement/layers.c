#include "proto/measurement/layers.h"

#include "proto/base/text.h"
#include "proto/measurement/callout.h"
#include "proto/measurement/measure_options.h"
#include "proto/measurement/uncertainty.h"

#include <stdlib.h>
#include <string.h>

/* What one layer, or all those below it, say of tolerances. */
struct tolerances {
    const char *limits, *callout, *uncertainty; /* never NULL */
    double wavelength_nm;
};

static const char *text_of(const struct settings *settings, const char *name)
{
    const char *text = settings_get(settings, name);
    return text ? text : "";
}

/* A wavelength that is no number is left for the options' parser to refuse. */
static struct tolerances tolerances_of(const struct settings *settings, double wavelength_nm)
{
    double own_nm;
    return (struct tolerances){
        rule_after_none(text_of(settings, "limits")), rule_after_none(text_of(settings, "callout")),
        rule_after_none(text_of(settings, "uncertainty")),
        parse_number(text_of(settings, "callout_wavelength_nm"), &own_nm) ? own_nm : wavelength_nm};
}

static bool clears(const struct settings *top, const char *name)
{
    const char *text = settings_get(top, name);
    return text && (!*text || rule_after_none(text) != text);
}

/* Prints those that no new limit replaces, each with a comma after it. Returns how many. */
static int print_standing(const struct limits *old, const struct limits *new, FILE *out)
{
    int count = 0;
    for (int i = 0; i < old->count; i++) {
        bool replaced = false;
        for (int j = 0; j < new->count; j++)
            replaced |= limit_replaces(&new->items[j], &old->items[i]);
        if (replaced)
            continue;
        limit_print(&old->items[i], out);
        fputc(',', out);
        count++;
    }
    return count;
}

static bool cite_lower_layer(const char *name, struct error *err)
{
    return error_prefix(err, "to drop the inherited %s, begin yours with \"none,\"", name);
}

/* There is room for one callout, so what a new one leaves standing of the old becomes limits. */
static bool print_limits(struct tolerances below, struct tolerances top, FILE *out,
                         struct error *err)
{
    struct limits old = {0}, new = {0};
    struct callout old_callout, new_callout;
    if (!callout_parse(top.callout, top.wavelength_nm, &new_callout, err))
        return false;
    new = new_callout.limits;
    if (!limits_parse(top.limits, &new, err))
        return false;
    if (!limits_parse(below.limits, &old, err))
        return cite_lower_layer("limits", err);
    if (!callout_parse(*top.callout ? below.callout : "", below.wavelength_nm, &old_callout, err))
        return cite_lower_layer("callout", err);
    print_standing(&old, &new, out);
    int standing = print_standing(&old_callout.limits, &new, out);
    if (old_callout.field_mm > 0 && (standing > 0 || new_callout.field_mm != old_callout.field_mm))
        return error_set(err, ERR_BAD_OPTION,
                         "the inherited callout has limits on all Ø %g, which yours would lose; "
                         "repeat them all, or to drop them, begin yours with \"none,\"",
                         old_callout.field_mm);
    if (standing > 0 && old_callout.of_wavefront != new_callout.of_wavefront)
        return error_set(err, ERR_BAD_OPTION,
                         "a 3/ callout and a 13/ one cannot be judged together; to drop the "
                         "inherited one, begin yours with \"none,\"");
    fputs(top.limits, out);
    return true;
}

static bool print_uncertainties(struct tolerances below, struct tolerances top, FILE *out,
                                struct error *err)
{
    struct uncertainties old, new;
    if (!uncertainties_parse(top.uncertainty, &new, err))
        return false;
    if (!uncertainties_parse(below.uncertainty, &old, err))
        return cite_lower_layer("uncertainty", err);
    for (const struct figure_amount *own = old.items; own < old.items + old.count; own++)
        if (!uncertainty_of(&new, own->named, own->position)) {
            uncertainty_print(own, out);
            fputc(',', out);
        }
    fputs(top.uncertainty, out);
    return true;
}

typedef bool list_printer(struct tolerances below, struct tolerances top, FILE *out,
                          struct error *err);

/* The list that is in force once `top` is laid on. NULL on failure. */
static char *join(list_printer *print, const struct settings *settings, const struct settings *top,
                  struct error *err)
{
    struct tolerances below = tolerances_of(settings, NAN);
    below.limits = clears(top, "limits") ? "" : below.limits;
    below.callout = clears(top, "callout") ? "" : below.callout;
    below.uncertainty = clears(top, "uncertainty") ? "" : below.uncertainty;
    struct text list;
    if (!text_open(&list)) {
        error_no_memory(err);
        return NULL;
    }
    bool ok = print(below, tolerances_of(top, below.wavelength_nm), list.out, err);
    char *text = text_finish(&list);
    if (!ok || !(text || error_no_memory(err))) {
        free(text);
        return NULL;
    }
    if (*text && text[strlen(text) - 1] == ',') /* `top` added nothing of its own */
        text[strlen(text) - 1] = '\0';
    return text;
}

/* Removes the settings that `top` names in its `unset`. */
static bool remove_unset(struct settings *settings, const struct settings *top, struct error *err)
{
    const struct option_table *table = &measure_option_table;
    char *list = strdup(text_of(top, "unset")), *rest = list;
    bool ok = list || error_no_memory(err);
    for (const char *name; ok && (name = strsep(&rest, ", "));)
        if (names_equal(name, "all"))
            settings_clear(settings);
        else if (options_find(table, name))
            settings_remove(settings, name);
        else if (*name)
            ok = options_refuse_name(&table, 1, name, err);
    free(list);
    return ok;
}

static bool overlay(struct settings *settings, const struct settings *top, struct error *err)
{
    char *limits = NULL, *uncertainty = NULL;
    bool has_limits = settings_get(top, "limits") || settings_get(top, "callout");
    bool ok = (!has_limits || (limits = join(print_limits, settings, top, err))) &&
              (!settings_get(top, "uncertainty") ||
               (uncertainty = join(print_uncertainties, settings, top, err))) &&
              settings_overlay(settings, top, err) &&
              (!limits || settings_put(settings, "limits", limits, err)) &&
              (!uncertainty || settings_put(settings, "uncertainty", uncertainty, err));
    free(limits);
    free(uncertainty);
    return ok;
}

bool layers_add_request(struct settings *settings, const struct settings *top, struct error *err)
{
    bool ok = remove_unset(settings, top, err) && overlay(settings, top, err);
    settings_remove(settings, "unset");
    return ok;
}

/* A profile serves many files, so its unit is only for those that name none. */
bool layers_add_profile(struct settings *settings, const struct settings *top, struct error *err)
{
    const char *unit = settings_get(top, "unit");
    if (!layers_add_request(settings, top, err))
        return false;
    if (unit)
        settings_remove(settings, "unit");
    return !unit || settings_put(settings, "default_unit", unit, err);
}

bool layers_check_profile(const struct settings *profile, struct error *err)
{
    struct settings alone = {0};
    bool ok = layers_add_request(&alone, profile, err);
    settings_clear(&alone);
    return ok;
}
