#include "daemon/store/clock.h"

#include "daemon/base/log.h"
#include "proto/options/timestamp.h"

#define HARMLESS_MS 60e3 /* a jump that is followed at once, as after a restart */
#define HOLD_SHARE 0.01
#define LONGEST_HOLD_MS 86400e3
#define SAVE_EVERY_MS 600e3
#define LOGGED_JUMP_MS 3600e3

static bool take_row(sqlite3_stmt *row, void *context, struct error *err)
{
    (void)err;
    struct clock *clock = context;
    clock->believed_ms = sqlite3_column_double(row, 0);
    clock->doubted_ms = sqlite3_column_double(row, 1);
    return true;
}

static bool put_row(sqlite3 *db, void *context, struct error *err)
{
    const struct clock *clock = context;
    return sql_run(db, NO_ROWS, err, "REPLACE INTO clock VALUES (1, ?, ?)", "ii",
                   (long long)clock->believed_ms, (long long)clock->doubted_ms);
}

/* If it fails, the only harm is that retention acts later after a restart. */
static void save(struct store *store, struct clock *clock)
{
    clock->saved_ms = clock->read_ms;
    store_write_on_reserve(store, (struct change){put_row, NULL, clock}, &(struct error){0});
}

bool clock_load(struct store *store, struct clock *clock, struct error *err)
{
    *clock = (struct clock){(double)timestamp_now(), .read_ms = monotonic_ms()};
    /* A store from before there was this table goes by its last result. */
    bool ok =
        store_read(store, (struct rows){take_row, clock}, err,
                   "SELECT believed_ms, doubted_ms FROM clock UNION ALL SELECT * FROM "
                   "(SELECT min(received_ms, ?), 0 FROM results ORDER BY seq DESC LIMIT 1) LIMIT 1",
                   "i", timestamp_now());
    if (ok) {
        clock->saved_ms = clock->read_ms;
        clock_now(store, clock);
        save(store, clock);
    }
    return ok;
}

long long clock_now(struct store *store, struct clock *clock)
{
    double system_ms = (double)timestamp_now(), elapsed_ms = monotonic_ms() - clock->read_ms;
    clock->read_ms += elapsed_ms;
    clock->believed_ms += elapsed_ms;
    clock->doubted_ms += elapsed_ms;
    double jump_ms = system_ms - clock->believed_ms,
           wait_ms = fmin(HOLD_SHARE * fabs(jump_ms), LONGEST_HOLD_MS) - clock->doubted_ms;
    bool is_large = fabs(jump_ms) > LOGGED_JUMP_MS;
    if (wait_ms <= 0 || fabs(jump_ms) < HARMLESS_MS)
        clock->believed_ms = system_ms, clock->doubted_ms = 0;
    else if (is_large && !clock->has_warned)
        log_line("the clock is %.1f days %s the time that the store last knew; retention will go "
                 "by it after %.0f more minutes",
                 fabs(jump_ms) / 86400e3, jump_ms > 0 ? "past" : "before", ceil(wait_ms / 60e3));
    clock->has_warned = wait_ms > 0 && is_large;
    if (clock->read_ms - clock->saved_ms > SAVE_EVERY_MS)
        save(store, clock);
    return (long long)fmin(clock->believed_ms, system_ms);
}

void clock_close(struct store *store, struct clock *clock)
{
    if (clock->saved_ms == 0)
        return;
    clock_now(store, clock);
    save(store, clock);
}
