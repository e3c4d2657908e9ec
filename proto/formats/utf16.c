#include "proto/formats/utf16.h"

enum { MARK = 0xFEFF, MICRO = 0xB5, MU = 0x3BC, MINUS = 0x2212, HARD_SPACE = 0xA0, SAMPLE = 64 };

static unsigned character(struct bytes bytes, size_t index, bool big_endian)
{
    return bytes.data[2 * index + big_endian] | bytes.data[2 * index + !big_endian] << 8;
}

static bool reads_as(struct bytes bytes, bool big_endian)
{
    if (bytes.size < (size_t)2 * SAMPLE)
        return false;
    bool marked = character(bytes, 0, big_endian) == MARK;
    for (size_t i = 1; !marked && i < SAMPLE; i++) {
        unsigned c = character(bytes, i, big_endian);
        if (c > '~' || (c < ' ' && !is_blank((char)c)))
            return false;
    }
    return true;
}

bool is_utf16(struct bytes bytes)
{
    return reads_as(bytes, false) || reads_as(bytes, true);
}

bool utf16_narrow(struct reader *reader, struct bytes *bytes, struct error *err)
{
    bool big_endian = !reads_as(*bytes, false);
    uint8_t *out = reader->take(reader, bytes->size / 2, err), *to = out;
    if (!out)
        return false;
    for (size_t i = character(*bytes, 0, big_endian) == MARK; i < bytes->size / 2; i++) {
        unsigned c = character(*bytes, i, big_endian);
        *to++ = c <= '~'                ? c
                : c == MICRO || c == MU ? 'u'
                : c == MINUS            ? '-'
                : c == HARD_SPACE       ? ' '
                                        : '?';
    }
    *bytes = (struct bytes){out, (size_t)(to - out)};
    return true;
}
