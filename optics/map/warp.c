#include "optics/map/warp.h"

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

struct projection projection_then(struct projection first, struct projection second)
{
    struct projection both = {0};
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++)
            for (int k = 0; k < 3; k++)
                both.m[i][j] += second.m[i][k] * first.m[k][j];
    return both;
}

struct projection projection_scaling(double across, double down, struct place shift)
{
    return (struct projection){{{across, 0, shift.column}, {0, down, shift.row}, {0, 0, 1}}};
}

bool projection_invert(const struct projection *map, struct projection *inverse)
{
    const double (*m)[3] = map->m;
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++)
            inverse->m[j][i] = m[(i + 1) % 3][(j + 1) % 3] * m[(i + 2) % 3][(j + 2) % 3] -
                               m[(i + 1) % 3][(j + 2) % 3] * m[(i + 2) % 3][(j + 1) % 3];
    double determinant = 0, size = 0;
    for (int j = 0; j < 3; j++) {
        determinant += m[0][j] * inverse->m[j][0];
        size += fabs(m[0][j] * inverse->m[j][0]);
    }
    for (int i = 0; i < 9; i++)
        inverse->m[i / 3][i % 3] /= determinant;
    return fabs(determinant) > SNAP_SCALE * size;
}
