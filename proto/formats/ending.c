#include "proto/formats/ending.h"

#include "proto/formats/table/cells.h"

#include <limits.h>

/* The next height lies within so many of the largest step among the nearest. */
enum { NEAREST = 6, STEPS = 3 };

/* Whatever followed so many significant digits would change no result. */
enum { ENOUGH_DIGITS = 6 };

/* Digits before the decimal mark. */
enum { MOST_LOST = 20 };

enum evidence { NO_SIGN, WHOLE, DOUBTFUL, CUT };

/* How a number is written. */
struct style {
    size_t tail, exponent; /* the characters from the decimal mark on, and from the E on */
    size_t digits;         /* that are significant */
};

static struct style style_of(struct slice number, char decimal)
{
    struct style style = {0};
    for (const char *at = number.at; at < number.end; at++) {
        style.exponent += style.exponent || is_letter(*at);
        style.tail += style.tail || style.exponent || *at == decimal;
        style.digits += !style.exponent && is_digit(*at) && (style.digits || *at != '0');
    }
    return style;
}

static bool same(struct slice a, struct slice b)
{
    return slice_size(a) == slice_size(b) && memcmp(a.at, b.at, slice_size(a)) == 0;
}

static double value_of(const struct ending *ending, struct slice number)
{
    double value;
    return cell_value(number, ending->decimal, &value) ? value : NAN;
}

/*
 * Judges the last number by the digits of the others. One that repeats may be padding, with a style
 * apart.
 */
static enum evidence by_style(const struct ending *ending, struct style own)
{
    size_t least_tail = SIZE_MAX, most_tail = 0, least_digits = SIZE_MAX;
    int count = 0;
    for (int i = 0; i < ending->count; i++) {
        const struct slice *number = &ending->before[i];
        if (same(*number, ending->last))
            return NO_SIGN;
        if ((i > 0 && same(*number, number[-1])) ||
            (i + 1 < ending->count && same(*number, number[1])))
            continue;
        struct style style = style_of(*number, ending->decimal);
        least_tail = style.tail < least_tail ? style.tail : least_tail;
        most_tail = style.tail > most_tail ? style.tail : most_tail;
        least_digits = style.digits < least_digits ? style.digits : least_digits;
        count++;
    }
    if (count < 4 * NEAREST || most_tail == 0)
        return NO_SIGN;
    if (least_tail == most_tail)
        return own.tail < least_tail ? CUT : WHOLE;
    return own.tail < least_tail && own.digits < least_digits && own.digits < ENOUGH_DIGITS
               ? DOUBTFUL
               : NO_SIGN;
}

/* Judges it by the nearest values: whether it fits them, and whether it would with more digits. */
static enum evidence by_value(const struct ending *ending, struct style own)
{
    double last = value_of(ending, ending->last), near = value_of(ending, ending->before[0]),
           reach = 0;
    size_t exponent = 0;
    for (int i = 1; i < ending->count && i <= NEAREST; i++) {
        struct slice number = ending->before[i - 1];
        reach = fmax(reach,
                     STEPS * fabs(value_of(ending, number) - value_of(ending, ending->before[i])));
        size_t its = style_of(number, ending->decimal).exponent;
        exponent = its > exponent ? its : exponent;
    }
    bool fits = fabs(last - near) <= reach;
    if (!fits && own.exponent < exponent && own.digits > 0 && fabs(log10(fabs(last / near))) > 1)
        return CUT;
    if (own.tail > 0 || last == 0 || last == near)
        return WHOLE;
    double along = last < 0 ? -near : near;
    for (int lost = 1; lost < MOST_LOST; lost++)
        if (fabs(last) * pow(10, lost) <= along + reach &&
            (fabs(last) + 1) * pow(10, lost) > along - reach)
            return fits ? DOUBTFUL : CUT;
    return WHOLE;
}

bool ending_add_line(struct ending *ending, struct slice line, int from, int to)
{
    struct slice latest[MOST_NEIGHBOURS], cell;
    size_t found = 0;
    for (int i = 0; i <= to && take_cell(&line, ending->separator, &cell); i++)
        if (i >= from && cell.end != ending->last.end && !isnan(value_of(ending, cell)))
            latest[found++ % MOST_NEIGHBOURS] = cell;
    while (found > 0 && ending->count < MOST_NEIGHBOURS)
        ending->before[ending->count++] = latest[--found % MOST_NEIGHBOURS];
    return ending->count < MOST_NEIGHBOURS;
}

bool ending_refuse(struct slice last, struct error *err)
{
    return error_set(err, ERR_DAMAGED_FRAME,
                     "the file is truncated: it ends in \"%.*s\", which is cut short; copy it "
                     "again, or if it is whole, end it with a line break",
                     QUOTE(last));
}

bool ending_check(const struct ending *ending, const struct reader *reader, struct error *err)
{
    if (reader->options->recorded || ending->count == 0 || isnan(value_of(ending, ending->last)))
        return true;
    struct style own = style_of(ending->last, ending->decimal);
    enum evidence styled = by_style(ending, own),
                  valued = styled == WHOLE ? WHOLE : by_value(ending, own);
    if (styled == CUT || valued == CUT)
        return ending_refuse(ending->last, err);
    if (styled == DOUBTFUL || valued == DOUBTFUL)
        warning_add(reader->warnings, WARN_MAYBE_TRUNCATED,
                    "the file ends in \"%.*s\", which may have lost digits; if it is whole, end it "
                    "with a line break",
                    QUOTE(ending->last));
    return true;
}

bool ending_check_words(struct slice body, const struct reader *reader, struct error *err)
{
    struct ending ending = {.last = {body.end, body.end}, .separator = BY_BLANKS, .decimal = '.'};
    while (ending.last.at > body.at && !is_blank(ending.last.at[-1]))
        ending.last.at--;
    for (struct slice line; take_last_line(&body, &line);)
        if (!is_comment(line) && !ending_add_line(&ending, line, 0, INT_MAX - 1))
            break;
    return ending_check(&ending, reader, err);
}
