/* A map as a PNG image. */
#pragma once

#include "optics/fit/part.h"
#include "optics/steps/recipe.h"
#include "proto/picture/palette.h"

enum colour_scale { SCALE_LINEAR, SCALE_PERCENTILE, SCALE_EQUALIZED, SCALE_COUNT };
enum { PICTURE_MAX_SIDE = 4096, PICTURE_LEVELS = 5 };

extern const char *const scale_names[SCALE_COUNT];

/* A negative number, or an empty range, stands for the default. */
struct picture_options {
    int size;    /* of the longer side */
    int palette; /* enum palette */
    int scale;   /* enum colour_scale */
    struct numbers range;
};

/* The picture's pixels are square, whatever the map's are. */
struct extent picture_extent(const struct frame *map, double aspect,
                             const struct picture_options *options);

/* The memory that picture_write needs: for the file, and beside it. */
size_t picture_file_size(struct extent extent);
size_t picture_scratch_size(struct extent extent);

struct picture_file {
    uint8_t *data;
    size_t size;                   /* the room, and then what is used of it */
    double levels[PICTURE_LEVELS]; /* the values at even steps from the first colour to the last */
};

/* The workspace holds the map, whose only mark of no data must be NaN. */
bool picture_write(const struct workspace *ws, const struct frame *map, struct extent extent,
                   const struct picture_options *options, void *scratch, struct picture_file *file,
                   struct error *err);
