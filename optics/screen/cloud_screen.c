/* Whether a cloud's values are all heights. With no neighbours to go by, it goes by their
 * distribution. */
#include "optics/screen/screen.h"

/* So many of a customary mark, and so many times as many as the next value has, are not chance. */
enum { LEAST_MARKS = 8, MARKS_OVER_NEXT = 4 };

enum { MOST_KINDS_OF_MARK = 32 };

/* Wrapped phase spans nearly one fringe, and no fit follows its jumps. */
#define WRAPPED_RANGE 0.9
#define WRAPPED_RESIDUAL 0.05

/* How the points that take part stand to one value. */
struct standing {
    size_t equal, at_nearest;
    double gap;       /* to the nearest other value */
    double low, high; /* of the others */
};

static struct standing standing_of(const struct analysis *analysis, float value)
{
    struct standing found = {.gap = INFINITY, .low = INFINITY, .high = -INFINITY};
    for (size_t i = 0; i < analysis->ws->backend->cloud.count; i++) {
        if (!cloud_has(&fit_pupil(analysis->ws)->mask->bits, i))
            continue;
        double other = cloud_pixel(&analysis->part->map.frame, i), gap = fabs(other - value);
        found.equal += gap == 0;
        if (gap == 0)
            continue;
        found.at_nearest = gap < found.gap ? 1 : found.at_nearest + (gap == found.gap);
        found.gap = fmin(found.gap, gap);
        found.low = fmin(found.low, other);
        found.high = fmax(found.high, other);
    }
    return found;
}

/* A mark is a customary or repeated value, farther from the heights than they are from each other.
 */
static bool check_end(const struct analysis *analysis, double end, double level, struct error *err)
{
    struct standing found = standing_of(analysis, (float)end);
    bool is_marker = found.high > found.low && found.gap > found.high - found.low &&
                     (found.equal > 2 || padding_is_customary((float)(end + level)));
    return !is_marker ||
           error_set(
               err, ERR_AMBIGUOUS,
               "the value %.7g lies far from the other heights, like a mark for no data; give "
               "it as invalid, or if it is a height, add invalid=none",
               end + level);
}

/* A tilt, or another mark, can bring a mark within the range of the other values. */
static void doubt_marks(const struct analysis *analysis, double level, struct warnings *warnings)
{
    float tried[MOST_KINDS_OF_MARK];
    int count = 0;
    for (size_t i = 0; i < analysis->ws->backend->cloud.count && count < MOST_KINDS_OF_MARK; i++) {
        float pixel = cloud_pixel(&analysis->part->map.frame, i), value = pixel + (float)level;
        bool is_new =
            cloud_has(&fit_pupil(analysis->ws)->mask->bits, i) && padding_is_customary(value);
        for (int k = 0; is_new && k < count; k++)
            is_new = tried[k] != value;
        if (!is_new)
            continue;
        tried[count++] = value;
        struct standing marks = standing_of(analysis, pixel);
        if (marks.equal >= LEAST_MARKS && marks.at_nearest > 0 &&
            marks.equal > MARKS_OVER_NEXT * marks.at_nearest)
            warning_add(
                warnings, WARN_CONSTANT_BORDER,
                "%zu points are exactly %.10g, which may mean no data, and were taken as heights; "
                "add invalid=%.10g, or invalid=none",
                marks.equal, value, value);
    }
}

bool screen_cloud(const struct screening *screening, double level, const struct analysis *analysis,
                  struct error *err)
{
    const struct fit_result *fit = analysis->fit;
    struct warnings *warnings = analysis->warnings;
    double fringes =
        (fit->highest - fit->lowest) * fabs(screening->frame->scale_nm) / screening->fringe_nm;
    if (fit->highest == fit->lowest)
        screen_doubt_relief(warnings);
    if (fringes > WRAPPED_RANGE && fringes < 1.001 &&
        fit->residual.rms_nm > WRAPPED_RESIDUAL * screening->fringe_nm)
        warning_add(warnings, WARN_WRAPPED_PHASE,
                    "the points span just one fringe, and lie far from the fit");
    if (!screening->finds_padding)
        return true;
    doubt_marks(analysis, level, warnings);
    return check_end(analysis, fit->lowest, level, err) &&
           check_end(analysis, fit->highest, level, err);
}
