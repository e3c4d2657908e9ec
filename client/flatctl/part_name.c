#include "client/flatctl/part_name.h"

#include "proto/base/encoding.h"
#include "proto/measurement/measure_options.h"

#include <stdlib.h>
#include <string.h>

char *name_escaped(const char *raw)
{
    char *name = calloc(3 * strlen(raw) + 1, 1), *to = name;
    for (bool utf8 = utf8_valid(raw); name && *raw; raw++) {
        unsigned char c = *raw;
        bool plain = c >= ' ' && c != '%' && c != 0x7F && (c < 0x80 || utf8);
        to += snprintf(to, sizeof "%XX", plain ? "%c" : "%%%02X", c);
    }
    return name;
}

const char *name_as_part(const char *escaped)
{
    while (strlen(escaped) > LABEL_MAX || (*escaped & 0xC0) == 0x80) /* within a character */
        escaped++;
    return escaped;
}
