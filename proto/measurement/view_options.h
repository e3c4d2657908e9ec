/* The options of a measurement's maps, curves and terms. */
#pragma once

#include "proto/formats/export.h"
#include "proto/options/option.h"
#include "proto/picture/picture.h"

struct map_options {
    struct view_spec shown;
    int format; /* in exporters */
    double pixel_mm;
    struct picture_options picture;
};

enum table_format { TABLE_JSON, TABLE_CSV };

struct curve_options {
    int view;   /* enum map_view */
    int format; /* enum table_format */
    struct numbers from, to;
    int bins;
};

extern const char *const table_formats[2];

extern const struct option_table map_option_table, flat_map_option_table, terms_option_table,
    profile_option_table, histogram_option_table, psd_option_table;
