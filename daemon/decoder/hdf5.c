#include "daemon/decoder/hdf5.h"

#include "proto/base/encoding.h"
#include <errno.h>
#include <hdf5_hl.h>
#include <stdlib.h>

enum { MOST_CHILDREN = 10000, MOST_TABLE_ROWS = 100000 };

static const struct layout {
    const struct format *format;
    const char *mark;
    bool (*read)(const struct decoder_input *upload, hid_t file, struct header *header,
                 struct error *err);
} layouts[] = {{&format_4sight, "measurement0/genraw", foursight_read},
               {&format_zygo_datx, "Data/Surface", zygo_datx_read},
               {&format_4d, "Measurement", fourd_read}};

static hid_t link_access, small_transfer;
static bool points_outside;

static herr_t refuse_link(const char *file, const char *group, const char *other_file,
                          const char *object, unsigned *flags, hid_t access, void *context)
{
    (void)file, (void)group, (void)other_file, (void)object, (void)access, (void)context;
    *flags = H5F_ACC_RDONLY;
    points_outside = true;
    return -1;
}

void hdf5_prepare(void)
{
    H5dont_atexit();
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    H5PLset_loading_state(0);
    link_access = H5Pcreate(H5P_LINK_ACCESS);
    H5Pset_elink_cb(link_access, refuse_link, NULL);
    small_transfer = H5Pcreate(H5P_DATASET_XFER); /* the usual one clears 2 MiB for each read */
    H5Pset_buffer(small_transfer, 4096, NULL, NULL);
}

hid_t h5_open(hid_t parent, const char *path)
{
    hid_t object = H5Oopen(parent, path, link_access);
    if (object < 0 || H5Iget_type(object) != H5I_DATASET)
        return object;
    hid_t creation = H5Dget_create_plist(object);
    if (H5Pget_external_count(creation) <= 0 && H5Pget_layout(creation) != H5D_VIRTUAL)
        return object;
    points_outside = true;
    return H5I_INVALID_HID;
}

struct choice {
    const char *inner;
    char *names[MOST_CHILDREN];
    int count;
};

static herr_t consider(hid_t group, const char *name, const H5L_info_t *link, void *context)
{
    (void)link;
    struct choice *choice = context;
    hid_t child = h5_open(group, name), inner = child < 0 ? child : h5_open(child, choice->inner);
    if (inner >= 0 && H5Iget_type(inner) == H5I_DATASET &&
        (choice->names[choice->count] = strdup(name)))
        choice->count++;
    H5Oclose(inner);
    H5Oclose(child);
    return choice->count == MOST_CHILDREN;
}

/* So that measurement10 comes after measurement9. */
static int by_version(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

bool h5_choose(const struct decoder_input *upload, hid_t group, const char *inner, hid_t *child,
               struct error *err)
{
    static struct choice choice;
    int chosen;
    choice.inner = inner;
    if (H5Literate(group, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, consider, &choice) < 0 ||
        choice.count == 0)
        return upload_refuse(upload, "its surface", err);
    qsort(choice.names, choice.count, sizeof *choice.names, by_version);
    if (!format_choose_image(upload->options->image, choice.count, &chosen, err))
        return false;
    *child = h5_open(group, choice.names[chosen]);
    return true;
}

/* The type that reads `type` from a compound's member. The library matches members by name. */
static hid_t within(hid_t stored, const char *member, hid_t type)
{
    if (!member)
        return type;
    hid_t compound = H5Tcreate(H5T_COMPOUND, H5Tget_size(type));
    return H5Tget_member_index(stored, member) >= 0 && H5Tinsert(compound, member, 0, type) >= 0
               ? compound
               : H5I_INVALID_HID;
}

/* The library converts between strings of one kind only, fixed or variable, and of one encoding. */
static hid_t text_type(hid_t stored, const char *member, size_t room)
{
    int index = member ? H5Tget_member_index(stored, member) : 0;
    hid_t own = !member     ? stored
                : index < 0 ? H5I_INVALID_HID
                            : H5Tget_member_type(stored, index),
          type = H5Tcopy(H5T_C_S1);
    H5Tset_cset(type, H5Tget_cset(own));
    H5Tset_size(type, H5Tis_variable_str(own) > 0 ? H5T_VARIABLE : room);
    return H5Tget_class(own) == H5T_STRING ? type : H5I_INVALID_HID;
}

/* A scalar and an array of one are alike. */
static hid_t open_attribute(hid_t object, const char *name)
{
    hid_t attribute = H5Aopen(object, name, H5P_DEFAULT);
    return H5Sget_simple_extent_npoints(H5Aget_space(attribute)) == 1 ? attribute : H5I_INVALID_HID;
}

static bool read_attribute(hid_t attribute, const char *member, hid_t type, void *value)
{
    return H5Aread(attribute, within(H5Aget_type(attribute), member, type), value) >= 0;
}

double h5_number(hid_t object, const char *name, const char *member)
{
    double value = NAN;
    return read_attribute(open_attribute(object, name), member, H5T_NATIVE_DOUBLE, &value) ? value
                                                                                           : NAN;
}

double h5_list_item(hid_t object, const char *name, const char *member, size_t index)
{
    hvl_t list = {0};
    return read_attribute(open_attribute(object, name), member, H5Tvlen_create(H5T_NATIVE_DOUBLE),
                          &list) &&
                   index < list.len
               ? ((double *)list.p)[index]
               : NAN;
}

static struct slice read_text(hid_t attribute, const char *member, char *text, size_t room)
{
    hid_t type = text_type(H5Aget_type(attribute), member, room);
    char *variable = NULL;
    bool is_variable = H5Tis_variable_str(type) > 0;
    if (!read_attribute(attribute, member, type, is_variable ? (void *)&variable : text) ||
        is_variable)
        snprintf(text, room, "%s", variable ? variable : "");
    encoding_decode_string(text, room);
    return slice_trim(bytes_text((struct bytes){(uint8_t *)text, strnlen(text, room)}), BLANKS);
}

struct slice h5_text(hid_t object, const char *name, const char *member, char text[H5_TEXT_SIZE])
{
    return read_text(open_attribute(object, name), member, text, H5_TEXT_SIZE);
}

struct slice h5_long_text(hid_t object, const char *name)
{
    static char text[H5_LONG_TEXT_SIZE];
    struct slice found = read_text(open_attribute(object, name), NULL, text, sizeof text);
    return strnlen(text, sizeof text) < sizeof text - 1 ? found : slice_of("");
}

char **h5_column(hid_t table, const char *member, size_t *count)
{
    hid_t stored = H5Dget_type(table), type = text_type(stored, member, H5_TEXT_SIZE);
    hssize_t rows = H5Sget_simple_extent_npoints(H5Dget_space(table));
    if (rows <= 0 || rows > MOST_TABLE_ROWS || H5Tis_variable_str(type) <= 0)
        return NULL;
    char **column = (char **)calloc(*count = rows, sizeof *column);
    if (column && H5Dread(table, within(stored, member, type), H5S_ALL, H5S_ALL, small_transfer,
                          (void *)column) >= 0)
        return column;
    free((void *)column);
    return NULL;
}

/* What was never written would read as zeros. */
static bool check_written(hid_t dataset, hid_t space, const hsize_t shape[2], struct error *err)
{
    hid_t creation = H5Dget_create_plist(dataset);
    hsize_t chunk[2] = {0}, stored = 0;
    bool written = H5Dget_storage_size(dataset) > 0;
    if (H5Pget_layout(creation) == H5D_CHUNKED)
        written = H5Pget_chunk(creation, 2, chunk) == 2 && chunk[0] > 0 && chunk[1] > 0 &&
                  H5Dget_num_chunks(dataset, space, &stored) >= 0 &&
                  stored >= ((shape[0] - 1) / chunk[0] + 1) * ((shape[1] - 1) / chunk[1] + 1);
    if (!written)
        return error_set(err, ERR_DAMAGED_FRAME, "the file's heights were not all written");
    for (int i = 0; i < H5Pget_nfilters(creation); i++) {
        H5Z_filter_t filter = H5Pget_filter2(creation, i, NULL, NULL, NULL, 0, NULL, NULL);
        if (H5Zfilter_avail(filter) <= 0)
            return error_set(
                err, ERR_UNKNOWN_FORMAT,
                "the heights need HDF5 filter %d, and flatd loads no plugins; save them "
                "plain or with gzip",
                filter);
    }
    return true;
}

bool h5_heights(const struct decoder_input *upload, hid_t dataset, struct header *header,
                struct error *err)
{
    hid_t space = H5Dget_space(dataset), stored = H5Dget_type(dataset);
    hsize_t shape[2];
    H5T_class_t kind = H5Tget_class(stored);
    if (space < 0 || (kind != H5T_FLOAT && kind != H5T_INTEGER))
        return upload_refuse(upload, "its surface", err);
    if (H5Sget_simple_extent_ndims(space) != 2 ||
        H5Sget_simple_extent_dims(space, shape, NULL) != 2)
        return error_set(err, ERR_BAD_SHAPE, "the file's surface does not have 2 dimensions");
    bool narrow = kind == H5T_FLOAT && H5Tget_size(stored) == sizeof(float);
    hid_t type = narrow ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE;
    if (!header_shape(header, narrow ? SAMPLE_F32 : SAMPLE_F64, (double)shape[1], (double)shape[0],
                      err) ||
        !check_written(dataset, space, shape, err))
        return false;

    haddr_t offset = H5Dget_offset(dataset);
    if (offset < upload->file.size && H5Tequal(stored, type) > 0 &&
        H5Dget_storage_size(dataset) == samples_size(&header->samples)) {
        header->data = upload->file.data + offset;
        return true;
    }
    void *samples = upload_take_samples(upload, header, err);
    errno = 0;
    return samples && (H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, samples) >= 0 ||
                       upload_refuse(upload, "its surface", err));
}

static bool read_layout(const struct decoder_input *upload, hid_t file, struct header *header,
                        struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (h5_open(file, layouts[i].mark) >= 0 && (header->format = layouts[i].format->name))
            return layouts[i].read(upload, file, header, err);
    return error_set(
        err, ERR_UNKNOWN_FORMAT,
        "the HDF5 file is not a Zygo .datx or a 4D .h5 or .4D with a surface in it; send "
        "other arrays as .npy");
}

bool hdf5_read(const struct decoder_input *upload, struct header *header, struct error *err)
{
    errno = 0;
    hid_t file = H5LTopen_file_image((void *)upload->file.data, upload->file.size,
                                     H5LT_FILE_IMAGE_DONT_COPY | H5LT_FILE_IMAGE_DONT_RELEASE);
    if (file < 0)
        return upload_refuse(upload, "its HDF5 header", err);
    bool ok = read_layout(upload, file, header, err);
    return points_outside
               ? error_set(err, ERR_DAMAGED_FRAME,
                           "the HDF5 file refers to another file, and flatd follows no such "
                           "reference; save it whole")
               : ok;
}
