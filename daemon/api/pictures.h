/* The latest pictures of maps are kept, so that many dashboards cost no more than one. */
#pragma once

#include "daemon/api/request.h"
#include "daemon/base/key_lock.h"
#include "daemon/maps/paint.h"

enum { PICTURE_KEY_SIZE = PATH_SIZE + 224 };

/* While it is held, others who want the same picture wait for it. */
struct picture_lock {
    struct key_lock held;
    char key[PICTURE_KEY_SIZE];
};

/* For the picture that a request names. Leaves picture->file NULL if it has yet to be drawn. */
void pictures_find(const struct request *request, struct picture_lock *lock,
                   struct picture *picture);

/* Keeps a copy of the picture, if it has a file and memory allows. */
void pictures_release(struct service *service, struct picture_lock *lock,
                      const struct picture *drawn);
