/* The site's history in PostgreSQL. schema-1.sql has its tables and the rules for adding a page. */
#pragma once

#include "client/flatctl/forward/postgres.h"

/* How far one node's store has been read. */
struct site_place {
    const char *node, *store;
    char last_seq[24];
};

enum page_outcome { PAGE_CAUGHT_UP, PAGE_MORE, PAGE_MOVED, PAGE_OTHER_STORE, PAGE_ROLLED_BACK };

struct page_receipt {
    enum page_outcome outcome;
    long long added, set_aside, gone;
};

/* Connects, and makes or upgrades the schema. */
bool site_open(struct postgres *site, struct error *err);

/* Sets last_seq, which is 0 for a store that is new to the site. */
bool site_find_place(struct postgres *site, struct site_place *place, struct error *err);

/* Has the store read again from its start, unless the place has moved since it was found. */
bool site_rewind(struct postgres *site, const struct site_place *place, struct error *err);

/* `page` is the node's JSON for the results after the place, and `witness` for the one before. */
bool site_add_page(struct postgres *site, const struct site_place *place, const char *page,
                   const char *witness, struct page_receipt *receipt, struct error *err);
