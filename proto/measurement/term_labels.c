#include "proto/measurement/term_labels.h"

#include "optics/absolute/design.h"

#include <stdio.h>

size_t terms_count_modes(json_t *fit)
{
    size_t count = 0;
    while (json_array_size(json_array_get(json_object_get(fit, "terms"), count)) == 1)
        count++;
    return count;
}

/* A calibrated flat names no basis, since its terms are always ANSI's. */
static const char *basis_of(json_t *fit)
{
    const char *name = json_string_value(json_object_get(fit, "basis"));
    return name ? name : bases[BASIS_ANSI].name;
}

bool terms_are_legendre(json_t *fit)
{
    return basis_named(basis_of(fit)) == &bases[BASIS_LEGENDRE];
}

struct term_label term_label(json_t *fit, size_t position)
{
    size_t modes = terms_count_modes(fit);
    struct term_label label = {basis_of(fit), (int)position + 1, .is_mode = position < modes};
    if (label.is_mode) {
        snprintf(label.name, sizeof label.name, "mode %d", label.index);
        return label;
    }
    const struct basis_info *basis = basis_named(label.basis);
    basis = basis ? basis : &bases[BASIS_FRINGE];
    label.basis = basis->name;
    label.index = (int)(position - modes) +
                  (json_object_get(fit, "uncertainty_nm") ? FIRST_FIGURE_TERM : basis->first_index);
    json_t *pair = json_array_get(json_object_get(fit, "terms"), position);
    struct term *term = &label.term;
    if (json_unpack(pair, "[ii]", &term->n, &term->m) == 0 && basis->family != FAMILY_LEGENDRE &&
        term->n <= ZERNIKE_MAX_ORDER && term->m <= term->n && term->m >= -(long)term->n)
        zernike_name(*term, label.name, sizeof label.name);
    return label;
}
