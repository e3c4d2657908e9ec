#include "proto/base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

void text_append(struct text *text, const char *data, size_t size)
{
    if (!text->failed && text->size + size >= text->capacity) {
        text->capacity = 2 * (text->size + size) + 1;
        char *grown = realloc(text->data, text->capacity);
        text->failed = !grown;
        text->data = grown ? grown : text->data;
    }
    if (!text->failed) {
        *(char *)mempcpy(text->data + text->size, data, size) = '\0';
        text->size += size;
    }
}

static ssize_t append(void *text, const char *data, size_t size)
{
    text_append(text, data, size);
    return (ssize_t)size;
}

bool text_open(struct text *text)
{
    *text = (struct text){0};
    text->out = fopencookie(text, "w", (cookie_io_functions_t){.write = append});
    return text->out != NULL;
}

char *text_finish(struct text *text)
{
    text->failed |= fclose(text->out) != 0;
    text_append(text, "", 0);
    if (!text->failed)
        return text->data;
    free(text->data);
    text->size = 0;
    return NULL;
}

size_t text_name_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || (text[length] && strchr("._-", text[length])))
        length++;
    return length;
}

bool text_check_name(const char *name, int longest, struct error *err)
{
    size_t length = text_name_length(name);
    return (isalnum((unsigned char)*name) && !name[length] && length <= (size_t)longest) ||
           error_set(err, ERR_BAD_REQUEST,
                     "\"%.70s\" cannot be a name; use a letter or digit, then up to %d of those or "
                     "'.', '_' and '-'",
                     name, longest - 1);
}
