/*
 * The log: one line an event on standard error or, when that is the journal, an entry with fields.
 * Control characters become '?', so that nobody's text can forge a line.
 */
#pragma once

#include "optics/base/error.h"

PRINTF_LIKE(1) void log_line(const char *format, ...);

/* At error priority, with FLATD_CODE, and FLATD_ID and FLATD_SOURCE unless they are NULL. */
void log_problem(const struct error *err, const char *context, const char *id, const char *source);
