/* A measurement's options come in layers: a re-analysed result's, a profile's and the request's. */
#pragma once

#include "proto/options/settings.h"

/*
 * Each of these lays `top` over the settings so far. Its options replace theirs, but its limits and
 * its callout add to theirs, and replace only those on the same number and in the same direction.
 * Its uncertainties likewise replace only those of the same figure.
 * The options that it names in `unset` are dropped first.
 */
bool layers_add_profile(struct settings *settings, const struct settings *top, struct error *err);
bool layers_add_request(struct settings *settings, const struct settings *top, struct error *err);

/* Refuses limits, a callout, uncertainties or an `unset` that cannot be read. */
bool layers_check_profile(const struct settings *profile, struct error *err);
