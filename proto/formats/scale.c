#include "proto/formats/scale.h"

#include "proto/options/option.h"

static bool is_unit(struct unit_info unit, int option)
{
    return option != OPTION_UNSET && unit.name && strcmp(unit.name, units[option].name) == 0;
}

static bool take_given_unit(const struct header *header, struct input_options *options,
                            struct unit_info *unit, struct error *err)
{
    /* A result that recorded no unit, of a table that names none, took it for 4Sight's. */
    if (options->unit == OPTION_UNSET && options->recorded)
        options->unit = UNIT_WAVES;
    if (options->unit == OPTION_UNSET && *header->unknown_unit)
        return error_set(err, ERR_AMBIGUOUS,
                         "the file gives its unit as \"%s\", which flatd does not know; add unit",
                         header->unknown_unit);
    if (options->unit == OPTION_UNSET && (options->unit = options->default_unit) == OPTION_UNSET)
        return error_set(
            err, ERR_AMBIGUOUS,
            "the frame does not name the unit of its heights; add unit=nm, um, mm, m, "
            "waves, fringes or rad to the request or its profile%s",
            header->samples.type == SAMPLE_U8 || header->samples.type == SAMPLE_U16 ||
                    header->samples.type == SAMPLE_I16
                ? ", or for a camera's fringes add interferogram=stack, mosaic or single"
                : "");
    *unit = units[options->unit];
    return true;
}

static bool resolve_unit(const struct header *header, struct input_options *options,
                         struct unit_info *unit, struct error *err)
{
    *unit = header->unit;
    bool contradicted = options->unit != OPTION_UNSET && !is_unit(*unit, options->unit);
    if (!unit->name || (contradicted && (options->recorded || options->unscaled)))
        return take_given_unit(header, options, unit, err);
    if (contradicted)
        return error_set(
            err, ERR_BAD_OPTION,
            "unit=%s contradicts the %s file, whose heights are in %s; leave it out, or "
            "give default_unit, which serves only files that name none",
            units[options->unit].name, header->format, unit->name);
    /* A table's unit is found from its words, so the result says what was found. */
    for (int i = 0; strcmp(header->format, format_table.name) == 0 && i < UNIT_COUNT; i++)
        options->unit = is_unit(*unit, i) ? i : options->unit;
    return true;
}

static bool resolve_wavelength(const struct header *header, struct input_options *options,
                               struct unit_info unit, struct warnings *warnings, struct error *err)
{
    double own_nm = header->wavelength_nm;
    if (isnan(options->wavelength_nm))
        options->wavelength_nm = own_nm;
    else if (!isnan(own_nm) && !settings_agree(options->wavelength_nm, own_nm) &&
             !header->derivation.history.derived)
        warning_add(warnings, WARN_WAVELENGTH_REPLACED,
                    "wavelength_nm=%g replaces the file's %g nm, %s", options->wavelength_nm,
                    own_nm,
                    unit.times_wavelength ? "and rescales the heights"
                                          : "but the heights were scaled with that already");
    return !unit.times_wavelength || !isnan(options->wavelength_nm) ||
           error_set(err, ERR_AMBIGUOUS,
                     "the heights are in %s, and the file's wavelength is missing or unclear; add "
                     "wavelength_nm",
                     unit.name);
}

/* For heights that the wedge does not scale: whether a given one asks for nothing else. */
static bool wedge_is_idle(const struct header *header, const struct input_options *options)
{
    bool for_other_files = options->default_unit != OPTION_UNSET &&
                           units[options->default_unit].times_wedge && header->unit.name;
    return isnan(options->wedge) || header->derivation.history.derived ||
           settings_agree(options->wedge, header->wedge) ||
           (for_other_files && isnan(header->wedge) && options->wedge == DEFAULT_WEDGE);
}

static bool resolve_wedge(struct input *input, struct unit_info unit, struct warnings *warnings,
                          struct error *err)
{
    const struct header *header = &input->header;
    struct input_options *options = &input->in_force;
    bool of_wavefront = options->quantity == QUANTITY_WAVEFRONT;
    /* Nothing else can say how often the light passed through the part. */
    bool given_for_fringe = options->counts_fringes && !isnan(options->wedge);
    bool is_whole_path = settings_agree(options->wedge, 1),
         given_for_path = of_wavefront && (options->corrected || is_whole_path);
    if (!unit.times_wedge && (given_for_path || given_for_fringe) && isnan(header->wedge)) {
        /* 0.5 is the usual wedge of a reflection, so it may have been given for one. */
        if (given_for_path && !isnan(options->wedge) && !is_whole_path)
            warning_add(warnings, WARN_WEDGE_ASSUMED,
                        "wedge=%g does not scale this wavefront, but says that it is that share of "
                        "the optical path; a reflected wavefront is all of it, and needs wedge=1",
                        options->wedge);
        input->wedge = options->wedge;
        return true;
    }
    if (!unit.times_wedge) {
        if (!wedge_is_idle(header, options))
            return error_set(
                err, ERR_BAD_OPTION,
                "wedge=%g scales only fringes and radians, and these heights are in %s; "
                "if they count fringes give unit=fringes, %sor else leave wedge out",
                options->wedge, unit.name,
                of_wavefront && isnan(header->wedge) ? "for a reflected wavefront give wedge=1, "
                                                     : "");
        options->wedge = NAN;
        input->wedge = header->wedge >= 0 || of_wavefront ? header->wedge : DEFAULT_WEDGE;
        return true;
    }
    if (isnan(options->wedge) && header->wedge_is_doubtful && of_wavefront)
        options->wedge = 1;
    if (isnan(options->wedge) && header->wedge_is_doubtful)
        warning_add(warnings, WARN_WEDGE_ASSUMED,
                    "the file holds a wavefront, which was halved as for one reflection; add "
                    "wedge=0.5 or the right one, or quantity=wavefront");
    if (isnan(options->wedge))
        options->wedge = isnan(header->wedge) ? DEFAULT_WEDGE : header->wedge;
    input->wedge = options->wedge;
    return true;
}

bool scale_resolve(struct input *input, struct warnings *warnings, struct error *err)
{
    const struct header *header = &input->header;
    struct input_options *options = &input->in_force;
    struct unit_info unit;
    if (options->quantity == OPTION_UNSET) /* a result that does not say was of a surface */
        options->quantity =
            header->is_wavefront && !options->recorded ? QUANTITY_WAVEFRONT : QUANTITY_SURFACE;
    if (header->sign_is_doubtful)
        warning_add(
            warnings, WARN_SIGN_ASSUMED,
            "the file marks its sign as inverted, and that was taken to be in its heights already; "
            "compare a bump with the instrument's, and if it is a dip here add invert=true");
    if (!resolve_unit(header, options, &unit, err) || !resolve_wedge(input, unit, warnings, err) ||
        !resolve_wavelength(header, options, unit, warnings, err))
        return false;
    options->default_unit = OPTION_UNSET;
    input->wedge *= header->obliquity > 0 ? header->obliquity : 1;
    double unit_nm = (options->invert ? -unit.factor : unit.factor) *
                     (unit.times_wavelength ? options->wavelength_nm : 1) *
                     (unit.times_wedge ? options->wedge : 1);
    input->scale_nm = unit_nm * header->gain;
    input->zero_nm = unit_nm * header->zero;
    return true;
}
