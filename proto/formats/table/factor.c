/* A table's own factor from its values to heights, as in "Z scale: 0.5 nm/count". */
#include "proto/formats/table/table.h"
#include "proto/formats/table/words.h"
#include "proto/options/option.h"

#define FIRM_KEYS "heightconversionfactor heightconversion zconversionfactor"

/* These may also be of a colour bar, or have been applied, unless they say what they convert. */
#define LOOSE_KEYS                                                                                 \
    "conversionfactor zscale heightscale zfactor heightfactor zscalefactor heightscalefactor "     \
    "bit2nm"

/* The unit is as "m", "-> m", "nm/rad" or "nm per count". */
static double factor_nm(double number, struct slice unit, bool is_firm)
{
    is_firm |= take_prefix(&unit, "->") || take_prefix(&unit, "→");
    double nm = number * length_spelt(token_take(&unit).text);
    struct token next = token_take(&unit);
    if (is_mark(next, "/") || is_word(next, "per")) {
        is_firm =
            is_word(token_take(&unit), "rad radian count counts lsb bit digit step unit value");
        next = token_take(&unit);
    }
    return is_firm && next.kind == TOKEN_END && nm != 0 ? nm : NAN;
}

void table_read_factor(struct table *table)
{
    table->factor = (struct note){.value = NAN};
    for (struct slice rest = table->notes, line; table_take_note(table, &rest, &line);) {
        struct table_entry entry = entry_of(line);
        struct slice name = slice_of(entry.key.name);
        double number;
        bool is_firm = slice_among(name, FIRM_KEYS);
        if ((is_firm || slice_among(name, LOOSE_KEYS)) && entry_take_number(&entry, &number) &&
            (number != 1 || slice_size(entry.key.unit) > 0) && !has_word(line, PIXEL_WORDS))
            note_add(&table->factor, line, factor_nm(number, entry.key.unit, is_firm));
    }
}

/*
 * A result records no unit when the factor was applied. Nor did one that was measured before
 * factors were read, but that records no quantity either.
 */
static bool was_applied(const struct input_options *options)
{
    return options->unit == OPTION_UNSET && options->quantity != OPTION_UNSET;
}

bool table_apply_factor(const struct table *table, struct unit_info named,
                        const struct input_options *options, struct header *header,
                        struct error *err)
{
    struct note factor = table->factor;
    if (options->recorded && !was_applied(options))
        return true;
    /* Heights that are said to be lengths may have been converted already. */
    if (!options->recorded && named.name && !named.times_wavelength) {
        if (fabs(factor.value / named.factor - 1) < 1e-9)
            return true;
        factor.value = NAN;
    }
    if (!isnan(factor.value))
        header->unit = (struct unit_info){"units of its own factor", .factor = factor.value};
    return options->recorded ||
           table_check_clear(table, factor, options->unit == OPTION_UNSET,
                             "unit if the heights are in it as they stand", err);
}
