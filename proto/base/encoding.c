#include "proto/base/encoding.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unicode/ucnv.h>
#include <unicode/ucnv_cb.h>
#include <unicode/ucsdet.h>
#include <unicode/ustring.h>

/* The confidence that ICU gives a charset for which it has seen no evidence. */
enum { NO_EVIDENCE = 10 };

/* What is not valid in it is read as Windows-1252: one program may add a title to another's file.
 */
static const char LOOSE_UTF8[] = "UTF-8";

static int32_t capped(size_t size)
{
    return size < INT32_MAX ? (int32_t)size : INT32_MAX;
}

/* Nearly all of a table is ASCII, over which ICU would add a fifth to the time of reading it. */
static bool is_utf8(const char *text, size_t size)
{
    for (uint64_t word; size >= sizeof word; text += sizeof word, size -= sizeof word) {
        memcpy(&word, text, sizeof word);
        if (word & 0x8080808080808080)
            break;
    }
    UErrorCode status = U_ZERO_ERROR;
    u_strFromUTF8(NULL, 0, NULL, text, capped(size), &status);
    return status != U_INVALID_CHAR_FOUND;
}

/*
 * ICU's detector is believed only of UTF-16, which it tells by the first bytes. It tells the rest
 * by the letters of a language, so it takes a table of numbers with one "µ" for Japanese or Latin-1
 * at random, and is ten times as long about it as the reading.
 */
bool encoding_detect(const void *bytes, size_t size, struct encoded *text, struct error *err)
{
    enum { SAMPLE = 32 };
    size_t mark = encoding_mark_size(bytes, size);
    *text = (struct encoded){NULL, size ? (const char *)bytes + mark : "", size - mark};
    /* It takes a space for evidence, but not the tabs of empty cells, nor a carriage return. */
    char sample[SAMPLE] = "";
    int32_t sampled = 0;
    for (const char *at = bytes; sampled < SAMPLE && (size_t)sampled < size; at++)
        sample[sampled++] = (char)(*at == '\t' || *at == '\r' ? ' ' : *at);
    UErrorCode status = U_ZERO_ERROR;
    UCharsetDetector *detector = ucsdet_open(&status);
    ucsdet_setText(detector, sample, sampled, &status);
    const UCharsetMatch *match = ucsdet_detect(detector, &status);
    if (match && ucsdet_getConfidence(match, &status) > NO_EVIDENCE &&
        strstr(ucsdet_getName(match, &status), "UTF-16"))
        text->charset = ucsdet_getName(match, &status);
    else if (!is_utf8(text->data, text->size))
        text->charset = LOOSE_UTF8;
    ucsdet_close(detector);
    return status != U_MEMORY_ALLOCATION_ERROR || error_no_memory(err);
}

static void read_stray_bytes(const void *windows, UConverterToUnicodeArgs *to, const char *bytes,
                             int32_t size, UConverterCallbackReason reason, UErrorCode *status)
{
    UChar letters[U8_MAX_LENGTH + 1];
    if (reason > UCNV_IRREGULAR)
        return;
    *status = U_ZERO_ERROR;
    size = ucnv_toUChars((UConverter *)windows, letters, U8_MAX_LENGTH + 1, bytes, size, status);
    ucnv_cbToUWriteUChars(to, letters, size, 0, status);
}

bool encoding_convert(struct encoded text, char *out, size_t room, size_t *size, struct error *err)
{
    enum { MOST_GROWTH = 3 };
    UErrorCode status = U_ZERO_ERROR;
    if (text.size > INT32_MAX / MOST_GROWTH)
        return error_set(err, ERR_TOO_LARGE, "text of %zu bytes must be ASCII or UTF-8", text.size);
    UConverter *from = ucnv_open(text.charset ? text.charset : "UTF-8", &status),
               *windows = text.charset == LOOSE_UTF8 ? ucnv_open("windows-1252", &status) : NULL;
    if (windows)
        ucnv_setToUCallBack(from, read_stray_bytes, windows, NULL, NULL, &status);
    *size = (size_t)ucnv_toAlgorithmic(UCNV_UTF8, from, out, capped(room), text.data,
                                       capped(text.size), &status);
    ucnv_close(from);
    ucnv_close(windows);
    return U_SUCCESS(status) || status == U_BUFFER_OVERFLOW_ERROR ||
           error_set(err, ERR_SYSTEM_FAILURE, "cannot decode the text: %s", u_errorName(status));
}

char *encoding_decode(const void *bytes, size_t *size, struct error *err)
{
    struct encoded text;
    if (!encoding_detect(bytes, *size, &text, err) || !encoding_convert(text, NULL, 0, size, err))
        return NULL;
    char *decoded = alloc_zeroed(*size + 1, err);
    if (decoded && encoding_convert(text, decoded, *size, size, err))
        return decoded;
    free(decoded);
    return NULL;
}

void encoding_decode_string(char *text, size_t room)
{
    char *decoded = encoding_decode(text, &(size_t){strnlen(text, room)}, &(struct error){0});
    if (decoded)
        snprintf(text, room, "%s", decoded);
    free(decoded);
}

size_t encoding_mark_size(const void *bytes, size_t size)
{
    int32_t mark = 0;
    ucnv_detectUnicodeSignature(bytes, capped(size), &mark, &(UErrorCode){U_ZERO_ERROR});
    return (size_t)mark;
}

bool utf8_valid(const char *text)
{
    return is_utf8(text, strlen(text));
}
