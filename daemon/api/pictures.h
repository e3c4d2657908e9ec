/* Pictures of maps. The latest are kept, so that many dashboards cost no more than one. */
#pragma once

#include "daemon/api/request.h"

enum { LEVELS_TEXT_SIZE = PICTURE_LEVELS * NUMBER_TEXT_SIZE };

struct picture {
    struct buffer *file;
    char levels[LEVELS_TEXT_SIZE];
};

/* `beside` is what the caller holds of the pool. Leaves picture->file NULL on failure. */
bool pictures_paint(struct pool *pool, size_t beside, const struct workshop *shop,
                    const struct frame *map, double aspect, const struct picture_options *options,
                    struct picture *picture, struct error *err);

enum { PICTURE_KEY_SIZE = PATH_SIZE + 160 };

/* While it is held, others who want the same picture wait for it. */
struct picture_claim {
    struct claim claim;
    char key[PICTURE_KEY_SIZE];
};

/* For the picture that a request names. Leaves picture->file NULL if it has yet to be drawn. */
void pictures_claim(const struct request *request, struct picture_claim *claim,
                    struct picture *picture);

/* Keeps a copy of the picture, if it has a file and memory allows. */
void pictures_release(struct service *service, struct picture_claim *claim,
                      const struct picture *drawn);
