/* Zygo's .datx. A table of links says which of its data sets is a measurement's surface. */
#include "daemon/decoder/hdf5.h"

struct links {
    char **source, **link, **destination;
    size_t count;
};

/* Where the link of this name and number leads, or NULL. */
static const char *follow(const struct links *links, const char *source, const char *link,
                          int number)
{
    for (size_t i = 0; source && i < links->count; i++)
        if (links->source[i] && links->link[i] && strcmp(links->source[i], source) == 0 &&
            strcmp(links->link[i], link) == 0 && number-- == 0)
            return links->destination[i];
    return NULL;
}

static void read_attributes(hid_t group, struct header *header)
{
    header->measured_at =
        date_from_unix(h5_number(group, "Data Context.Data Attributes.Time Stamp", "time"));
    header->sign_is_doubtful =
        fabs(h5_number(group, "Data Context.Data Attributes.attr.sign", NULL)) > 0;
}

static bool find_surface(const struct decoder_input *upload, hid_t file, hid_t *surface,
                         struct header *header, struct error *err)
{
    enum { MOST_MEASUREMENTS = 1000 };
    hid_t table = h5_open(file, "MetaData");
    struct links links = {0};
    int count = 0, chosen;
    if ((links.source = h5_column(table, "Source", &links.count)) &&
        (links.link = h5_column(table, "Link", &links.count)) &&
        (links.destination = h5_column(table, "Destination", &links.count)))
        while (count < MOST_MEASUREMENTS && follow(&links, "Root", "Measurement", count))
            count++;
    if (count == 0)
        return h5_choose(upload, h5_open(file, "Data/Surface"), ".", surface, err);
    if (!format_choose_image(upload->options->image, count, &chosen, err))
        return false;
    const char *measurement = follow(&links, "Root", "Measurement", chosen),
               *attributes = follow(&links, measurement, "Attributes", 0),
               *path = follow(&links, follow(&links, measurement, "Surface", 0), "Path", 0);
    if (attributes)
        read_attributes(h5_open(file, attributes), header);
    return (path && (*surface = h5_open(file, path)) >= 0) ||
           upload_refuse(upload, "its Zygo surface", err);
}

/* The Z converter repeats the settings: 0, the wavelength, the scale factor and the obliquity. */
static double setting(hid_t surface, const char *name, int index)
{
    double value = h5_number(surface, name, NULL);
    return isnan(value) ? h5_list_item(surface, "Z Converter", "Parameters", index) : value;
}

static bool read_unit(hid_t surface, struct header *header, struct error *err)
{
    char text[H5_TEXT_SIZE];
    struct slice unit = h5_text(surface, "Unit", NULL, text);
    header_name_unit(header,
                     unit.at < unit.end ? unit : h5_text(surface, "Z Converter", "BaseUnit", text));
    double wavelength_nm = setting(surface, "Wavelength", 1) * 1e9,
           wedge = setting(surface, "Interferometric Scale Factor", 2),
           obliquity = setting(surface, "Obliquity Factor", 3);
    if (!header->unit.times_wavelength) { /* its converter has other parameters */
        wavelength_nm = h5_number(surface, "Wavelength", NULL) * 1e9;
        wedge = h5_number(surface, "Interferometric Scale Factor", NULL);
        obliquity = h5_number(surface, "Obliquity Factor", NULL);
        wavelength_nm = wavelength_nm > 0 ? wavelength_nm : NAN;
    }
    header->wavelength_nm = wavelength_nm;
    bool scales = header->unit.times_wedge;
    header->wedge = scales || (wedge >= 1e-3 && wedge <= 1e3) ? wedge : NAN;
    header->obliquity = obliquity >= 1e-3 && obliquity <= 1e3 ? obliquity : 0;
    header->unit.factor *= scales ? obliquity : 1;
    return !scales || (format_check_factor("scale factor", wedge, 1e-3, 1e3, err) &&
                       format_check_factor("obliquity factor", obliquity, 1e-3, 1e3, err));
}

bool zygo_datx_read(const struct decoder_input *upload, hid_t file, struct header *header,
                    struct error *err)
{
    hid_t surface = H5I_INVALID_HID;
    if (!find_surface(upload, file, &surface, header, err) || !read_unit(surface, header, err))
        return false;
    double marker = h5_number(surface, "No Data", NULL),
           column_m = h5_list_item(surface, "X Converter", "Parameters", 1),
           row_m = h5_list_item(surface, "Y Converter", "Parameters", 1),
           left = h5_number(surface, "Coordinates", "ColumnStart"),
           top = h5_number(surface, "Coordinates", "RowStart");
    if (marker > 0)
        header->no_data_from = fmin(marker, header->no_data_from);
    else
        header->marker = marker;
    header->pixel_mm = column_m * 1e3;
    header->pixel_aspect = column_m > 0 && row_m > 0 ? row_m / column_m : NAN;
    if ((header->located = offset_in_range(left) && offset_in_range(top))) {
        header->offset_px[0] = (int)left;
        header->offset_px[1] = (int)top;
    }
    return h5_heights(upload, surface, header, err);
}
