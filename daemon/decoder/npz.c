/* NumPy's .npz: a zip with a .npy file for each array. */
#include "daemon/decoder/arrays.h"
#include "daemon/decoder/zip_file.h"
#include "proto/formats/npy.h"

#include <stdio.h>

static const char *flaw_of(const struct arrays *arrays, const struct npy_array *npy)
{
    return npy->kind == 'b'   ? arrays_flaw_of_logical(arrays)
           : npy->kind == 'c' ? "complex"
           : npy->is_real     ? NULL
                              : "not of floats or integers of up to 64 bits";
}

static bool add_member(struct arrays *arrays, const char *name, struct bytes member,
                       struct error *err)
{
    struct npy_array npy;
    char stem[ARRAY_NAME_SIZE];
    snprintf(stem, sizeof stem, "%.*s", (int)(strlen(name) - strlen(".npy")), name);
    if (!npy_describe(member, &npy))
        return error_set(err, ERR_UNKNOWN_FORMAT,
                         "%.100s is damaged, or is not a plain array; save the heights without it",
                         name);
    struct array *added, array = {.flaw = flaw_of(arrays, &npy), .samples = npy.samples};
    if (!arrays_add(arrays, stem, array, npy.axes, npy.shape, &added, err))
        return false;
    if (!added)
        return true;
    added->data = npy.values.data;
    return npy.values.size == samples_size(&added->samples) ||
           upload_refuse(arrays->upload, name, err);
}

bool npz_read(const struct zip_reader *reader, struct header *header, struct error *err)
{
    static struct arrays arrays;
    arrays.upload = reader->upload;
    /* So that nothing is inflated in vain. */
    double size = 0;
    zip_stat_t about;
    for (zip_int64_t i = 0; i < reader->count; i++)
        size += zip_stat_index(reader->zip, i, 0, &about) == 0 ? (double)about.size : 0;
    if (!upload_check_size(reader->upload, size, err))
        return false;
    for (zip_int64_t i = 0; i < reader->count; i++) {
        const char *name = zip_member_name(reader, i);
        struct bytes member;
        if (*name &&
            !(zip_member_load(reader, i, &member, err) && add_member(&arrays, name, member, err)))
            return false;
    }
    return arrays_choose(&arrays, header, err);
}
