/* The metrics that a measurement can report beyond PV and RMS. docs/inspection.md defines them. */
#pragma once

#include "optics/steps/lowpass.h"

/* Sets hold 1 << each. */
enum metric {
    METRIC_PVR,
    METRIC_PVQ,
    METRIC_SA,
    METRIC_POWER,
    METRIC_SEIDEL,
    METRIC_STREHL,
    METRIC_ISO,
    METRIC_SLOPE,
    METRIC_SUBAPERTURE,
    METRIC_PSD,
    METRIC_PARALLELISM, /* from here on they are tests of their own, and no part of `all` */
    METRIC_PSF,
    METRIC_ALL, /* each that the frame allows */
};

enum stencil_kind { STENCIL_CENTRAL, STENCIL_SOBEL, STENCIL_SCHARR };
enum { MOST_PSD_BANDS = 16 };

/* The light in which the part will work. */
struct light {
    double wavelength_nm; /* NaN when it is unknown */
    bool reflected;       /* the heights are of a surface, so the wavefront has twice as much */
};

struct metric_spec {
    unsigned named;        /* a set: any of these that cannot be had is an error */
    unsigned only_limited; /* those of them that just a limit asks for, which may have no value */
    double pvq_percent;
    int stencil; /* enum stencil_kind; negative for the first */
    double slope_lowpass_mm;
    int border;              /* enum filter_border, for that low-pass */
    struct numbers bands_mm; /* pairs of periods, the shorter first; or none for the widest band */
    double window_mm;        /* or 0 for a quarter of the part */
    struct light light;
    double index;    /* of a window's glass, or NaN */
    bool has_cavity; /* the empty cavity has been taken off */
    struct cloud cloud;
    double field_mm;    /* the diameter of a callout's test fields, or 0 */
    unsigned of_fields; /* the set of metrics that it limits on them */
};

struct metric_values {
    unsigned measured; /* a set */
    double pvr_nm, pvr_raw_nm, pvq_nm, sa_nm, power_nm, radius_m, strehl;
    struct {
        double focus_nm, astigmatism_nm, astigmatism_deg, coma_nm, coma_deg, spherical_nm;
    } seidel;
    struct iso_values {
        double a_nm, b_nm, c_nm, rmst_nm, rmsi_nm, rmsa_nm;
    } iso;
    struct worst_of_fields {
        double diameter_mm; /* 0 unless a callout has test fields */
        int count;
        double pvr_nm;
        struct iso_values iso;
    } test_fields;
    struct {
        double rms_urad, max_urad, coverage;
    } slope;
    struct subaperture {
        double rms_nm, cx, cy, width_px, height_px, coverage;
        double reach; /* see texture.h */
    } subaperture;
    struct {
        double deviation_arcsec, angle_arcsec, azimuth_deg;
    } parallelism;
    struct psf_values {
        double strehl;
        double radius50_lambda_d, radius80_lambda_d, radius50_urad, radius80_urad;
    } psf;
    enum taper_shape taper;
    int band_count;
    struct band {
        double shortest_mm, longest_mm, rms_nm;
    } bands[MOST_PSD_BANDS];
};

struct measuring;

struct metric_info {
    const char *name;
    bool needs_pixel_mm; /* and a grid */
    bool (*measure)(struct measuring *measuring, struct error *err);
};

extern const struct metric_info metric_table[METRIC_ALL + 1];

static inline bool metric_wanted(const struct metric_spec *spec, enum metric metric)
{
    return spec->named & (1U << metric | (unsigned)(metric < METRIC_PARALLELISM) << METRIC_ALL);
}

/* Fills *err, and returns false, if the light's wavelength is unknown. `what` needs it. */
bool require_light(struct light light, const char *what, struct error *err);

/* What can be refused before the frame is decoded. */
bool metrics_check(const struct metric_spec *spec, double pixel_mm, struct error *err);

/* Some metrics make fits of their own, so analysis->fit must be the caller's copy. */
bool metrics_measure(const struct analysis *analysis, const struct metric_spec *spec,
                     struct metric_values *values, struct error *err);
