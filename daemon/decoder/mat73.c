/*
 * Version 7.3 is HDF5: a struct is a group, a cell is a data set of references, and an array has
 * its axes reversed. matio 1.5.23 reads it too, but without a word it drops all but the first field
 * of a struct that does not list them, and it cannot tell the classes that hdf5storage writes.
 */
#include "daemon/decoder/hdf5.h"
#include "daemon/decoder/mat.h"

#include <errno.h>
#include <hdf5_hl.h>

struct walk {
    struct arrays *arrays;
    const char *name; /* of the group, or empty */
    struct error *err;
};

static bool add_object(struct arrays *arrays, hid_t object, const char *name, struct error *err);

static herr_t add_field(hid_t group, const char *field, const H5L_info_t *link, void *context)
{
    (void)link;
    const struct walk *walk = context;
    char name[ARRAY_NAME_SIZE];
    if (*field == '#') /* what cells refer to, or the insides of objects */
        return 0;
    return !array_name(name, walk->err, "%s%s%s", walk->name, *walk->name ? "." : "", field) ||
           !add_object(walk->arrays, h5_open(group, field), name, walk->err);
}

static bool add_group(struct arrays *arrays, hid_t group, const char *name, struct error *err)
{
    struct array *added, sparse = {.flaw = "sparse"};
    double rows = h5_number(group, "MATLAB_sparse", NULL);
    if (rows >= 0) {
        hssize_t columns = H5Sget_simple_extent_npoints(H5Dget_space(h5_open(group, "jc"))) - 1;
        const size_t shape[] = {(size_t)fmin(rows, FRAME_MAX_SIDE), columns};
        return arrays_add(arrays, name, sparse, 2, shape, &added, err);
    }
    herr_t stopped = H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, NULL, add_field,
                                &(struct walk){arrays, name, err});
    return stopped < 0 ? upload_refuse(arrays->upload, "its list of variables", err) : !stopped;
}

static bool add_cells(struct arrays *arrays, hid_t cells, const char *name, struct error *err)
{
    size_t count = H5Sget_simple_extent_npoints(H5Dget_space(cells));
    hobj_ref_t *references =
        upload_check_size(arrays->upload, (double)count * sizeof *references, err)
            ? upload_take(arrays->upload, count * sizeof *references, err)
            : NULL;
    if (!references)
        return false;
    if (H5Dread(cells, H5T_STD_REF_OBJ, H5S_ALL, H5S_ALL, H5P_DEFAULT, references) < 0)
        return upload_refuse(arrays->upload, name, err);
    char inner[ARRAY_NAME_SIZE];
    for (size_t i = 0; i < count; i++)
        if (!array_name(inner, err, "%s{%zu}", name, i + 1) ||
            !add_object(arrays, H5Rdereference2(cells, H5P_DEFAULT, H5R_OBJECT, &references[i]),
                        inner, err))
            return false;
    return true;
}

/* What could be a frame is checked as any HDF5 file's heights are. */
static bool read_values(const struct decoder_input *upload, hid_t dataset, int axes,
                        struct array *array, struct error *err)
{
    struct header header = {.samples = array->samples};
    if (axes == 2 && min_int(array->samples.width, array->samples.height) >= FRAME_MIN_SIDE) {
        if (!h5_heights(upload, dataset, &header, err))
            return false;
    } else {
        void *values = upload_take_samples(upload, &header, err);
        if (!values)
            return false;
        if (H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) < 0)
            return upload_refuse(upload, array->name, err);
    }
    array->samples.type = header.samples.type;
    array->data = header.data;
    return true;
}

static bool add_object(struct arrays *arrays, hid_t object, const char *name, struct error *err)
{
    if (H5Iget_type(object) == H5I_GROUP)
        return add_group(arrays, object, name, err);
    hsize_t reversed[H5S_MAX_RANK];
    size_t shape[H5S_MAX_RANK];
    int axes = H5Sget_simple_extent_dims(H5Dget_space(object), reversed, NULL);
    if (axes < 0)
        return error_set(err, ERR_DAMAGED_FRAME,
                         "%s is damaged, or refers to another file; save the file whole", name);
    H5T_class_t stored = H5Tget_class(H5Dget_type(object));
    if (stored == H5T_REFERENCE)
        return add_cells(arrays, object, name, err);
    char text[H5_TEXT_SIZE];
    struct slice class = h5_text(object, "MATLAB_class", NULL, text);
    if (!slice_among(class,
                     "double single int8 uint8 int16 uint16 int32 uint32 int64 uint64 logical") ||
        h5_number(object, "MATLAB_empty", NULL) > 0) {
        arrays_pass_over(arrays, name);
        return true;
    }
    for (int i = 0; i < axes; i++)
        shape[i] = reversed[axes - 1 - i];
    struct array *added,
        array = {.flaw = stored == H5T_COMPOUND          ? "complex"
                         : slice_among(class, "logical") ? arrays_flaw_of_logical(arrays)
                                                         : NULL,
                 .samples = {SAMPLE_F64, .by_columns = true}};
    return arrays_add(arrays, name, array, axes, shape, &added, err) &&
           (!added || read_values(arrays->upload, object, axes, added, err));
}

bool mat73_list(struct arrays *arrays, struct error *err)
{
    struct bytes bytes = arrays->upload->file;
    errno = 0;
    hid_t file = H5LTopen_file_image((void *)bytes.data, bytes.size,
                                     H5LT_FILE_IMAGE_DONT_COPY | H5LT_FILE_IMAGE_DONT_RELEASE);
    return file < 0 ? upload_refuse(arrays->upload, "its HDF5 header", err)
                    : add_group(arrays, h5_open(file, "/"), "", err);
}
