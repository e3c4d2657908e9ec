/* An INI file of `key = value` lines, under an optional [flatd] heading. */
#pragma once

#include "proto/options/option.h"

/* Sets the fields that the file names. An error gives the file and the line. */
bool config_file_read(const char *path, const struct option_table *table, void *values,
                      struct error *err);
