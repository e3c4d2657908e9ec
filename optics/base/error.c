#include "optics/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define X(name, code, status, meaning) {code, status, meaning},
const struct error_info error_codes[] = {ERROR_CODES(X)};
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
