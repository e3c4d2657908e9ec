/* A file's name, as the name of the part in it. */
#pragma once

/* As one line of UTF-8: other bytes and % are written %XX. The caller frees it. NULL when memory
 * runs out. */
char *name_escaped(const char *raw);

/* As much of the end of an escaped name as the option `part` can hold. */
const char *name_as_part(const char *escaped);
