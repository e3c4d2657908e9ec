#include "daemon/decoder/fits_keys.h"

#include "proto/base/encoding.h"
#include "proto/options/option.h"

double fits_number(fitsfile *file, const char *key, double otherwise)
{
    double value;
    int status = 0;
    fits_read_key(file, TDOUBLE, key, &value, NULL, &status);
    return status == 0 ? value : status == KEY_NO_EXIST ? otherwise : NAN;
}

static struct slice text(fitsfile *file, const char *key, char value[FLEN_VALUE])
{
    int status = 0;
    if (fits_read_key(file, TSTRING, key, value, NULL, &status) != 0)
        return slice_of("");
    encoding_decode_string(value, FLEN_VALUE);
    return slice_of(value);
}

/* DATE is when the file was written. A time is UTC unless TIMESYS names another clock. */
struct date fits_date(fitsfile *file)
{
    char value[FLEN_VALUE];
    struct date date = date_from_iso(text(file, "DATE-OBS", value));
    struct slice clock = text(file, "TIMESYS", value);
    if (date.kind == DATE_LOCAL && (clock.at == clock.end || slice_among(clock, "UTC UT GMT")))
        date.kind = DATE_UTC;
    return date;
}

/* How far x and y move from one column to the next, and from one row to the next. */
struct steps {
    double x[2], y[2];
    bool sized[2]; /* or only their directions are known */
};

/* Fills in what a file gives of the matrix PCi_j or CDi_j. False if it gives nothing. */
static bool read_matrix(fitsfile *file, const char *name, double diagonal, struct steps *steps)
{
    bool given = false;
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 2; j++) {
            char key[FLEN_KEYWORD];
            snprintf(key, sizeof key, "%s%d_%d", name, i + 1, j + 1);
            double value = fits_number(file, key, NAN);
            given |= !isnan(value);
            (i ? steps->y : steps->x)[j] = !isnan(value) ? value : i == j ? diagonal : 0;
        }
    return given;
}

/* The standard's three ways, in its order: CDELT times PC; CD; CDELT turned by CROTA. */
static struct steps read_steps(fitsfile *file, bool only_cdelt)
{
    double column = fits_number(file, "CDELT1", NAN), row = fits_number(file, "CDELT2", NAN);
    bool sized[2] = {!isnan(column), !isnan(row)};
    column = sized[0] ? column : 1;
    row = sized[1] ? row : 1;
    struct steps m;
    if (!only_cdelt && read_matrix(file, "PC", 1, &m))
        return (struct steps){
            {column * m.x[0], column * m.x[1]}, {row * m.y[0], row * m.y[1]}, {true, true}};
    if (!only_cdelt && read_matrix(file, "CD", 0, &m))
        return (struct steps){
            {m.x[0], m.x[1]}, {m.y[0], m.y[1]}, {true, m.x[1] != 0 || m.y[1] != 0}};
    double angle =
        only_cdelt ? 0 : fits_number(file, "CROTA2", fits_number(file, "CROTA1", 0)) * M_PI / 180;
    return (struct steps){{column * cos(angle), -row * sin(angle)},
                          {column * sin(angle), row * cos(angle)},
                          {sized[0], sized[1]}};
}

static bool is_turned(const struct steps *steps)
{
    const double rounding = 1e-6;
    return !(fabs(steps->y[0]) <= rounding * fabs(steps->x[0]) &&
             fabs(steps->x[1]) <= rounding * fabs(steps->y[1]));
}

static void read_pixel(fitsfile *file, const struct steps *steps, struct header *header)
{
    char value[FLEN_VALUE];
    double column_nm = length_spelt(text(file, "CUNIT1", value)),
           row_nm = length_spelt(text(file, "CUNIT2", value)),
           column = steps->sized[0] ? hypot(steps->x[0], steps->y[0]) : NAN,
           row = steps->sized[1] ? hypot(steps->x[1], steps->y[1]) : NAN;
    header->pixel_mm = column * column_nm / units[UNIT_MM].factor;
    header->pixel_aspect = row / column * (isnan(row_nm / column_nm) ? 1 : row_nm / column_nm);
    if (isnan(header->pixel_mm)) /* POPPY's, in metres */
        header->pixel_mm = fits_number(file, "PUPLSCAL", NAN) * 1e3;
}

/* A stored result says how its frame lay, and a stored mask went by CDELT2 alone. */
static bool read_geometry(fitsfile *file, const struct input_options *options,
                          struct header *header, struct error *err)
{
    char value[FLEN_VALUE];
    struct steps steps = read_steps(file, options->recorded);
    bool turned = is_turned(&steps) && !options->recorded;
    if (options->axes == AXES_SWAPPED)
        return error_set(err, ERR_BAD_OPTION,
                         "axes=swapped is for a list of points; a FITS image is plain or mirrored");
    if (turned && options->axes == OPTION_UNSET)
        return error_set(err, ERR_AMBIGUOUS,
                         "the FITS image's PC, CD or CROTA keywords give a rotation or a skew; to "
                         "measure it as it is stored add axes=plain, and turn it with rotate_deg");
    header->bottom_up =
        (turned || !(steps.y[1] < 0)) && !slice_among(text(file, "ROWORDER", value), "TOP-DOWN");
    header->axes = options->axes == OPTION_UNSET && !options->recorded && steps.x[0] < 0
                       ? AXES_MIRRORED
                       : options->axes;
    read_pixel(file, &steps, header);
    return true;
}

bool fits_describe(fitsfile *file, const struct input_options *options, struct header *header,
                   struct error *err)
{
    /* Only the first is standard. */
    static const char *const unit_keys[] = {"BUNIT", "UNITS", "UNIT", "ZUNITS", "ZUNIT"};
    char value[FLEN_VALUE];
    for (size_t i = 0; i < COUNT_OF(unit_keys) && !header->unit.name && !*header->unknown_unit; i++)
        header_name_unit(header, text(file, unit_keys[i], value));
    header->is_wavefront = slice_among(text(file, "QUANTITY", value), "wavefront");
    /* No keyword is standard. The first is flatd's own; the second is usually metres. */
    double wavelen_m = fits_number(file, "WAVELEN", NAN);
    header->wavelength_nm =
        fits_number(file, "WAVE_NM", wavelen_m > 0 && wavelen_m < 1e-3 ? wavelen_m * 1e9 : NAN);
    return read_geometry(file, options, header, err);
}
