/*
 * Work on masks in the back end's memory. A source may have new dropouts in every frame, so what is
 * done for each new mask is done here, and the host sees only counts and outlines.
 *
 * A function that takes a `struct mask **` releases that mask and puts its outcome there. After a
 * failure the caller still has a mask to release.
 */
#pragma once

#include "optics/backend/mask_ops.h"
#include "optics/backend/workspace.h"

/* These give NULL on failure. */

/* For an operation to write. */
struct mask *mask_new(const struct workspace *ws, struct extent size, struct error *err);
struct mask *mask_of_region(const struct workspace *ws, const struct region *region,
                            struct extent size, struct error *err);

/* From the host's bits, which must never change. */
struct mask *mask_moved(const struct workspace *ws, const struct bitmask *from, struct shift shift,
                        struct extent size, struct error *err);

/* Takes over the bits. If they are NULL, it leaves *err as it is. */
struct mask *mask_adopt(struct bitmask *bits, struct error *err);

/* Its bits in the host's memory, for as long as the mask lasts. On a GPU, the first call is slow.
 */
const struct bitmask *mask_fetch(const struct workspace *ws, struct mask *mask, struct error *err);

/* A copy of those, for the caller to change and free. */
struct bitmask *mask_copy(const struct workspace *ws, struct mask *mask, struct error *err);

/* Fills in the members that say so. On a GPU, the first call waits for the lane's work. */
bool mask_measure(const struct workspace *ws, struct mask *mask, struct error *err);

/* Makes it one that every lane may use at once: measured, and on the host. It keeps its serial. */
bool mask_share(const struct workspace *ws, struct mask **mask, struct error *err);

bool mask_compare(const struct workspace *ws, struct mask *a, struct mask *b, bool *equal,
                  struct error *err);

/* Shortens each of up to MOST_RAYS rays to the clear pixels that it starts with. */
bool mask_trace(const struct workspace *ws, const struct mask *mask, struct ray *rays, int count,
                struct error *err);

/* Whether it has the pixel that is nearest to the circle's centre. */
bool mask_holds_centre(const struct workspace *ws, const struct mask *mask,
                       const struct circle *circle, bool *holds, struct error *err);

/* As circle_hole_radius. */
bool mask_hole_radius(const struct workspace *ws, struct mask *mask, const struct circle *circle,
                      double *radius, struct error *err);

/* Of a measured mask that is not empty. */
bool mask_enclosing_circle(const struct mask *mask, double aspect, struct circle *circle,
                           struct error *err);

bool mask_combine(const struct workspace *ws, struct mask **mask, enum combination how,
                  const struct mask *other, struct error *err);
bool mask_keep(const struct workspace *ws, struct mask **mask, const struct region *region,
               struct error *err);

/* These are as in optics/map/morphology.h. */
bool mask_trim(const struct workspace *ws, struct mask **mask, int passes, struct error *err);
bool mask_dilate(const struct workspace *ws, struct mask **mask, int passes, struct error *err);
bool mask_keep_centres(const struct workspace *ws, struct mask **mask, struct extent box,
                       struct error *err);
bool mask_cover_boxes(const struct workspace *ws, struct mask **mask, struct extent box,
                      struct error *err);

/* Dilates and then trims, as if the frame had no edge: no pixel is lost. */
bool mask_close(const struct workspace *ws, struct mask **mask, int passes, struct error *err);

/* As islands_choose, but ISLANDS_AUTO drops nothing where it would drop much. */
bool mask_choose_islands(const struct workspace *ws, struct mask **mask, enum islands_choice choice,
                         struct island_count *count, struct error *err);

/* As islands_find_holes. */
bool mask_find_holes(const struct workspace *ws, struct mask **mask, size_t most_pixels,
                     struct error *err);
