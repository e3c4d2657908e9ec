/* Building text, and the small checks of it that several readers share. */
#pragma once

#include "optics/base/error.h"

#include <stdio.h>

/* Built with stdio, but never cut short as open_memstream's can be. Must not move while open. */
struct text {
    FILE *out;
    char *data;
    size_t size, capacity;
    bool failed;
};

/* False when memory runs out. */
bool text_open(struct text *text);

/* Closes it. The caller frees the text, which is NULL if memory ran out at any point. */
char *text_finish(struct text *text);

/* Adds to a text that is zeroed and was never opened. Its data then ends in a NUL. */
void text_append(struct text *text, const char *data, size_t size);

/* Whether these two bytes of UTF-8 are a C1 control: U+0080 to U+009F, which terminals obey. */
static inline bool text_is_c1_control(char first, char second)
{
    return (unsigned char)first == 0xC2 && (second & 0xE0) == 0x80;
}

/* How far it holds only letters, digits, '.', '_' and '-'. */
size_t text_name_length(const char *text);

/* Whether it can be the name of something stored. */
bool text_check_name(const char *name, int longest, struct error *err);
