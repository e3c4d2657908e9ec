/* Text from outside, however it was saved. ICU reads it; the rest of flatd knows only UTF-8. */
#pragma once

#include "optics/base/error.h"

#include <stddef.h>

struct encoded {
    const char *charset; /* ICU's name for it; NULL for UTF-8, which needs no converting */
    const char *data;    /* after any byte-order mark */
    size_t size;
};

/* Borrows the bytes. They are UTF-16, or else UTF-8, Windows-1252 or a mixture of the two. */
bool encoding_detect(const void *bytes, size_t size, struct encoded *text, struct error *err);

/* Writes as much of its UTF-8 as there is room for, and gives the size of the whole. */
bool encoding_convert(struct encoded text, char *out, size_t room, size_t *size, struct error *err);

/* Detects and converts, and adds a NUL. *size is that of the bytes, then of the text. free() it. */
char *encoding_decode(const void *bytes, size_t *size, struct error *err);

/* Converts a binary file's short string in place. It is cut to fit, or left alone on failure. */
void encoding_decode_string(char *text, size_t room);

/*
 * The size of a byte-order mark, or 0. Unlike encoding_detect, it leaves no copy of a secret in
 * freed memory.
 */
size_t encoding_mark_size(const void *bytes, size_t size);

bool utf8_valid(const char *text);
