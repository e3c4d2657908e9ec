#include "optics/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define X(name, code, status, meaning) {code, status, meaning},
const struct code_info error_codes[] = {ERROR_CODES(X)};
#undef X

#define X(name, code, meaning) {code, 0, meaning},
const struct code_info warning_codes[] = {WARNING_CODES(X)};
#undef X

void error_format(struct error *err, enum error_code code, const char *format, ...)
{
    char message[MESSAGE_SIZE]; /* the arguments may quote err->message */
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    err->code = code;
    memcpy(err->message, message, strlen(message) + 1);
}

void warning_add(struct warnings *warnings, enum warning_code code, const char *format, ...)
{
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
    for (int code = 0; code < WARNING_CODE_COUNT; code++)
        if (!strstr(into->message[code], from->message[code]))
            warning_add(into, code, "%s", from->message[code]);
}
