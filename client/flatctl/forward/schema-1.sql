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

-- The figures of each part that a result measured. Only with parts=each has it more than one, and
-- otherwise its one part has the number 0. A failed job has none.
CREATE TABLE flatd.parts (
    id text REFERENCES flatd.results ON DELETE CASCADE,
    number int,
    pv_nm double precision,
    rms_nm double precision,
    verdict text,
    doubts text[] NOT NULL,
    PRIMARY KEY (id, number)
);

-- Each measured part once, as it was last analysed. A plain JOIN and NOT EXISTS would say the same,
-- but until the tables have statistics PostgreSQL plans those as loops over every pair of rows.
CREATE VIEW flatd.measurements AS
SELECT id, nullif(number, 0) AS number, node, store, seq, arrival, received_at, source, part, lot,
    operator, drawing, quantity, pv_nm, rms_nm, verdict, doubts, reanalysis_of, original,
    first_received_at, frame_xxh128,
    CASE number WHEN 0 THEN result ELSE (result - 'parts') || (result -> 'parts' -> number - 1) END
        AS result
FROM flatd.results AS this,
    LATERAL (SELECT number, pv_nm, rms_nm, verdict, doubts FROM flatd.parts WHERE id = this.id
             ORDER BY number) AS parts
WHERE arrival = (SELECT arrival FROM flatd.results
                 WHERE original = this.original AND status = 'done' AND NOT withdrawn
                 ORDER BY arrival DESC LIMIT 1);

-- The results that a node has deleted on request, whether or not they had arrived.
CREATE TABLE flatd.deletions (
    id text PRIMARY KEY,
    deleted_at timestamptz NOT NULL
);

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
    last_deletion bigint NOT NULL DEFAULT 0,
    last_deleted_id text,
    caught_up_at timestamptz,
    PRIMARY KEY (node, store)
);

-- How the Grafana dashboard's variables spell a name. Grafana puts a backslash before a double
-- quote, and expands its macros even inside a string, so a name itself would not stay as it is.
CREATE FUNCTION flatd.hex(name text) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT encode(convert_to(name, 'UTF8'), 'hex')
$$;

-- The id that a result shares with all its re-analyses. A re-analysis by an earlier flatd does not
-- name it, so its parent leads there; or, as in the node's own store, its frame's checksum does.
CREATE FUNCTION flatd.original_of(from_store text, doc jsonb) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN doc ->> 'reanalysis_of' IS NULL THEN doc ->> 'id' ELSE coalesce(
        (SELECT original FROM flatd.results WHERE id = doc ->> 'original'),
        doc ->> 'original',
        (SELECT original FROM flatd.results WHERE id = doc ->> 'reanalysis_of'),
        (SELECT original FROM flatd.results
         WHERE frame_xxh128 = doc #>> '{input,xxh128}' AND store = from_store
         ORDER BY arrival DESC LIMIT 1),
        doc ->> 'reanalysis_of') END
$$;

-- A result of flatd 0.1.0 has no outcome, and its warnings have no kind.
CREATE FUNCTION flatd.add_parts(doc jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO flatd.parts
    SELECT doc ->> 'id',
        CASE WHEN doc ? 'parts' THEN place ELSE 0 END,
        (part #>> '{surface,pv_nm}')::double precision,
        (part #>> '{surface,rms_nm}')::double precision,
        coalesce(part #>> '{verdict,outcome}',
                 CASE part #>> '{verdict,pass}' WHEN 'true' THEN 'pass' WHEN 'false' THEN 'fail' END),
        ARRAY(SELECT warning ->> 'code' FROM jsonb_array_elements(part -> 'warnings') AS warning
              WHERE warning ->> 'kind' = 'doubt' AND warning -> 'accepted' IS NULL)
    FROM jsonb_array_elements(coalesce(doc -> 'parts', jsonb_build_array(doc)))
        WITH ORDINALITY AS parts (part, place)
    WHERE doc ->> 'status' = 'done';
END
$$;

-- False if it is here already.
CREATE FUNCTION flatd.add_result(from_store text, doc jsonb) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    first_id text := flatd.original_of(from_store, doc);
BEGIN
    INSERT INTO flatd.results (
        id, node, store, seq, received_at, status, source, part, lot, operator, drawing, quantity,
        reanalysis_of, original, first_received_at, frame_xxh128, withdrawn, result)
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
        doc ->> 'reanalysis_of',
        first_id,
        coalesce((SELECT first_received_at FROM flatd.results WHERE original = first_id
                  ORDER BY arrival LIMIT 1),
                 (doc ->> 'received_at')::timestamptz),
        doc #>> '{input,xxh128}',
        EXISTS (SELECT FROM flatd.deletions WHERE id = doc ->> 'id'),
        doc)
    ON CONFLICT (id) DO NOTHING;
    IF FOUND THEN
        PERFORM flatd.add_parts(doc);
        RETURN true;
    END IF;
    -- Reading a store again may just have filled in an earlier analysis, which must not replace this.
    UPDATE flatd.results AS this SET arrival = DEFAULT
    WHERE id = doc ->> 'id' AND this.seq > (
        SELECT min(seq) FROM flatd.results WHERE original = this.original AND arrival > this.arrival);
    RETURN false;
END
$$;

-- Withdraws the results in a node's list of deletions, and moves the place. False if it had no news.
--
-- The list begins with the last deletion that was taken. If it does not, the store has been rolled
-- back and gives those numbers again, so its deletions are read from their start.
CREATE FUNCTION flatd.add_deletions(place flatd.places, list jsonb) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    newest jsonb := list -> -1;
BEGIN
    IF place.last_deletion > 0 AND list #>> '{0,id}' IS DISTINCT FROM place.last_deleted_id THEN
        newest := NULL;
    END IF;
    WITH news AS (
        INSERT INTO flatd.deletions
        SELECT * FROM jsonb_populate_recordset(NULL::flatd.deletions, list)
        ON CONFLICT DO NOTHING RETURNING id)
    UPDATE flatd.results SET withdrawn = true WHERE id = ANY (ARRAY(SELECT id FROM news));
    UPDATE flatd.places
    SET last_deletion = coalesce((newest ->> 'number')::bigint, 0), last_deleted_id = newest ->> 'id'
    WHERE (node, store) = (place.node, place.store)
        AND last_deletion <> coalesce((newest ->> 'number')::bigint, 0);
    RETURN FOUND;
END
$$;

-- Adds a page of a node's history and moves the node's place, both or neither.
--
-- `page` is the node's answer for the results after `after_seq`. `witness` is its answer for the
-- newest result up to `after_seq`, and was fetched later. Results are added in order, so if that
-- one is here, so is every one before it. If it is not, the store has been rolled back under its
-- old id, as by a snapshot of its disk, and has given those seqs again. `deleted` is its answer for the
-- deletions from the number `from_deletion` on.
--
-- The outcome is 'more' or 'caught_up' when the page was taken. Otherwise it is 'moved' if another
-- forwarder was first, 'other_store' if the answers are not of `from_store`, or 'rolled_back'.
-- `gone` counts the seqs that the page skips, because the node has deleted their results.
CREATE FUNCTION flatd.add_page(
    from_node text, from_store text, after_seq bigint, from_deletion bigint,
    page json, witness json, deleted jsonb,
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
    SELECT * INTO news FROM json_to_record(page) AS (measurements json, next bigint, store jsonb);
    SELECT measurements #>> '{0,id}' AS id, (measurements #>> '{0,seq}')::bigint AS seq, store
    INTO past FROM json_to_record(witness) AS (measurements json, store jsonb);

    outcome := CASE
        WHEN (place.last_seq, place.last_deletion) IS DISTINCT FROM (after_seq, from_deletion)
            THEN 'moved'
        WHEN (news.store ->> 'id', past.store ->> 'id', deleted #>> '{store,id}')
            IS DISTINCT FROM (from_store, from_store, from_store) THEN 'other_store'
        WHEN past.id <> place.last_id
            AND NOT EXISTS (SELECT FROM flatd.results WHERE (id, seq) = (past.id, past.seq))
            THEN 'rolled_back'
        WHEN news.next IS NULL THEN 'caught_up'
        ELSE 'more' END;
    IF outcome NOT IN ('more', 'caught_up') THEN
        RETURN;
    END IF;
    IF flatd.add_deletions(place, deleted -> 'deletions') THEN
        outcome := 'more';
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
