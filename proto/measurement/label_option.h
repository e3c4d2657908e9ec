/* The type of the labels that group results, in a measurement and in a filter. */
#pragma once

#include "proto/options/option.h"

/* As option_text, less any blanks at its ends, which would make another lot that looks the same. */
extern const struct option_type option_label;
