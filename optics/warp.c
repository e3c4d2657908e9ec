#include "optics/warp.h"

#define SNAP_SCALE 1e-9

static double snapped(double value, double within, bool *whole)
{
    bool near = fabs(value - round(value)) < within;
    *whole = *whole && near;
    return near ? round(value) : value;
}

struct warp warp_between(const struct circle *source, const struct circle *target, struct pose pose)
{
    double angle = fmod(pose.angle_deg, 360) * M_PI / 180, cosine = cos(angle), sine = sin(angle);
    double zoom = source->radius / target->radius, side = pose.mirrored ? -zoom : zoom;
    double centre_x = target->cx + pose.shift[0] * target->radius,
           centre_y = target->cy - pose.shift[1] * target->radius / target->aspect;

    /* Rows run down, which turns the signs of the sines round. */
    bool whole = true;
    double xx = snapped(cosine * side, SNAP_SCALE, &whole),
           xy = snapped(-sine * zoom * target->aspect, SNAP_SCALE, &whole),
           yx = snapped(sine * side / source->aspect, SNAP_SCALE, &whole),
           yy = snapped(cosine * zoom * target->aspect / source->aspect, SNAP_SCALE, &whole);
    double x0 = snapped(source->cx - xx * centre_x - xy * centre_y, WARP_SNAP_PX, &whole),
           y0 = snapped(source->cy - yx * centre_x - yy * centre_y, WARP_SNAP_PX, &whole);
    double area = xx * yy - xy * yx;
    struct point reach = {(float)((fabs(yy) + fabs(xy)) / fabs(area)),
                          (float)((fabs(yx) + fabs(xx)) / fabs(area))};
    return (struct warp){
        {(float)xx, (float)xy, (float)x0, (float)yx, (float)yy, (float)y0},
        {(float)(yy / area), (float)(-xy / area), (float)((xy * y0 - yy * x0) / area),
         (float)(-yx / area), (float)(xx / area), (float)((yx * x0 - xx * y0) / area)},
        whole && fabs(area) == 1,
        reach,
        {(int)ceilf(2 * reach.x), (int)ceilf(2 * reach.y)},
    };
}
