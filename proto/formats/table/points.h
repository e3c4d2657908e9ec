/* Where a list's points lie: on a grid, a little off one, or scattered. They come in any order. */
#pragma once

#include "proto/formats/table/table.h"

enum { Z = Y + 1, ROLES };

struct point_list {
    struct matrix cells;
    int of[ROLES]; /* the column of each */
};

static inline double point_value(const struct point_list *list, int point, int role)
{
    return matrix_row(&list->cells, point)[list->of[role]];
}

/* The lines of a grid, along x or y. */
struct axis {
    double least, pitch;
    double count;
    double doubt; /* that rounding leaves in the pitch, as a share of it */
};

/*
 * Gives the header the points as its pixels, and `axes` their grid. If they are to be fitted where
 * they lie instead, it leaves the header no data. `y_scale` turns y into the unit of x.
 */
bool lattice_lay_out(const struct table *table, const struct point_list *list, double y_scale,
                     struct axis axes[2], struct reader *reader, struct header *header,
                     struct error *err);

/* Whether the points fill most of an even grid. */
bool lattice_exists(const struct point_list *list, bool *exists, struct error *err);

/* Gives the header their heights and their cloud. header->bottom_up must be set already. */
bool scattered_lay_out(const struct table *table, const struct point_list *list, double y_scale,
                       struct reader *reader, struct header *header, struct error *err);
