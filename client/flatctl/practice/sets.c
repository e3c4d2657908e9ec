/* Every flat in a set has errors of its own, and every map a plane of its own, as on a real bench.
 */
#include "client/flatctl/practice/sets.h"

#include "client/flatctl/set_list.h"
#include "optics/base/random.h"

#include <stdlib.h>

#define ALIGNMENT_NM 50
#define APERTURE_MM 100.0
#define GLASS_INDEX 1.5

/* Positions in ANSI's order. */
enum { TILT_Y = 1, TILT_X, POWER = 4, SPHERICAL = 12 };

typedef double surface[BENCH_TERMS];

static double pixel_mm(const struct bench *bench)
{
    return APERTURE_MM / (2 * bench->blank.circle.radius);
}

static double rms_of(const surface terms)
{
    return sqrt(coeffs_power(terms, BENCH_ORDER));
}

static void add(struct bench *bench, double weight, const surface terms)
{
    bench_add(bench, weight, terms, bench->blank.circle);
}

static void add_turned(struct bench *bench, const surface terms, double angle_deg,
                       struct circle circle)
{
    coeffs turned;
    coeffs_turn(terms, BENCH_ORDER, angle_deg, turned);
    bench_add(bench, 1, turned, circle);
}

/* The aperture's circle, moved by so many of its radii with y up, and scaled. */
static struct circle moved(const struct bench *bench, double x, double y, double scale)
{
    struct circle circle = bench->blank.circle;
    return (struct circle){circle.cx + x * circle.radius,
                           circle.cy - y * circle.radius / circle.aspect, circle.radius * scale,
                           circle.aspect};
}

static void save_numbered(struct bench *bench, int index, char name[32])
{
    snprintf(name, 32, "m%d.npy", index + 1);
    bench_save_measured(bench, name, ALIGNMENT_NM);
}

static void save_truth(struct practice *practice, const surface terms, const char *of)
{
    char name[64];
    snprintf(name, sizeof name, "true-%s.npy", of);
    add(&practice->bench, 1, terms);
    bench_save_truth(&practice->bench, name);
    fprintf(practice->next.out, "%s/%s: RMS %.3f nm\n", practice->bench.folder, name,
            rms_of(terms));
}

/* Each @ in the command is the folder. */
static void suggest(struct practice *practice, bool is_first, bool needs_pixel_mm,
                    const char *command)
{
    FILE *out = practice->next.out;
    fputs(is_first ? "\nNext:\n  flatctl " : "  flatctl ", out);
    for (const char *c = command; *c; c++)
        *c == '@' ? fputs(practice->bench.folder, out) : fputc(*c, out);
    if (needs_pixel_mm)
        fprintf(out, " --pixel-mm %.7g", pixel_mm(&practice->bench));
    fputc('\n', out);
}

static void measure_pair(struct bench *bench, const surface reference, const surface test,
                         double angle_deg)
{
    coeffs facing;
    memcpy(facing, reference, sizeof(surface));
    coeffs_mirror(facing, BENCH_ORDER);
    add(bench, 1, facing);
    add_turned(bench, test, angle_deg, bench->blank.circle);
}

static void make_three_flat(struct practice *practice)
{
    enum { PART = 3, FLATS };
    struct bench *bench = &practice->bench;
    struct set set = {0};
    struct flat_names names;
    surface flats[FLATS];
    char name[32];
    standard_set_parse(practice->angles, &set, &names, &(struct error){0});
    for (int flat = 0; flat < FLATS; flat++)
        bench_polish(bench, 1, flats[flat]);
    for (int i = 0; i < set.maps; i++) {
        measure_pair(bench, flats[set.setups[i].reference], flats[set.setups[i].test],
                     set.setups[i].pose.angle_deg);
        save_numbered(bench, i, name);
    }
    measure_pair(bench, flats[0], flats[PART], 0);
    bench_save_measured(bench, "part.npy", ALIGNMENT_NM);
    for (int flat = 0; flat < FLATS; flat++)
        save_truth(practice, flats[flat], flat == PART ? "part" : names.names[flat]);
    set_list_print(&set, &names, ".npy", practice->list.out);
    suggest(practice, true, false,
            "absolute solve @/set.txt --name practice --method pixel --unit nm");
    suggest(practice, false, false, "measure @/part.npy --reference practice/A --unit nm");
}

/* The bench is free of the terms that stay mixed, so the part comes out whole. */
static void make_rotation(struct practice *practice)
{
    enum { TURNS = 6 };
    struct bench *bench = &practice->bench;
    surface part, own;
    char name[32];
    bench_polish(bench, 1, part);
    bench_polish(bench, 1, own);
    for (int i = 0; i < BENCH_TERMS; i++)
        own[i] = bases[BASIS_ANSI].term(i).m % TURNS ? own[i] : 0;
    fputs("file     rotate_deg\n", practice->list.out);
    for (int i = 0; i < TURNS; i++) {
        add(bench, 1, own);
        add_turned(bench, part, i * 360.0 / TURNS, bench->blank.circle);
        save_numbered(bench, i, name);
        fprintf(practice->list.out, "%-8s %d\n", name, -i * 360 / TURNS);
    }
    save_truth(practice, part, "part");
    suggest(practice, true, false, "rotation @/maps.txt --unit nm");
}

/* A part with three marks is measured, polished, and put back elsewhere. */
static void make_combine(struct practice *practice)
{
    static const double marks[][2] = {
        {0.7, 10}, {0.6, 130}, {0.5, 220}}; /* a share of its radius, and degrees */
    struct bench *bench = &practice->bench;
    surface part, change;
    bench_polish(bench, 4, part);
    bench_polish(bench, 1, change);
    for (int after = 0; after < 2; after++) {
        struct circle circle = moved(bench, 0.07 * after, -0.04 * after, 0.85);
        for (int i = 0; i < BENCH_TERMS; i++)
            part[i] += after * change[i];
        add_turned(bench, part, 37.0 * after, circle);
        for (size_t i = 0; bench->outcome == OUTCOME_DONE && i < COUNT_OF(marks); i++) {
            double angle = (marks[i][1] + 37 * after) * M_PI / 180,
                   reach = marks[i][0] * circle.radius;
            struct circle hole = {circle.cx + reach * cos(angle),
                                  circle.cy - reach * sin(angle) / circle.aspect,
                                  0.03 * circle.radius + 1, circle.aspect};
            for (int row = 0; row < bench->blank.height; row++) {
                struct span span = circle_span(&hole, row, bench->blank.width);
                fill_pixels(bench->heights + (size_t)row * bench->blank.width + span.first,
                            span_length(span), NAN);
            }
        }
        bench_save_measured(bench, after ? "after.npy" : "before.npy", ALIGNMENT_NM);
    }
    fputs("file        weight\nbefore.npy  -1\nafter.npy   1\n", practice->list.out);
    fprintf(practice->next.out,
            "The part changed by %.3f nm RMS, and was put back turned by 37 degrees.\n",
            rms_of(change));
    suggest(practice, true, false, "combine @/maps.txt --align fiducials --unit nm");
}

/* The stage errs by 0.4 mm, and the reference is perfect. */
static void make_stitch(struct practice *practice)
{
    enum { AROUND = 6 };
    struct bench *bench = &practice->bench;
    surface part;
    char name[32];
    bench_polish(bench, 8, part);
    fputs("file     x_mm      y_mm\n", practice->list.out);
    for (int i = 0; i <= AROUND; i++) {
        double reach = i ? APERTURE_MM / 2 : 0, x = reach * cos(2 * M_PI * i / AROUND),
               y = reach * sin(2 * M_PI * i / AROUND);
        bench_add(bench, 1, part, moved(bench, -2 * x / APERTURE_MM, -2 * y / APERTURE_MM, 1.7));
        save_numbered(bench, i, name);
        double error = i ? 0.4 : 0, stated_x = x + error * random_normal(&bench->random);
        fprintf(practice->list.out, "%-8s %-9.3f %.3f\n", name, stated_x,
                y + error * random_normal(&bench->random));
    }
    fprintf(practice->next.out, "The part is 170 mm wide, with %.3f nm RMS.\n", rms_of(part));
    suggest(practice, true, true, "stitch @/maps.txt --refine position --unit nm");
}

/* A bump on the front face thickens the glass, and one on the back, as the interferometer sees it,
 * thins it. */
static void make_homogeneity(struct practice *practice)
{
    enum { REFERENCE, RETURN, FRONT, BACK, GLASS, SURFACES };
    static const double n = GLASS_INDEX, thickness_mm = 20;
    const struct {
        const char *name;
        double weights[SURFACES];
    } maps[] = {{"front.npy", {1, 0, 1, 0, 0}},
                {"back.npy", {1, 0, 1 - n, n, -1}},
                {"through.npy", {1, 1, 1 - n, n - 1, -1}},
                {"cavity.npy", {1, 1, 0, 0, 0}}};
    struct bench *bench = &practice->bench;
    surface surfaces[SURFACES];
    for (int i = 0; i < SURFACES; i++)
        bench_polish(bench, i == FRONT || i == BACK ? 10 : 1, surfaces[i]);
    for (size_t map = 0; map < COUNT_OF(maps); map++) {
        surface sum = {0};
        for (int i = 0; i < SURFACES * BENCH_TERMS; i++)
            sum[i % BENCH_TERMS] +=
                maps[map].weights[i / BENCH_TERMS] * surfaces[i / BENCH_TERMS][i % BENCH_TERMS];
        add(bench, 1, sum);
        bench_save_measured(bench, maps[map].name, ALIGNMENT_NM);
    }
    fprintf(practice->next.out, "The index varies by %.4f ppm RMS, which is %.3f nm.\n",
            rms_of(surfaces[GLASS]) / thickness_mm, rms_of(surfaces[GLASS]));
    suggest(practice, true, false,
            "homogeneity --front @/front.npy --back @/back.npy --through @/through.npy --cavity "
            "@/cavity.npy --index 1.5 --thickness-mm 20 --unit nm");
}

/* Nothing is realigned between the two maps. */
static void make_wedge(struct practice *practice)
{
    struct bench *bench = &practice->bench;
    surface cavity, window;
    double rise_nm = (GLASS_INDEX - 1) * 2 * M_PI / (180 * 3600) * 1e6 * APERTURE_MM / 2;
    bench_polish(bench, 1, cavity);
    bench_polish(bench, 2, window);
    cavity[TILT_X] = cavity[TILT_Y] = ALIGNMENT_NM;
    window[TILT_X] = rise_nm / 2 * cos(M_PI / 6);
    window[TILT_Y] = rise_nm / 2 * sin(M_PI / 6);
    for (int inserted = 0; inserted < 2; inserted++) {
        add(bench, 1, cavity);
        add(bench, inserted, window);
        bench_save_measured(bench, inserted ? "window.npy" : "cavity.npy", 0);
    }
    fputs("The window's faces are 2 arcseconds apart, and its thin edge lies at 30 degrees.\n",
          practice->next.out);
    suggest(practice, true, true, "measure @/cavity.npy --keep frame --unit nm");
    suggest(
        practice, false, true,
        "measure @/window.npy --subtract CAVITYS_ID --metrics parallelism --index 1.5 --unit nm");
}

static void make_parts(struct practice *practice)
{
    struct bench *bench = &practice->bench;
    size_t pixels = (size_t)bench->blank.width * bench->blank.height;
    float *tray = malloc(sizeof *tray * pixels);
    if (!tray)
        bench->outcome = complain_of_memory();
    for (int i = 0; tray && bench->outcome == OUTCOME_DONE && i < 4; i++) {
        surface part;
        bench_polish(bench, i == 2 ? 5 : 1, part);
        fprintf(practice->next.out, "Part %d has %.3f nm RMS.\n", i + 1, rms_of(part));
        part[0] = part[TILT_X] = part[TILT_Y] = ALIGNMENT_NM * random_normal(&bench->random);
        bench_add(bench, 1, part, moved(bench, i % 2 ? 0.4 : -0.4, i / 2 ? -0.4 : 0.4, 0.35));
        for (size_t k = 0; k < pixels; k++) {
            tray[k] = i == 0 || isnan(tray[k]) ? bench->heights[k] : tray[k];
            bench->heights[k] = i < 3 ? 0 : tray[k];
        }
    }
    free(tray);
    bench_save_measured(bench, "tray.npy", ALIGNMENT_NM);
    suggest(practice, true, false,
            "measure @/tray.npy --parts each --limits 'surface.rms_nm<12' --unit nm");
}

/* The beam meets the flat twice at 60 degrees, and so sees it half as wide. */
static void make_oblique(struct practice *practice)
{
    struct bench *bench = &practice->bench;
    struct circle seen = moved(bench, 0, 0, 0.49);
    surface part;
    bench_polish(bench, 1, part);
    seen.aspect /= 2;
    bench_add(bench, 1, part, seen);
    bench_save_measured(bench, "skip.npy", ALIGNMENT_NM);
    fprintf(practice->next.out, "The flat has %.3f nm RMS.\n", rms_of(part));
    suggest(practice, true, true,
            "measure @/skip.npy --incidence-deg 60 --reflections 2 --unit nm");
}

/* A paraboloid, seen from where its spherical term is best balanced by focus. */
static void make_conic(struct practice *practice)
{
    struct bench *bench = &practice->bench;
    surface mirror;
    bench_polish(bench, 2, mirror);
    mirror[POWER] = 0;
    fprintf(practice->next.out, "The mirror departs from its paraboloid by %.3f nm RMS.\n",
            rms_of(mirror));
    mirror[SPHERICAL] -= 1e6 * pow(APERTURE_MM / 2, 4) / (48 * pow(800, 3)) / sqrt(5);
    add(bench, 1, mirror);
    bench_save_measured(bench, "mirror.npy", ALIGNMENT_NM);
    suggest(practice, true, true,
            "measure @/mirror.npy --conic -1 --radius-mm 800 --remove piston,tilt,power --metrics "
            "psf --unit nm --wavelength-nm 632.8");
    suggest(practice, false, false, "export latest --view psf --output @/psf.png");
    suggest(practice, false, false,
            "export latest --view removal --extend-mm 10 --output @/removal.xyz");
}

/* The table is of a program that has y running down. */
static void make_match(struct practice *practice)
{
    struct bench *bench = &practice->bench;
    surface part;
    bench_polish(bench, 10, part);
    memset(part + terms_to_order(5), 0, sizeof(double) * (BENCH_TERMS - terms_to_order(5)));
    for (int i = 0; i < terms_to_order(5); i++) {
        struct term term = bases[BASIS_NOLL].term(i);
        fprintf(practice->list.out, "Z%-3d %8.4f\n", i + 1,
                (term.m < 0 ? -1 : 1) * part[(term.n * (term.n + 2) + term.m) / 2] / 632.8);
    }
    add(bench, 1, part);
    bench_save_measured(bench, "part.npy", ALIGNMENT_NM);
    fputs("The table has Noll's terms in waves, with y running down.\n", practice->next.out);
    suggest(practice, true, false, "measure @/part.npy --unit nm --wavelength-nm 632.8");
    suggest(practice, false, false, "match latest @/table.txt");
}

const struct practice_set practice_sets[] = {
    {"three-flat", "set.txt", make_three_flat},
    {"combine", "maps.txt", make_combine},
    {"rotation", "maps.txt", make_rotation},
    {"stitch", "maps.txt", make_stitch},
    {"homogeneity", NULL, make_homogeneity},
    {"wedge", NULL, make_wedge},
    {"parts", NULL, make_parts},
    {"oblique", NULL, make_oblique},
    {"conic", NULL, make_conic},
    {"match", "table.txt", make_match},
};

/* The list comes last, so that a set with one is whole. */
static void make_and_list(const struct practice_set *set, struct practice *practice)
{
    set->make(practice);
    char *list = text_finish(&practice->list), *next = text_finish(&practice->next);
    if (set->list)
        bench_save_text(&practice->bench, set->list, list);
    if (practice->bench.outcome == OUTCOME_DONE && next)
        fputs(next, stdout);
    free(list);
    free(next);
}

enum outcome practice_write(const struct practice_set *set, const char *folder, const char *angles,
                            const struct simulation *blank, uint64_t seed)
{
    struct practice practice = {.angles = angles};
    struct error err;
    if (!standard_set_parse(angles, &(struct set){0}, &(struct flat_names){0}, &err))
        return complain(OUTCOME_USAGE, "%s", err.message);
    if (!text_open(&practice.list))
        return complain_of_memory();
    if (!text_open(&practice.next)) {
        free(text_finish(&practice.list));
        return complain_of_memory();
    }
    bench_open(&practice.bench, folder, blank, seed);
    make_and_list(set, &practice);
    return bench_close(&practice.bench);
}
