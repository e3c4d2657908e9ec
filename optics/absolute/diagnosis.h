/* Why a set does not close, found by solving it again under each of the usual mistakes. */
#pragma once

#include "optics/absolute/design.h"

/* name, code, what to tell the user. `first` and `second` are the measurements concerned. */
#define MISTAKES(X)                                                                                \
    X(SENSE, "rotation_sense",                                                                     \
      "the angles run clockwise on the camera, or the frames' rows are stored bottom first; find " \
      "out which with a marked part, since negating the angles of flipped frames gives flats "     \
      "that close but are upside down")                                                            \
    X(UP_DOWN, "mirror_axis",                                                                      \
      "a flat was turned over about the horizontal axis to become the reference, or the frames "   \
      "are transposed or on their side; turn it about the vertical axis, top mark up")             \
    X(UNMIRRORED, "no_mirror", "the reference appears without its mirroring")                      \
    X(ALL_ROLES, "swapped_roles", "reference and test are swapped in every measurement")           \
    X(ROLES, "swapped_roles", "reference and test are swapped")                                    \
    X(ONE_SENSE, "rotation_sense", "the flat was turned the other way")                            \
    X(MAPS, "swapped_maps", "each has the other's map")

#define X(name, ...) MISTAKE_##name,
enum mistake { MISTAKES(X) MISTAKE_COUNT };
#undef X

struct mistake_info {
    const char *code, *advice;
};

extern const struct mistake_info mistakes[MISTAKE_COUNT];

struct cause {
    enum mistake mistake;
    int first, second; /* measurements, or -1 */
    double closure_nm; /* with the mistake undone */
};

enum { MOST_CAUSES = 3 };

/* The mistakes whose undoing closes the set far better, and about as well as the best of them,
 * which comes first. */
struct diagnosis {
    int count;
    struct cause causes[MOST_CAUSES];
};

bool diagnose(const struct set *set, coeffs *maps, struct diagnosis *diagnosis, struct error *err);
