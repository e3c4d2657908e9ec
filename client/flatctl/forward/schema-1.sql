-- Version 1 of the site's history, which docs/site-history.md describes.

CREATE TABLE flatd.results (
    id text PRIMARY KEY,
    node text NOT NULL,
    store text NOT NULL,
    seq bigint NOT NULL,
    arrival bigint GENERATED ALWAYS AS IDENTITY,
    received_at timestamptz NOT NULL,
    status text NOT NULL,
    source text,
    part text,
    lot text,
    operator text,
    drawing text,
    quantity text,
    pv_nm double precision,
    rms_nm double precision,
    verdict text,
    doubts text[] NOT NULL,
    reanalysis_of text,
    original text NOT NULL,
    first_received_at timestamptz NOT NULL,
    frame_xxh128 text,
    withdrawn boolean NOT NULL DEFAULT false,
    result jsonb NOT NULL
);
CREATE INDEX ON flatd.results (first_received_at);
CREATE INDEX ON flatd.results (part);
CREATE INDEX ON flatd.results (lot);
CREATE INDEX ON flatd.results (original, arrival);
CREATE INDEX ON flatd.results (frame_xxh128, arrival);

-- Each measurement once, as it was last analysed. NOT EXISTS would say the same, but until the table
-- has statistics PostgreSQL plans that as a loop over every pair of rows.
CREATE VIEW flatd.measurements AS
SELECT * FROM flatd.results AS this
WHERE arrival = (SELECT arrival FROM flatd.results
                 WHERE original = this.original AND status = 'done' AND NOT withdrawn
                 ORDER BY arrival DESC LIMIT 1);

-- Results that flatd.results would not take.
CREATE TABLE flatd.set_aside (
    id text PRIMARY KEY,
    reason text NOT NULL,
    result text NOT NULL
);

-- How far each store has been read. Hosts that were cloned from one disk share a store's id, so the
-- node's name is part of the key.
CREATE TABLE flatd.places (
    node text,
    store text,
    last_seq bigint NOT NULL DEFAULT 0,
    last_id text,
    caught_up_at timestamptz,
    PRIMARY KEY (node, store)
);

-- How the Grafana dashboard's variables spell a name. Grafana puts a backslash before a double
-- quote, and expands its macros even inside a string, so a name itself would not stay as it is.
CREATE FUNCTION flatd.hex(name text) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT encode(convert_to(name, 'UTF8'), 'hex')
$$;

-- PostgreSQL's text cannot hold U+0000, so that becomes U+FFFD. Escaped backslashes are respelt
-- first, so that every backslash which is left begins an escape.
CREATE FUNCTION flatd.parse(document text) RETURNS json LANGUAGE sql IMMUTABLE AS $$
    SELECT replace(replace(document, '\\', '\u005c'), '\u0000', '\ufffd')::json
$$;

-- The id that a result shares with all its re-analyses. Where the parent was never forwarded, as a
-- draft is not, the frame's checksum still leads to the earlier analyses.
CREATE FUNCTION flatd.original_of(doc jsonb) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN doc ->> 'reanalysis_of' IS NULL THEN doc ->> 'id' ELSE coalesce(
        (SELECT original FROM flatd.results WHERE id = doc ->> 'reanalysis_of'),
        (SELECT original FROM flatd.results
         WHERE frame_xxh128 = doc #>> '{input,xxh128}' AND part IS NOT DISTINCT FROM doc ->> 'part'
         ORDER BY arrival DESC LIMIT 1),
        doc ->> 'reanalysis_of') END
$$;

-- False if it is here already. A result of flatd 0.1.0 has no quantity, outcome or kind of warning.
CREATE FUNCTION flatd.add_result(from_store text, doc jsonb) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    first_id text := flatd.original_of(doc);
BEGIN
    INSERT INTO flatd.results (
        id, node, store, seq, received_at, status, source, part, lot, operator, drawing, quantity,
        pv_nm, rms_nm, verdict, doubts, reanalysis_of, original, first_received_at, frame_xxh128,
        result)
    VALUES (
        doc ->> 'id',
        regexp_replace(doc ->> 'id', '-[^-]*$', ''),
        from_store,
        (doc ->> 'seq')::bigint,
        (doc ->> 'received_at')::timestamptz,
        doc ->> 'status',
        doc ->> 'source',
        doc ->> 'part',
        doc ->> 'lot',
        doc ->> 'operator',
        doc ->> 'drawing',
        doc #>> '{input,quantity}',
        (doc #>> '{surface,pv_nm}')::double precision,
        (doc #>> '{surface,rms_nm}')::double precision,
        coalesce(doc #>> '{verdict,outcome}',
                 CASE doc #>> '{verdict,pass}' WHEN 'true' THEN 'pass' WHEN 'false' THEN 'fail' END),
        ARRAY(SELECT warning ->> 'code' FROM jsonb_array_elements(doc -> 'warnings') AS warning
              WHERE warning ->> 'kind' = 'doubt' AND warning -> 'accepted' IS NULL),
        doc ->> 'reanalysis_of',
        first_id,
        coalesce((SELECT first_received_at FROM flatd.results WHERE original = first_id
                  ORDER BY arrival LIMIT 1),
                 (doc ->> 'received_at')::timestamptz),
        doc #>> '{input,xxh128}',
        doc)
    ON CONFLICT (id) DO NOTHING;
    RETURN FOUND;
END
$$;

-- Adds a page of a node's history and moves the node's place, both or neither.
--
-- `page` is the node's answer for the results after `after_seq`. `witness` is its answer for the
-- newest result up to `after_seq`, and was fetched later. Results are added in order, so if that
-- one is here, so is every one before it. If it is not, the store has been rolled back under its
-- old id, as by a snapshot of its disk, and has given those seqs again.
--
-- The outcome is 'more' or 'caught_up' when the page was taken. Otherwise it is 'moved' if another
-- forwarder was first, 'other_store' if the answers are not of `from_store`, or 'rolled_back'.
-- `gone` counts the seqs that the page skips, because the node has deleted their results.
CREATE FUNCTION flatd.add_page(
    from_node text, from_store text, after_seq bigint, page text, witness text,
    OUT outcome text, OUT added bigint, OUT refused bigint, OUT gone bigint)
LANGUAGE plpgsql AS $$
DECLARE
    place flatd.places;
    news record;
    past record;
    item record;
BEGIN
    SELECT 0, 0, 0 INTO added, refused, gone;
    SELECT * INTO place FROM flatd.places WHERE (node, store) = (from_node, from_store) FOR UPDATE;
    SELECT * INTO news
    FROM json_to_record(flatd.parse(page)) AS (measurements json, next bigint, store jsonb);
    SELECT measurements #>> '{0,id}' AS id, (measurements #>> '{0,seq}')::bigint AS seq, store
    INTO past FROM json_to_record(flatd.parse(witness)) AS (measurements json, store jsonb);

    outcome := CASE
        WHEN place.last_seq IS DISTINCT FROM after_seq THEN 'moved'
        WHEN (news.store ->> 'id', past.store ->> 'id') IS DISTINCT FROM (from_store, from_store)
            THEN 'other_store'
        WHEN past.id <> place.last_id
            AND NOT EXISTS (SELECT FROM flatd.results WHERE (id, seq) = (past.id, past.seq))
            THEN 'rolled_back'
        WHEN news.next IS NULL THEN 'caught_up'
        ELSE 'more' END;
    IF outcome NOT IN ('more', 'caught_up') THEN
        RETURN;
    END IF;

    FOR item IN SELECT doc, id, seq FROM json_array_elements(news.measurements) AS doc,
                                         json_to_record(doc) AS (id text, seq bigint) LOOP
        BEGIN
            added := added + flatd.add_result(from_store, item.doc::jsonb)::int;
            DELETE FROM flatd.set_aside WHERE id = item.id;
        EXCEPTION WHEN data_exception OR integrity_constraint_violation OR program_limit_exceeded THEN
            INSERT INTO flatd.set_aside VALUES (item.id, SQLERRM, item.doc::text)
            ON CONFLICT (id) DO NOTHING;
            refused := refused + 1;
        END;
        -- Seqs up to began_after may have been forwarded under the store's earlier id.
        gone := gone + greatest(
            item.seq - 1 - greatest(place.last_seq, (news.store ->> 'began_after')::bigint), 0);
        place.last_seq := item.seq;
        place.last_id := item.id;
    END LOOP;

    -- An idle node is written down twice a minute, and not at every look.
    UPDATE flatd.places
    SET last_seq = place.last_seq, last_id = place.last_id,
        caught_up_at = CASE outcome WHEN 'caught_up' THEN now() ELSE caught_up_at END
    WHERE (node, store) = (from_node, from_store)
        AND (last_seq <> place.last_seq OR caught_up_at IS NULL
             OR caught_up_at NOT BETWEEN now() - interval '30 seconds' AND now());
END
$$;
