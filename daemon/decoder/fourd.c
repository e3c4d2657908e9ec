/* 4D Technology's two layouts. In both, the heights are waves with the wedge in them. */
#include "daemon/decoder/hdf5.h"

bool foursight_read(const struct decoder_input *upload, hid_t file, struct header *header,
                    struct error *err)
{
    hid_t measurement;
    if (!h5_choose(upload, file, "genraw/data", &measurement, err))
        return false;
    hid_t group = h5_open(measurement, "genraw");
    char text[H5_TEXT_SIZE];
    struct slice unit = h5_text(group, "height_units", NULL, text);
    header_name_unit(header, unit.at < unit.end ? unit : slice_of("wv"));
    header->wavelength_nm = quantity_nm(h5_text(group, "wavelength", NULL, text));
    header->pixel_mm = quantity_nm(h5_text(group, "xpix", NULL, text)) / units[UNIT_MM].factor;
    header->pixel_aspect = h5_number(group, "aspect", NULL);
    header->wedge = h5_number(group, "wedge", NULL);
    header->is_wavefront = header->wedge == 1;
    header->measured_at = date_from_text(h5_text(measurement, "date", NULL, text));
    return h5_heights(upload, h5_open(group, "data"), header, err) &&
           (!format_applies_mask(upload->options) ||
            foursight_apply_mask(upload, measurement, header, err));
}

bool fourd_read(const struct decoder_input *upload, hid_t file, struct header *header,
                struct error *err)
{
    const char *const surface = "SurfaceInWaves/Data", *const wavelength = "WavelengthInNanometers";
    hid_t all = h5_open(file, "Measurement"), measurement = all;
    int only;
    if (!(h5_open(all, surface) >= 0 ? format_choose_image(upload->options->image, 1, &only, err)
                                     : h5_choose(upload, all, surface, &measurement, err)))
        return false;
    double own_nm = h5_number(measurement, wavelength, NULL);
    char text[H5_TEXT_SIZE];
    header->measured_at =
        date_from_text(h5_text(h5_open(measurement, "Metadata"), "Timestamp", NULL, text));
    header->unit = units[UNIT_WAVES];
    header->wavelength_nm = isnan(own_nm) ? h5_number(all, wavelength, NULL) : own_nm;
    return h5_heights(upload, h5_open(measurement, surface), header, err);
}
