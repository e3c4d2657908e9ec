#include "optics/base/warning.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

_Static_assert(WARNING_CODE_COUNT <= 8 * sizeof(warning_set), "a set has a bit for each code");

#define X(name, ...) {__VA_ARGS__},
const struct warning_info warning_codes[] = {WARNING_CODES(X)};
#undef X

enum warning_code warning_named(const char *code)
{
    int found = 0;
    while (found < WARNING_CODE_COUNT && strcmp(code, warning_codes[found].code) != 0)
        found++;
    return found;
}

void warning_add_on(struct warnings *warnings, enum warning_code code, unsigned bears_on,
                    const char *format, ...)
{
    warnings->raised |= warning_bit(code);
    warnings->bears_on[code] |= bears_on;
    char *message = warnings->message[code];
    size_t used = strlen(message);
    if (used > 0 && used + 2 < MESSAGE_SIZE) {
        message[used++] = ';';
        message[used++] = ' ';
    }
    va_list args;
    va_start(args, format);
    vsnprintf(message + used, MESSAGE_SIZE - used, format, args);
    va_end(args);
}

void warnings_merge(struct warnings *into, const struct warnings *from)
{
    for (int code = 0; code < WARNING_CODE_COUNT; code++) {
        if (!warning_raised(from, code))
            continue;
        into->bears_on[code] |= from->bears_on[code];
        if (!strstr(into->message[code], from->message[code]))
            warning_add_on(into, code, 0, "%s", from->message[code]);
    }
}

warning_set warnings_bearing_on(const struct warnings *warnings, unsigned groups)
{
    warning_set doubts = 0;
    for (int code = 0; code < WARNING_CODE_COUNT; code++)
        doubts |= warnings->bears_on[code] & groups ? warning_bit(code) : 0;
    return doubts;
}
