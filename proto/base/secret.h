/* Small files of keys and tokens. No message ever quotes what they hold. */
#pragma once

#include "optics/base/error.h"

enum { CURVE_KEY_SIZE = 41 }; /* 40 characters of Z85, and a NUL */

/* The whole file as text, less any byte-order mark. Release with secret_free. NULL on failure. */
char *secret_read(const char *path, struct error *err);
void secret_free(char *text);

/* The next line that is neither blank nor a "# " comment, trimmed; or NULL. Counts *line up. */
char *secret_next_line(char **rest, int *line);

bool secret_is_curve_key(const char *text);

/* A file whose first line is a CURVE key. */
bool secret_read_curve_key(const char *path, char key[CURVE_KEY_SIZE], struct error *err);
