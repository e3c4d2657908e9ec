#include "client/flatctl/list_text.h"

#include "client/flatctl/files.h"
#include "proto/base/encoding.h"

#include <stdlib.h>
#include <string.h>

char *list_load(const char *path, enum outcome *outcome)
{
    size_t size;
    struct error err;
    uint8_t *file = file_load(path, &size);
    char *text = file ? encoding_decode(file, &size, &err) : NULL;
    *outcome = !file                  ? OUTCOME_REFUSED
               : !text                ? complain(OUTCOME_USAGE, "%s", err.message)
               : strlen(text) != size ? complain(OUTCOME_USAGE, "%s: it is not plain text", path)
                                      : OUTCOME_DONE;
    free(file);
    if (*outcome != OUTCOME_DONE)
        free(text);
    return *outcome == OUTCOME_DONE ? text : NULL;
}

void list_locate(const char *list_path, const char *file, char path[PATH_MAX])
{
    const char *slash = strrchr(list_path, '/');
    snprintf(path, PATH_MAX, "%.*s%s", slash && *file != '/' ? (int)(slash - list_path) + 1 : 0,
             list_path, file);
}
