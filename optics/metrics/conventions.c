/*
 * Each cut takes one pass over the frame, for the normal equations of every term up to some order.
 * All else is algebra: one factor of each ordering gives the fit of any number of its terms, and a
 * flip or a quarter turn only swaps terms and changes their signs.
 */
#include "optics/metrics/conventions.h"

#include "optics/base/cancel.h"
#include "optics/fit/cholesky.h"

#include <stdlib.h>

/* Tables of up to so many entries are tried with fits up to the lower order. */
enum { SHORT_TABLE = 49, LOWER_ORDER = 12, HIGHER_ORDER = 20 };

static const int tried_bases[] = {BASIS_FRINGE, BASIS_FRINGE_EXTENDED, BASIS_NOLL, BASIS_ANSI};

/* A table may start at piston, at tilt, after it, or after power too. */
static const int firsts[] = {0, 1, 3, 4};

/* Any clear aperture is a share of the part before its trim, so this one is the untrimmed circle.
 */
#define UNTRIMMED 0.999999

static void list_units(struct convention_search *search, const struct meaning *meaning)
{
    bool own = meaning->of_wavefront;
    double wave = meaning->wavelength_nm, fringe = meaning_fringe_nm(meaning),
           other = own ? 2 : 0.5;
    const struct table_unit all[] = {{"nm", own, 1},
                                     {"um", own, 1e3},
                                     {"mm", own, 1e6},
                                     {"m", own, 1e9},
                                     {"waves", own, wave},
                                     {"fringes", own, fringe},
                                     {"rad", own, fringe / (2 * M_PI)},
                                     {"nm", !own, other},
                                     {"um", !own, 1e3 * other},
                                     {"mm", !own, 1e6 * other},
                                     {"waves", !own, wave * other}};
    search->unit_count = 0;
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        bool is_new = !isnan(all[i].nm);
        for (int j = 0; j < search->unit_count; j++)
            is_new &= fabs(all[i].nm / search->units[j].nm - 1) > 1e-6;
        if (is_new)
            search->units[search->unit_count++] = all[i];
    }
}

static void add_cut(struct convention_search *search, struct cut cut)
{
    const struct cut *own = search->cuts;
    if (search->cut_count == 0 || cut.trim != own->trim ||
        cut.aperture.kind != own->aperture.kind || cut.clear_aperture != own->clear_aperture)
        search->cuts[search->cut_count++] = cut;
}

/* The likelier first. */
static void list_cuts(struct convention_search *search, struct cut own)
{
    static const int trims[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 15, 20};
    static const int percents[] = {90, 95, 80, 85, 75, 70, 60, 50, 99, 98, 97, 96,
                                   94, 93, 92, 91, 89, 88, 87, 86, 84, 83, 82, 81};
    search->cut_count = 0;
    add_cut(search, own);
    for (size_t i = 0; i < COUNT_OF(trims); i++) {
        add_cut(search, (struct cut){trims[i], {.kind = APERTURE_AUTO}, 1});
        if (trims[i] > 0)
            add_cut(search, (struct cut){trims[i], {.kind = APERTURE_AUTO}, UNTRIMMED});
        if (trims[i] <= 5)
            add_cut(search, (struct cut){trims[i], {.kind = APERTURE_INSCRIBED}, 1});
    }
    for (size_t i = 0; i < COUNT_OF(percents); i++)
        add_cut(search, (struct cut){0, {.kind = APERTURE_AUTO}, percents[i] / 100.0});
}

/* The term of the map as it is which becomes this one once the map is flipped and turned, and with
 * what sign. */
static struct term term_before(struct term term, bool mirrored, int quarter_turns, double *sign)
{
    int m = abs(term.m), quarters = (m * quarter_turns + (term.m < 0 ? 3 : 0)) %
                                    4; /* a sine is a cosine, a quarter late */
    bool is_sine = quarters % 2;
    *sign = (quarters == 1 || quarters == 2) != (mirrored && m % 2 != is_sine) ? -1 : 1;
    return (struct term){term.n, is_sine ? -m : m};
}

/* One basis, and a table that starts at one of its terms. */
struct reading {
    struct term terms[MOST_PRINTED];
    double tolerances[WITHOUT_SETS];
};

static void read_table(const struct printed_table *table, int basis, int first,
                       struct reading *reading)
{
    bool fits = first + table->count <= bases[basis].max_terms;
    for (int i = 0; fits && i < table->count; i++)
        reading->terms[i] = bases[basis].term(first + i);
    for (int without = 0; without < WITHOUT_SETS; without++)
        reading->tolerances[without] =
            fits ? printed_tolerance(table, reading->terms, without) : NAN;
}

/* Of the entries that count, and the coefficients in their places. */
struct products {
    double count, table, both, fit;
};

static void add_entry(struct products *sums, double value, double coefficient)
{
    *sums =
        (struct products){sums->count + 1, sums->table + value * value,
                          sums->both + value * coefficient, sums->fit + coefficient * coefficient};
}

static void compare(const struct printed_table *table, const struct reading *reading,
                    const double *coefficients, int count, struct products sums[WITHOUT_SETS],
                    struct products *tilt)
{
    struct products rest = *tilt = (struct products){0}, optional[2] = {0};
    for (int i = 0; i < table->count; i++) {
        struct term term = reading->terms[i];
        if (!isnan(table->values[i]) && term.n > 0)
            add_entry(term.n == 1                           ? tilt
                      : term_counts(term, WITHOUT_SETS - 1) ? &rest
                                                            : &optional[term.n / 2 - 1],
                      table->values[i], i < count ? coefficients[i] : 0);
    }
    for (int without = 0; without < WITHOUT_SETS; without++) {
        sums[without] = rest;
        for (int i = 0; i < 2; i++)
            if (!(without >> i & 1))
                sums[without] = (struct products){sums[without].count + optional[i].count,
                                                  sums[without].table + optional[i].table,
                                                  sums[without].both + optional[i].both,
                                                  sums[without].fit + optional[i].fit};
    }
}

/* The sum of the squared errors, in the table's unit, if that is so many signed nanometres. */
static double squared_errors(struct products sums, double unit_nm)
{
    return fmax(sums.table - (2 * sums.both - sums.fit / unit_nm) / unit_nm, 0);
}

static void set_errors(const struct convention_search *search, struct convention *convention,
                       struct products sums, struct products tilt, double tolerance)
{
    double unit_nm = (convention->negated ? -1 : 1) * search->units[convention->unit].nm,
           error = sqrt(squared_errors(sums, unit_nm) / sums.count);
    convention->error = error / tolerance;
    convention->error_nm = error * fabs(unit_nm);
    convention->exactness = error <= search->rounding                      ? EXACT_TO_ITS_DIGITS
                            : convention->error_nm <= search->precision_nm ? EXACT_TO_THE_FIT
                                                                           : INEXACT;
    convention->tilt_agrees =
        tilt.table > 100 * tolerance * tolerance &&
        squared_errors(tilt, unit_nm) < fmax(9 * tolerance * tolerance, 1e-4 * tilt.table);
}

void convention_assess(const struct convention_search *search, struct convention *convention,
                       const double *coefficients_nm)
{
    struct reading reading;
    struct products sums[WITHOUT_SETS], tilt;
    read_table(&search->table, convention->basis, convention->first, &reading);
    compare(&search->table, &reading, coefficients_nm + convention->first,
            convention->terms - convention->first, sums, &tilt);
    set_errors(search, convention, sums[convention->without], tilt,
               reading.tolerances[convention->without]);
}

struct searching {
    struct convention_search *search;
    struct reading readings[COUNT_OF(tried_bases)][COUNT_OF(firsts)];
    int order, printed; /* the second counts the entries as far as the last that is not zero */
    unsigned without;   /* the fewest terms that have had to be left out so far */
    bool lacks_memory;
};

static void keep(struct searching *job, const struct convention *convention)
{
    struct convention_search *search = job->search;
    if (convention->without < job->without)
        job->without = convention->without, search->count = 0;
    if (search->count == search->capacity) {
        struct convention *grown =
            realloc(search->found, sizeof *grown * (2 * search->capacity + 64));
        job->lacks_memory |= !grown;
        if (!grown)
            return;
        search->found = grown;
        search->capacity = 2 * search->capacity + 64;
    }
    search->found[search->count++] = *convention;
}

/* Given all but the table's start, its unit and its sign. */
static void try_fit(struct searching *job, const struct reading *readings,
                    struct convention convention, const double *coefficients_nm)
{
    struct convention_search *search = job->search;
    for (size_t i = 0; i < COUNT_OF(firsts); i++) {
        struct products sums[WITHOUT_SETS], tilt;
        if ((convention.first = firsts[i]) + job->printed > convention.terms ||
            isnan(readings[i].tolerances[0]))
            continue;
        compare(&search->table, &readings[i], coefficients_nm + firsts[i],
                convention.terms - firsts[i], sums, &tilt);
        for (convention.without = 0; convention.without <= job->without; convention.without++) {
            struct products own = sums[convention.without];
            double tolerance = readings[i].tolerances[convention.without];
            bool is_nearer = convention.without == 0 &&
                             own.table - own.both * own.both / own.fit <
                                 pow(search->nearest.error * tolerance, 2) * own.count;
            /* No unit can do better than the best scale. */
            if (!is_nearer &&
                !(own.table - own.both * own.both / own.fit <= tolerance * tolerance * own.count))
                continue;
            convention.negated = own.both < 0;
            for (convention.unit = 0; convention.unit < search->unit_count; convention.unit++) {
                set_errors(search, &convention, own, tilt, tolerance);
                if (convention.without == 0 && convention.error < search->nearest.error)
                    search->nearest = convention;
                if (convention.error <= 1)
                    keep(job, &convention);
            }
        }
    }
}

/* An ordering's terms, as far as the order goes, for a map that has had an even or an odd number of
 * quarter turns. */
struct ordering {
    int count, positions[MOST_PRINTED];
    double gains[2][2][2]
                [MOST_PRINTED]; /* by the flip, a further half turn, and the normalization */
};

static void order_terms(const struct searching *job, int basis, int parity, double scale_nm,
                        struct ordering *ordering)
{
    int i = 0;
    for (;
         i < min_int(bases[basis].max_terms, MOST_PRINTED) && bases[basis].term(i).n <= job->order;
         i++)
        for (int each = 0; each < 8; each++) {
            double sign;
            struct term term =
                term_before(bases[basis].term(i), each / 4, parity + (each & 2), &sign);
            ordering->positions[i] = (term.n * (term.n + 2) + term.m) / 2;
            ordering->gains[each / 4][each / 2 % 2][each % 2][i] =
                sign * scale_nm * zernike_scale(term, each % 2);
        }
    ordering->count = i;
}

static void try_ordering(struct searching *job, const struct passes *passes, size_t which,
                         struct convention convention, double scale_nm)
{
    struct ordering ordering;
    double *factor = NULL, forward[MOST_PRINTED + LANES] = {0}, solution[MOST_PRINTED + LANES],
           coefficients_nm[MOST_PRINTED];
    int parity = convention.quarter_turns;
    order_terms(job, convention.basis, parity, scale_nm, &ordering);
    while (ordering.count > 0 &&
           !(factor = cholesky_new((struct submatrix){passes->plan->gram, passes->plan->size,
                                                      ordering.positions, ordering.count})))
        ordering.count -= ordering.count / 8 + 1; /* the pixels cannot carry so many */
    if (!factor)
        return;
    for (int i = 0; i < ordering.count; i++)
        forward[i] = passes->right_side[ordering.positions[i]];
    cholesky_forward(factor, ordering.count, forward);
    int least =
        max_int(job->printed,
                convention.basis == BASIS_FRINGE_EXTENDED ? bases[BASIS_FRINGE].max_terms : 1);
    for (convention.terms = least; convention.terms <= ordering.count; convention.terms++) {
        for (size_t i = 0; i < COUNT_OF(solution); i++)
            solution[i] = (int)i < convention.terms ? forward[i] : 0;
        cholesky_back(factor, ordering.count, solution);
        for (int each = 0; each < 8; each++) {
            convention.mirrored = each / 4;
            convention.quarter_turns = parity + (each & 2);
            convention.normalization = each % 2;
            for (int i = 0; i < convention.terms; i++)
                coefficients_nm[i] =
                    solution[i] * ordering.gains[each / 4][each / 2 % 2][each % 2][i];
            try_fit(job, job->readings[which], convention, coefficients_nm);
        }
    }
    free(factor);
}

/* For the caller to release. NULL on failure. */
static struct mask *hold_pupil(const struct analysis *analysis, struct error *err)
{
    return fit_part(analysis->ws, analysis->part, NULL, err)
               ? mask_hold(fit_pupil(analysis->ws)->mask)
               : NULL;
}

/* Makes a cut of these pixels of the analysis. */
static bool try_pixels(struct searching *job, const struct analysis *analysis, struct mask *part,
                       struct pupil_spec pupil, int index, struct error *err)
{
    struct passes passes = *fit_passes(analysis->ws);
    struct plan_spec spec = {pupil, BASIS_ANSI, (job->order + 1) * (job->order + 2) / 2,
                             .open_ended = true};
    struct plan *plan = plan_begin(analysis->ws, part, &spec, err);
    bool ok = plan && plan_finish(plan, analysis->ws, err);
    if (ok) {
        passes.plan = plan;
        passes.args.mask = &plan->pupil.mask->bits;
        passes.args.disc = plan->disc;
        passes.args.single = false;
        ok = passes_project(&passes, err);
    }
    for (size_t i = 0; ok && i < 2 * COUNT_OF(tried_bases); i++)
        try_ordering(
            job, &passes, i / 2,
            (struct convention){tried_bases[i / 2], .quarter_turns = (int)(i % 2), .cut = index},
            analysis->part->map.frame.scale_nm);
    plan_free(plan);
    return ok;
}

/* With no uncut part, the cut is measured afresh. One that leaves no part is passed over. */
static bool try_cut(struct searching *job, const struct cutter *cutter, struct analysis *analysis,
                    struct mask *uncut, int index, struct error *err)
{
    const struct cut *cut = &job->search->cuts[index];
    struct mask *own = NULL;
    if (cutter->obscuration >= cut->clear_aperture)
        return true;
    bool ok = uncut ? try_pixels(job, analysis, uncut,
                                 (struct pupil_spec){.trim = cut->trim,
                                                     .aperture = cut->aperture,
                                                     cut->clear_aperture,
                                                     .obscuration = cutter->obscuration,
                                                     analysis->grid->aspect},
                                 index, err)
                    : cutter->measure(cutter->context, cut, analysis, err) &&
                          (own = hold_pupil(analysis, err)) &&
                          try_pixels(job, analysis, own,
                                     pupil_spec_of_ring(analysis->fit->circle, 0), index, err);
    mask_release(own);
    return (ok || error_codes[err->code].status == 422 || err->code == ERR_BAD_OPTION) &&
           cancel_check(err) && (!job->lacks_memory || error_no_memory(err));
}

static double oddity_of(const struct convention_search *search, const struct convention *convention)
{
    const struct basis_info *basis = &bases[convention->basis];
    int terms = convention->terms;
    bool is_usual = terms == TERMS_DEFAULT || terms == convention->first + search->table.count,
         ends_order = terms == basis->max_terms || basis->order(terms) != basis->order(terms - 1);
    return (is_usual     ? 0
            : ends_order ? 1
                         : 3) -
           0.1 * (terms == TERMS_DEFAULT) + 0.001 * terms +
           (convention->cut > 0 ? 2 + 0.01 * convention->cut : 0) + convention->negated +
           convention->mirrored + (convention->quarter_turns > 0 ? 0.9 : 0) +
           0.5 * (convention->first > 0) +
           0.5 * (convention->normalization != (int)basis->normalization) + 0.01 * convention->unit;
}

static int compare_oddities(const void *a, const void *b)
{
    const struct convention *first = a, *second = b;
    int order = compare_doubles(&first->oddity, &second->oddity);
    return order ? order : compare_doubles(&first->error, &second->error);
}

/* With few entries, one of so many fits will come far nearer than the true one by chance. So each
 * counts that is not much worse than the best. */
static void keep_best(struct convention_search *search)
{
    double least = INFINITY, leeway = 1 + 12.0 / max_int(search->table.count - 3, 4);
    bool any_tilt = false;
    int kept = 0, most_exact = INEXACT;
    for (int i = 0; i < search->count; i++) {
        least = fmin(least, search->found[i].error);
        most_exact = max_int(most_exact, search->found[i].exactness);
    }
    for (int i = 0; i < search->count; i++)
        if (most_exact != INEXACT ? search->found[i].exactness == most_exact
                                  : search->found[i].error <= leeway * least) {
            any_tilt |= search->found[i].tilt_agrees;
            search->found[kept++] = search->found[i];
        }
    search->count = 0;
    for (int i = 0; i < kept; i++)
        if (search->found[i].tilt_agrees == any_tilt) {
            search->found[i].oddity = oddity_of(search, &search->found[i]);
            search->found[search->count++] = search->found[i];
        }
    if (search->count > 0)
        qsort(search->found, search->count, sizeof *search->found, compare_oddities);
}

static bool read_all_ways(struct searching *job, struct error *err)
{
    const struct printed_table *table = &job->search->table;
    bool any = false;
    for (size_t i = 0; i < COUNT_OF(tried_bases) * COUNT_OF(firsts); i++) {
        struct reading *reading = &job->readings[i / COUNT_OF(firsts)][i % COUNT_OF(firsts)];
        read_table(table, tried_bases[i / COUNT_OF(firsts)], firsts[i % COUNT_OF(firsts)], reading);
        any |= !isnan(reading->tolerances[0]);
    }
    for (int i = 0; i < table->count; i++)
        job->printed = fabs(table->values[i]) > 0 ? i + 1 : job->printed;
    return any || error_set(err, ERR_UNDETERMINED,
                            "the table has too few terms beyond tilt, or too few digits, to tell "
                            "one convention from another; give "
                            "nine terms or more, with every digit that was printed");
}

bool conventions_search(struct convention_search *search, const struct cutter *cutter,
                        struct error *err)
{
    struct analysis analysis;
    if (!cutter->measure(cutter->context, NULL, &analysis, err))
        return false;
    struct searching *job = alloc_zeroed(sizeof *job, err);
    struct mask *part = job ? hold_pupil(&analysis, err) : NULL;
    bool ok = part != NULL;
    if (ok)
        *job = (struct searching){
            search, .order = search->table.count <= SHORT_TABLE ? LOWER_ORDER : HIGHER_ORDER,
            .without = WITHOUT_SETS - 1};
    search->count = 0;
    search->nearest.error = INFINITY;
    search->rounding = 0.45 * printed_step(&search->table);
    search->precision_nm = PRECISION_PROMISE * part_range_nm(analysis.part, analysis.fit);
    list_units(search, &analysis.part->map.meaning);
    list_cuts(search, cutter->own);
    ok = ok && read_all_ways(job, err);
    for (int i = 1; ok && i < search->cut_count; i++)
        ok = try_cut(job, cutter, &analysis, cutter->alters ? NULL : part, i, err);
    ok = ok && try_cut(job, cutter, &analysis, NULL, 0, err);
    keep_best(search);
    mask_release(part);
    free(job);
    return ok;
}

bool conventions_alike(const struct convention *a, const struct convention *b)
{
    bool both_fringe = a->basis <= BASIS_FRINGE_EXTENDED && b->basis <= BASIS_FRINGE_EXTENDED;
    return (a->basis == b->basis || both_fringe) && a->first == b->first &&
           a->normalization == b->normalization && a->unit == b->unit && a->negated == b->negated &&
           a->mirrored == b->mirrored && a->quarter_turns == b->quarter_turns;
}

void conventions_clear(struct convention_search *search)
{
    free(search->found);
}
