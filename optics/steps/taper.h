/* Choosing the PSD's window from the part's outline. */
#pragma once

#include "optics/backend/image_ops.h"

/* Finds the box, the circle and the hole of a part that has no small holes. */
bool taper_place(const struct workspace *ws, struct mask *solid, double aspect, struct taper *taper,
                 struct error *err);

/* Then gives it a shape that is all but zero wherever `solid` is clear, unless it has one. */
bool taper_choose_shape(const struct workspace *ws, struct mask *solid, struct taper *taper,
                        struct error *err);
