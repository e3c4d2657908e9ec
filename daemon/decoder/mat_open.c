/*
 * matio opens files only by name, and the sandbox lets nothing be opened. So this program has its
 * own fopen, which the libraries get in place of the usual one. It answers one name from memory,
 * and passes any other on.
 */
#include "daemon/decoder/mat.h"

#include <dlfcn.h>
#include <errno.h>
#include <libdeflate.h>

#define ZLIB_CONST
#include <zlib.h>

#define UPLOAD_NAME "the upload"
#define FOR_LIBRARIES __attribute__((visibility("default")))

enum { ORDER_AT = 126, HEADER_SIZE = 128, TAG_SIZE = 8 };

static struct mat_file *opening;

static FILE *open_stream(const char *function, const char *path, const char *mode)
{
    if (opening && strcmp(path, UPLOAD_NAME) == 0)
        return opening->stream = fmemopen((void *)opening->plain.data, opening->plain.size, "r");
    FILE *(*usual)(const char *, const char *);
    *(void **)&usual = dlsym(RTLD_NEXT, function);
    return usual(path, mode);
}

/* A library may be built to call either. The labels keep stdio.h from renaming one as the other. */
FOR_LIBRARIES FILE *own_fopen(const char *path, const char *mode) __asm__("fopen");
FOR_LIBRARIES FILE *own_fopen64(const char *path, const char *mode) __asm__("fopen64");

FILE *own_fopen(const char *path, const char *mode)
{
    return open_stream("fopen", path, mode);
}

FILE *own_fopen64(const char *path, const char *mode)
{
    return open_stream("fopen64", path, mode);
}

/* After its header, a file is a run of variables, each a tag of its type and size, and its body. */
static size_t tag_word(const struct mat_file *file, const uint8_t *tag, size_t index)
{
    return (size_t)sample_at(tag + index * sizeof(uint32_t), SAMPLE_U32, file->big_endian);
}

/* The tag inside a compressed variable. Unlike libdeflate, zlib can stop so early. */
static bool inflate_tag(struct bytes body, uint8_t tag[TAG_SIZE])
{
    z_stream stream = {.next_in = body.data, .avail_in = (uInt)body.size, .avail_out = TAG_SIZE};
    stream.next_out = tag;
    if (inflateInit(&stream) == Z_OK)
        inflate(&stream, Z_FINISH);
    inflateEnd(&stream);
    return stream.total_out == TAG_SIZE;
}

/* Octave declares a little more than it writes of some short texts. */
static bool inflate_body(struct bytes body, uint8_t *out, size_t size)
{
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    size_t written;
    bool ended = inflater && libdeflate_zlib_decompress(inflater, body.data, body.size, out, size,
                                                        &written) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    if (!ended || written + TAG_SIZE < size)
        return false;
    memset(out + written, 0, size - written);
    return true;
}

/* Writes one variable plain, or with no `out` only measures it. Gives its size; 0 on failure. */
static size_t unpack_variable(const struct mat_file *file, struct bytes whole, uint8_t *out)
{
    if (tag_word(file, whole.data, 0) != MAT_T_COMPRESSED) {
        if (out)
            memcpy(out, whole.data, whole.size);
        return whole.size;
    }
    struct bytes body = {whole.data + TAG_SIZE, whole.size - TAG_SIZE};
    uint8_t tag[TAG_SIZE];
    if (!inflate_tag(body, tag))
        return 0;
    size_t size = TAG_SIZE + tag_word(file, tag, 1);
    return !out || inflate_body(body, out, size) ? size : 0;
}

/*
 * Writes every variable plain, or with no `out` only measures them. Gives the size; 0 on failure.
 */
static size_t unpack(const struct mat_file *file, struct bytes packed, uint8_t *out)
{
    size_t size = HEADER_SIZE;
    for (size_t at = HEADER_SIZE, length, plain; at < packed.size; at += length, size += plain) {
        length = TAG_SIZE + tag_word(file, packed.data + at, 1); /* the slack covers a cut tag */
        if (length > packed.size - at ||
            !(plain = unpack_variable(file, (struct bytes){packed.data + at, length},
                                      out ? out + size : NULL)))
            return 0;
    }
    return size;
}

static bool has_compressed(const struct mat_file *file, struct bytes packed)
{
    for (size_t at = HEADER_SIZE; at < packed.size;
         at += TAG_SIZE + tag_word(file, packed.data + at, 1))
        if (tag_word(file, packed.data + at, 0) == MAT_T_COMPRESSED)
            return true;
    return false;
}

/* matio could inflate them, but it stops short of their checksums, and reads on past a cut. */
static bool make_plain(const struct decoder_input *upload, struct mat_file *file, struct error *err)
{
    size_t size = unpack(file, upload->file, NULL);
    if (size == 0)
        return upload_refuse(upload, "one of its variables", err);
    if (!has_compressed(file, upload->file))
        return true;
    uint8_t *plain = upload_take(upload, size, err);
    if (!plain)
        return false;
    file->plain = (struct bytes){memcpy(plain, upload->file.data, HEADER_SIZE), size};
    return unpack(file, upload->file, plain) || upload_refuse(upload, "a compressed variable", err);
}

bool mat_open(const struct decoder_input *upload, struct mat_file *file, struct error *err)
{
    *file =
        (struct mat_file){.plain = upload->file, .big_endian = upload->file.data[ORDER_AT] == 'M'};
    errno = 0;
    if (!make_plain(upload, file, err))
        return false;
    opening = file;
    file->mat = Mat_Open(UPLOAD_NAME, MAT_ACC_RDONLY);
    opening = NULL;
    return (file->mat && file->stream) || upload_refuse(upload, "its MATLAB header", err);
}
