/* The options that scattered points cannot take. */
#pragma once

#include "proto/measurement/measure_options.h"

/* Refuses the first that is given, if the file holds a cloud. */
bool cloud_options_check(const struct measure_options *options, const struct header *header,
                         struct error *err);
