/* The list of a three-flat set: a line of FILE REFERENCE TEST ANGLE for each frame. */
#pragma once

#include "proto/calibration_request.h"

enum { LIST_MAX_FILES = 2000, MOST_TURNS = SET_MAX_MAPS - 3 };

/* With these two, no m up to 100 has a gain above 2.3. */
#define USUAL_ANGLES "132,153"

struct set_list {
    struct roster roster;
    struct set set; /* lines with the same flats and angle share a setup */
    int count;
    struct listed {
        const char *file;
        int setup;
    } files[LIST_MAX_FILES];
};

/* The list borrows the text, and cuts it up. It must end in a NUL beyond `size`. */
bool set_list_parse(char *text, size_t size, struct set_list *list, struct error *err);

/* Flats A, B and C in their three pairs, then B against A at each of the angles. */
bool standard_set(const double *angles_deg, int count, struct set *set, struct roster *roster,
                  struct error *err);

/* The same from angles with commas between. */
bool standard_set_parse(const char *angles, struct set *set, struct roster *roster,
                        struct error *err);

/* As a list that parses back, with files named m1, m2 ... and this ending. */
void set_list_print(const struct set *set, const struct roster *roster, const char *ending,
                    FILE *out);
