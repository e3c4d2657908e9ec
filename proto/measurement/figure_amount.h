/* A figure of a result with an amount of it, as a limit or an uncertainty is written. */
#pragma once

#include "proto/measurement/named_values.h"

enum { FIGURE_TEXT_SIZE = 64, AMOUNT_TEXT_SIZE = 48 };

/* The unit in which a height is written. */
enum drawn_unit { BARE, IN_NM, IN_UM, IN_FRINGES, IN_WAVES };

/* Moves past blanks, and past the first of these words that follows. The words lie between bars. */
bool take_spelling(const char **rest, const char *words);

/* Text from a drawing may have no-break and thin spaces. */
const char *after_blanks(const char *text);
void cut_final_blanks(char *text);

/* Moves past a unit, if one follows. */
enum drawn_unit drawn_unit_take(const char **rest);

/* "fringes" or "waves", which need a wavelength; NULL for the others. */
const char *drawn_unit_counted(enum drawn_unit unit);

/* `wedge` is the waves to a fringe. */
double drawn_unit_nm(enum drawn_unit unit, double wavelength_nm, double wedge);

struct figure_amount {
    const struct named_value *named;
    int position;  /* in its list */
    bool absolute; /* its magnitude */
    double value;
    enum drawn_unit unit;
};

/* Cuts the next item off a list. A comma between two digits is part of a number, and stays. */
char *figure_list_next(char **rest);

/* Reads the value and its unit from such as "63.3", "0.1 waves", "1/4 fringe" or "λ/10". */
bool amount_parse(const char *text, struct figure_amount *amount);

/*
 * Then reads the figure, such as "abs(fit.coefficients_nm[3])" or "surface.pv_waves", from a text
 * that it overwrites. `of_fields` admits the test fields' figures. `option` begins any message.
 */
bool figure_parse(const char *option, char *path, bool of_fields, struct figure_amount *amount,
                  struct error *err);

/* As figure_parse and amount_parse read them. Each returns `text`. */
char *figure_text(const struct named_value *named, int position, bool absolute,
                  char text[FIGURE_TEXT_SIZE]);
char *amount_text(double value, enum drawn_unit unit, char text[AMOUNT_TEXT_SIZE]);
