#include "proto/formats/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

enum { GZIP_WRAPPER = 16, SIZE_FIELD = 4, LEAST_SIZE = 18, BEST_RATIO = 1032, PIECE = 1 << 16 };

bool is_gzip(struct bytes bytes)
{
    return bytes.size >= 3 && memcmp(bytes.data, "\x1F\x8B\x08", 3) == 0;
}

static bool refuse_size(size_t room, struct error *err)
{
    return error_set(err, ERR_TOO_LARGE,
                     "the gzip data is cut short, or inflates to more than the %zu MiB that the "
                     "frame pool has room for",
                     room / MIB);
}

/* With no `out`, it only counts. *size is the most that there may be, and becomes what there is. */
static bool run(struct bytes in, uint8_t *out, size_t *size, struct error *err)
{
    uint8_t scratch[PIECE];
    z_stream stream = {.next_in = in.data};
    size_t done = 0, left = in.size;
    int status = inflateInit2(&stream, MAX_WBITS + GZIP_WRAPPER);
    while (status == Z_OK && done <= *size) {
        size_t space = out && done < *size ? *size - done : PIECE;
        stream.next_out = out && done < *size ? out + done : scratch;
        uInt offered = stream.avail_in = (uInt)(left < 1024 * MIB ? left : 1024 * MIB),
             asked = stream.avail_out = (uInt)(space < 1024 * MIB ? space : 1024 * MIB);
        status = inflate(&stream, Z_NO_FLUSH);
        left -= offered - stream.avail_in;
        done += asked - stream.avail_out;
        if (status == Z_STREAM_END && left > 0) /* another member follows */
            status = inflateReset(&stream);
    }
    bool ok = status == Z_MEM_ERROR ? error_no_memory(err)
              : done > *size        ? refuse_size(*size, err)
                                    : status == Z_STREAM_END ||
                                   error_set(err, ERR_DAMAGED_FRAME, "the gzip data is %s",
                                             status == Z_BUF_ERROR ? "truncated" : "damaged");
    inflateEnd(&stream);
    *size = done;
    return ok;
}

/* The size at the end is only the last member's, and may lie, so the content is counted first. */
bool gzip_inflate(struct reader *reader, struct bytes *bytes, struct error *err)
{
    uint32_t declared = 0;
    if (bytes->size >= LEAST_SIZE)
        memcpy(&declared, bytes->data + bytes->size - SIZE_FIELD, SIZE_FIELD);
    if (declared > reader->room && declared / BEST_RATIO <= bytes->size)
        return refuse_size(reader->room, err);
    size_t size = reader->room;
    uint8_t *out = run(*bytes, NULL, &size, err) ? reader->take(reader, size, err) : NULL;
    if (!out || !run(*bytes, out, &size, err))
        return false;
    *bytes = (struct bytes){out, size};
    return true;
}
