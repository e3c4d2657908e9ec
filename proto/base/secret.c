#include "proto/base/secret.h"

#include "proto/base/encoding.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_BYTES = 256 * 1024 };

char *secret_read(const char *path, struct error *err)
{
    FILE *file = fopen(path, "re");
    char *text = file ? calloc(MOST_BYTES + 2, 1) : NULL;
    size_t size = text ? fread(text, 1, MOST_BYTES + 1, file) : 0;
    bool ok = false;
    if (!text || ferror(file))
        error_set(err, ERR_BAD_OPTION, "cannot read %s: %s", path, strerror(errno));
    else if (size > MOST_BYTES)
        error_set(err, ERR_BAD_OPTION, "%s is larger than %d bytes", path, MOST_BYTES);
    else if (strlen(text) != size)
        error_set(err, ERR_BAD_OPTION, "%s is not UTF-8 text; if it is UTF-16, save it as UTF-8",
                  path);
    else
        ok = true;
    if (file)
        fclose(file);
    if (ok) {
        size_t mark = encoding_mark_size(text, size);
        return memmove(text, text + mark, size + 1 - mark);
    }
    secret_free(text);
    return NULL;
}

void secret_free(char *text)
{
    if (text)
        explicit_bzero(text, MOST_BYTES);
    free(text);
}

char *secret_next_line(char **rest, int *line)
{
    while (*rest) {
        char *text = strsep(rest, "\n");
        ++*line;
        text += strspn(text, " \t");
        for (char *end = text + strlen(text); end > text && isspace((unsigned char)end[-1]);)
            *--end = '\0';
        /* '#' is also a letter of Z85. */
        if (*text && (*text != '#' || secret_is_curve_key(text)))
            return text;
    }
    return NULL;
}

bool secret_is_curve_key(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) ||
           (text[length] && strchr(".-:+=^!/*?&<>()[]{}@%$#", text[length])))
        length++;
    return length == CURVE_KEY_SIZE - 1 && !text[length];
}

bool secret_read_curve_key(const char *path, char key[CURVE_KEY_SIZE], struct error *err)
{
    char *text = secret_read(path, err), *rest = text;
    int line = 0;
    const char *first = secret_next_line(&rest, &line);
    bool ok = first && secret_is_curve_key(first);
    if (ok)
        memcpy(key, first, CURVE_KEY_SIZE);
    else if (text)
        error_set(err, ERR_BAD_OPTION,
                  "%s does not hold a CURVE key of 40 characters; flatctl keygen makes one", path);
    secret_free(text);
    return ok;
}
