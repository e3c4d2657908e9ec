#include "proto/formats/lone_frame.h"

#include "proto/formats/npy.h"

/* An unsigned number of a TIFF file, or 0 beyond its end. */
static double tiff_number(struct bytes file, double at, enum sample_type type)
{
    return at + (double)sample_types[type].size <= (double)file.size
               ? sample_at(file.data + (size_t)at, type, file.data[0] == 'M')
               : 0;
}

/* Each directory is a count of entries, the entries, and the place of the next. */
static bool tiff_holds_stack(struct bytes file)
{
    bool big = tiff_number(file, 2, SAMPLE_U16) == 43;
    enum sample_type place = big ? SAMPLE_U64 : SAMPLE_U32;
    double at = tiff_number(file, big ? 8 : 4, place);
    for (int page = 1; page < LEAST_FRAMES && at > 0; page++) {
        double entries = tiff_number(file, at, big ? SAMPLE_U64 : SAMPLE_U16);
        at = tiff_number(file, at + (big ? 8 + 20 * entries : 2 + 12 * entries), place);
    }
    return at > 0;
}

static bool fits_holds_stack(struct bytes file)
{
    enum { CARD = 80 };
    for (size_t at = 0; at + CARD <= file.size; at += CARD) {
        struct slice card = bytes_text((struct bytes){file.data + at, CARD}), planes;
        if ((take_prefix(&card, "NAXIS3  =") || take_prefix(&card, "ZNAXIS3 =")) &&
            take_field(&card, &planes) && !slice_among(planes, "1"))
            return true;
    }
    return false;
}

bool is_lone_frame(struct bytes file)
{
    struct npy_array array;
    if (npy_describe(file, &array)) {
        int long_axes = 0;
        for (int i = 0; i < array.axes; i++)
            long_axes += array.shape[i] > 1;
        return long_axes < 3;
    }
    return format_matches(&format_png, file) || format_matches(&format_jpeg, file) ||
           format_matches(&format_bmp, file) ||
           (format_matches(&format_tiff, file) && !tiff_holds_stack(file)) ||
           (format_matches(&format_fits, file) && !fits_holds_stack(file));
}
