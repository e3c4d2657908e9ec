/* The part of json.h that needs ICU. It is apart so that libflatd does not. */
#include "proto/base/json.h"

#include "proto/base/encoding.h"

#include <stdlib.h>
#include <string.h>

json_t *json_text(const char *text)
{
    if (!text || !*text)
        return json_null();
    if (utf8_valid(text))
        return json_string(text);
    size_t size = strlen(text), room = size * strlen("\uFFFD");
    char *mended = malloc(room);
    json_t *string = mended && encoding_convert((struct encoded){NULL, text, size}, mended, room,
                                                &size, &(struct error){0})
                         ? json_stringn(mended, size)
                         : NULL;
    free(mended);
    return string;
}

json_t *json_parse_object(const void *text, size_t size, const char *what, struct error *err)
{
    return json_parse_within(text, size, JSON_MAX_BYTES, what, err);
}

json_t *json_parse_within(const void *text, size_t size, size_t limit, const char *what,
                          struct error *err)
{
    size_t mark = encoding_mark_size(text, size);
    return json_parse_utf8(mark ? (const char *)text + mark : text, size - mark, limit, what, err);
}
