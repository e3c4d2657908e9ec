/* The log: standard error, one line an event. */
#pragma once

#include "optics/error.h"

/* Control characters become '?', so that nobody's text can forge a line. */
PRINTF_LIKE(1) void log_line(const char *format, ...);
