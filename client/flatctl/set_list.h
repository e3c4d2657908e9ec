/* The list of a three-flat set: a line of FILE REFERENCE TEST ANGLE for each frame. */
#pragma once

#include "proto/calibration/set_plan.h"

enum { LIST_MAX_FILES = 2000 };

struct set_list {
    struct flat_names flat_names;
    struct set set; /* lines with the same flats and angle share a setup */
    int count;
    struct listed {
        const char *file;
        int setup;
    } files[LIST_MAX_FILES];
};

/* The list borrows the text, and cuts it up. */
bool set_list_parse(char *text, struct set_list *list, struct error *err);

/* As a list that parses back, with files named m1, m2 ... and this ending. */
void set_list_print(const struct set *set, const struct flat_names *flat_names, const char *ending,
                    FILE *out);
