#include "daemon/decoder/zip_file.h"

#include <errno.h>
#include <fnmatch.h>
#include <libdeflate.h>

/* Other kinds of archive, each by a member that it has. */
static const struct {
    const char *member, *kind, *cure;
} other_archives[] = {
    {"xl/workbook.*", "an Excel workbook (.xlsx)", "save the sheet as CSV"},
    {"word/document.xml", "a Word document (.docx)", "save the table as CSV"},
    {"content.xml", "an OpenDocument file, such as .ods", "save the sheet as CSV"},
};

const char *zip_member_name(const struct zip_reader *reader, zip_int64_t index)
{
    const char *name = zip_get_name(reader->zip, index, 0);
    return name && fnmatch("*/", name, 0) != 0 && fnmatch("__MACOSX/*", name, 0) != 0 ? name : "";
}

/* A member as it lies in the archive. Reading its first byte shows where that is. */
static bool find_packed(const struct zip_reader *reader, const zip_stat_t *about,
                        struct bytes *packed)
{
    struct bytes whole = reader->upload->file;
    zip_file_t *file = zip_fopen_index(reader->zip, about->index, ZIP_FL_COMPRESSED);
    if (!file)
        return false;
    size_t at = zip_fread(file, &(uint8_t){0}, 1) == 1 ? (size_t)zip_source_tell(reader->source) - 1
                                                       : SIZE_MAX;
    zip_fclose(file);
    if (at > whole.size || about->comp_size > whole.size - at)
        return false;
    *packed = (struct bytes){whole.data + at, about->comp_size};
    return true;
}

static bool is_whole(const zip_stat_t *about, struct bytes member)
{
    return member.size == about->size &&
           libdeflate_crc32(0, member.data, member.size) == about->crc;
}

/* Faster than libzip, which streams through zlib. */
static bool inflate_at_once(const zip_stat_t *about, struct bytes packed, uint8_t *out)
{
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool filled =
        inflater && libdeflate_deflate_decompress(inflater, packed.data, packed.size, out,
                                                  about->size, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return filled && is_whole(about, (struct bytes){out, about->size});
}

/* The library checks the sum when it is asked for more than there is. */
static bool unpack_as_stream(const struct zip_reader *reader, const zip_stat_t *about, uint8_t *out)
{
    zip_file_t *file = zip_fopen_index(reader->zip, about->index, 0);
    if (!file)
        return false;
    bool whole = zip_fread(file, out, about->size) == (zip_int64_t)about->size &&
                 zip_fread(file, &(uint8_t){0}, 1) == 0;
    zip_fclose(file);
    return whole;
}

bool zip_member_load(const struct zip_reader *reader, zip_int64_t index, struct bytes *member,
                     struct error *err)
{
    const char *name = zip_member_name(reader, index);
    zip_stat_t about;
    errno = 0;
    if (zip_stat_index(reader->zip, index, 0, &about) != 0)
        return upload_refuse(reader->upload, name, err);
    if (about.encryption_method != ZIP_EM_NONE ||
        !zip_compression_method_supported(about.comp_method, false))
        return error_set(err, ERR_UNKNOWN_FORMAT,
                         "%.100s is %s; save the archive with plain deflate and no password", name,
                         about.encryption_method ? "encrypted" : "compressed in an unknown way");
    struct bytes packed;
    bool found = find_packed(reader, &about, &packed);
    if (found && about.comp_method == ZIP_CM_STORE && is_whole(&about, packed)) {
        *member = packed;
        return true;
    }
    uint8_t *data = upload_take(reader->upload, about.size, err);
    if (!data)
        return false;
    *member = (struct bytes){data, about.size};
    bool whole = found && about.comp_method == ZIP_CM_DEFLATE
                     ? inflate_at_once(&about, packed, data)
                     : unpack_as_stream(reader, &about, data);
    return whole || upload_refuse(reader->upload, name, err);
}

/* Gives how many members match the pattern, and the last of them. */
static int find(const struct zip_reader *reader, const char *pattern, zip_int64_t *index)
{
    int count = 0;
    for (zip_int64_t i = 0; i < reader->count; i++)
        if (fnmatch(pattern, zip_member_name(reader, i), FNM_CASEFOLD) == 0)
            count++, *index = i;
    return count;
}

bool zip_file_read(const struct decoder_input *upload, struct header *header, struct error *err)
{
    errno = 0;
    zip_source_t *source = zip_source_buffer_create(upload->file.data, upload->file.size, 0, NULL);
    struct zip_reader reader = {upload, .source = source,
                                .zip = zip_open_from_source(source, ZIP_RDONLY, NULL)};
    if (!reader.zip)
        return upload_refuse(upload, "its zip directory", err);
    reader.count = zip_get_num_entries(reader.zip, 0);
    zip_int64_t index = 0;
    for (size_t i = 0; i < COUNT_OF(other_archives); i++)
        if (find(&reader, other_archives[i].member, &index))
            return error_set(err, ERR_UNKNOWN_FORMAT,
                             "the file is %s, which flatd does not read; %s",
                             other_archives[i].kind, other_archives[i].cure);
    if (find(&reader, "main.xml", &index) + find(&reader, "*/main.xml", &index) == 1) {
        header->format = format_x3p.name;
        return x3p_read(&reader, index, header, err);
    }
    int arrays = find(&reader, "*.npy", &index), files = find(&reader, "?*", &index);
    if (arrays > 0 && arrays == files)
        return npz_read(&reader, header, err);
    return error_set(err, ERR_UNKNOWN_FORMAT,
                     "the file is a zip archive that is neither X3P nor .npz, with \"%.100s\" in "
                     "it; unpack it, and send one map at a time",
                     zip_member_name(&reader, index));
}
