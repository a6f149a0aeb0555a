-- A restore or a failover can take the database back in time under running replicas. So nothing that they
-- remember may be a count, which would be given out again for something else.
--
-- Replicas of 0.1.0 go on working during an upgrade, so the functions that they call keep their signatures.

-- All at once, so that no work is done and then undone because a later lock was not had.
LOCK conversations, turns, inbox, projects, project_versions, tenants, position_offset IN ACCESS EXCLUSIVE MODE;

-- A table with no key cannot be updated while a publication covers it.
ALTER TABLE position_offset REPLICA IDENTITY FULL;

CREATE FUNCTION random_id() RETURNS int LANGUAGE sql VOLATILE
RETURN 2 + (random() * 2000000000)::int;

CREATE FUNCTION unused_id(table_name text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    id int;
    is_taken boolean := true;
BEGIN
    WHILE is_taken LOOP
        id := random_id();
        EXECUTE format('SELECT EXISTS (SELECT FROM %I WHERE id = $1)', table_name) INTO is_taken USING id;
    END LOOP;
    RETURN id;
END $$;

ALTER TABLE tenants ALTER id DROP IDENTITY, ALTER id SET DEFAULT unused_id('tenants');
ALTER TABLE project_versions ALTER id DROP IDENTITY, ALTER id SET DEFAULT unused_id('project_versions');

ALTER TABLE conversations
    -- The position of the last turn. No position is used twice, so it names the state that a turn was computed from.
    ADD head bigint NOT NULL DEFAULT 0,
    -- The model tokens that its conversation tokens have spent on the day of `updated_at`.
    ADD tokens_today bigint NOT NULL DEFAULT 0;

ALTER TABLE inbox
    ADD accepted_at timestamptz NOT NULL DEFAULT now(),
    -- Lets a poll read only what has come since the last one, and none of the dead rows before it.
    ADD accepted_by xid8 NOT NULL DEFAULT pg_current_xact_id();
CREATE INDEX inbox_by_transaction ON inbox (accepted_by);

-- After a rollback, the versions whose longer periods still apply in place of the current one's.
ALTER TABLE projects ADD idle_version_id int, ADD keep_version_id int;

CREATE VIEW retention AS
SELECT p.tenant, p.name AS project, idle.id AS idle_version_id, idle.idle_after, keep.id AS keep_version_id, keep.keep_for
FROM projects p
JOIN project_versions idle ON (idle.tenant, idle.id) = (p.tenant, coalesce(p.idle_version_id, p.version_id))
JOIN project_versions keep ON (keep.tenant, keep.id) = (p.tenant, coalesce(p.keep_version_id, p.version_id));

-- These let a list or a trace query read rows in order, whatever the number of versions or of a user's conversations.
-- On a large database, run them beforehand with CONCURRENTLY, as the changelog shows.
ALTER TABLE turns ADD IF NOT EXISTS user_id text COLLATE "C";
-- The turns that 0.1.0 wrote have no `user_id`, and are found through their conversations.
ALTER TABLE conversations ADD IF NOT EXISTS has_old_turns boolean NOT NULL DEFAULT true;
CREATE INDEX IF NOT EXISTS turns_by_position ON turns (tenant, position) WHERE shape IS NOT NULL;
CREATE INDEX IF NOT EXISTS turns_by_user ON turns (tenant, user_id, position) WHERE shape IS NOT NULL AND user_id IS NOT NULL;
CREATE INDEX IF NOT EXISTS old_conversations_by_user ON conversations (tenant, user_id) WHERE has_old_turns AND user_id IS NOT NULL;
-- The condition always holds. It keeps the statements that ask for one version off this index.
CREATE INDEX IF NOT EXISTS conversations_by_status ON conversations (tenant, status, id) WHERE format > 0;

-- Finds the shapes that match any combination of trace filters, without reading those of every version.
CREATE FUNCTION shape_keys(tenant int, version_id int, type text, agent text, target text, outcome text)
RETURNS text[] LANGUAGE sql IMMUTABLE RETURN array_remove(ARRAY[
    tenant::text || ' version ' || version_id::text, tenant::text || ' type ' || type, tenant::text || ' agent ' || agent,
    tenant::text || ' target ' || target, tenant::text || ' outcome ' || outcome
], NULL);
CREATE INDEX trace_shapes_by_key ON trace_shapes
USING gin (shape_keys(tenant, version_id, type, agent, target, outcome)) WITH (fastupdate = off);

-- An era is a stretch of time in which the database cannot have gone back. The table is unlogged, so a crash or a
-- promotion empties it. A restart or a restored dump leaves a row that names another instance.
CREATE UNLOGGED TABLE era (id int NOT NULL, instance text NOT NULL);

CREATE FUNCTION database_instance() RETURNS text LANGUAGE sql STABLE
RETURN encode(timestamptz_send(pg_postmaster_start_time()), 'hex') || pg_relation_filepath('era');

CREATE FUNCTION current_era() RETURNS int LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT id FROM era WHERE instance = database_instance());
END $$;

-- The positions between two eras. A turn that had one of them was lost.
CREATE TABLE position_gaps (last_kept bigint NOT NULL, resumed_at bigint PRIMARY KEY);

-- Gives the current era, and begins one if there is none.
CREATE FUNCTION ensure_era() RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    highest bigint;
    resumed bigint;
BEGIN
    IF current_era() IS NULL THEN
        PERFORM pg_advisory_xact_lock(hashtext('baton era'));
    END IF;
    IF current_era() IS NOT NULL THEN
        RETURN current_era();
    END IF;
    -- A dump makes its indexes after its rows.
    IF to_regclass('turns_by_position') IS NULL THEN
        RAISE 'the database is still being restored' USING ERRCODE = 'cannot_connect_now';
    END IF;

    SELECT greatest(
        (SELECT max((SELECT max(position) FROM turns WHERE tenant = t.id AND shape IS NOT NULL)) FROM tenants t),
        (SELECT next_unused FROM clock_marks ORDER BY at DESC LIMIT 1),
        (SELECT max(resumed_at) FROM position_gaps),
        0
    ) INTO highest;
    -- No database uses a transaction id each microsecond, so the clock is ahead of every position that was lost.
    resumed := greatest(highest / 1024 + 1, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint);
    UPDATE position_offset SET transactions = resumed - pg_snapshot_xmin(pg_current_snapshot())::text::bigint;
    INSERT INTO position_gaps VALUES (highest, resumed * 1024);
    -- Makes every replica look its keys, settings and conversations up again.
    UPDATE tenants SET revision = random_id(), erasures = random_id();
    DELETE FROM era;
    INSERT INTO era VALUES (random_id(), database_instance());
    RETURN current_era();
END $$;

-- The advisory lock that is held while adding a row to one owner's memory, since there is no row to lock yet.
CREATE FUNCTION memory_lock(tenant int, owner text, project text) RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN hashtextextended(project || ' ' || owner, tenant);

-- As in 0002, but a turn commits only in its router's era, on top of the turn that it was computed from, and while each
-- row of memory that it writes holds the expected value. No two turns may name the same row.
-- Gives nulls in another era. A turn's position is `base` plus its place.
CREATE FUNCTION commit_turns(
    tenants int[], ids uuid[], numbers int[], epochs int[], statuses text[], agents text[], states text[],
    event_ranges int[], message_ranges int[], trace_ranges int[], shapes bigint[], trace_ids uuid[],
    keys bytea[], digests bytea[], event_lists text[], trace_lists text[],
    new_projects text[], new_versions int[], users text[], new_keys bytea[], new_names bytea[],
    vault_places int[], vault_ids int[], vault_sealed bytea[],
    journal_places int[], journal_calls text[], journal_sealed bytea[],
    state_format smallint, lease interval, own_era int, heads bigint[], spent bigint[], notifying_places int[],
    memory_places int[], memory_owners text[], memory_projects text[], memory_paths text[],
    memory_expected bytea[], memory_keys bytea[], memory_sealed bytea[], memory_ttls interval[],
    thread_places int[], thread_hashes bytea[], thread_numbers int[], thread_names bytea[],
    OUT committed int[], OUT base bigint
) LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
AS $$
DECLARE
    size int := cardinality(ids);
    starts int := cardinality(array_remove(new_versions, NULL));
    shift bigint;
    conflicts int[] := '{}';
BEGIN
    SELECT transactions INTO shift FROM era, position_offset WHERE id = own_era AND instance = database_instance();
    IF NOT FOUND THEN
        RETURN;
    END IF;
    committed := '{}';

    -- With no turns, it tests that one could commit. The row lock is logged, so it waits for the disk and any standby.
    IF size = 0 THEN
        LOCK conversations, inbox, journal, vault IN ROW EXCLUSIVE MODE;
        PERFORM FROM position_offset FOR KEY SHARE;
    END IF;

    IF cardinality(memory_places) > 0 THEN
        -- Locking a row takes a transaction id, which must come after this lock. See `base` below.
        LOCK conversations IN ROW EXCLUSIVE MODE;
        conflicts := ARRAY(
            SELECT memory_places[m] FROM generate_series(1, cardinality(memory_places)) m
            LEFT JOIN LATERAL (
                SELECT ctid AS location FROM memory
                WHERE (tenant, owner, project, path) = (tenants[memory_places[m]], memory_owners[m], memory_projects[m], memory_paths[m]) LIMIT 1
            ) stored ON true
            WHERE CASE WHEN location IS NULL
                THEN memory_expected[m] IS NULL
                    AND pg_try_advisory_xact_lock(memory_lock(tenants[memory_places[m]], memory_owners[m], memory_projects[m]))
                ELSE (
                    SELECT CASE WHEN expires_at < now() THEN NULL ELSE wrapped_key END IS NOT DISTINCT FROM memory_expected[m]
                    FROM memory WHERE ctid = location FOR UPDATE SKIP LOCKED
                )
            END IS NOT TRUE
        );
    END IF;

    -- Subscripts cost a lone turn much less than unnesting each array.
    IF starts < size THEN
        WITH updated AS (
            UPDATE conversations c
            SET done = done + 1, accepted = greatest(accepted, done + 1), status = statuses[n], state = states[n],
                format = state_format, events = event_ranges[size + n], trace_events = trace_ranges[size + n],
                head = (pg_current_xact_id()::text::bigint + shift) * 1024 + n,
                tokens_today = spent[n] + CASE WHEN tokens_today > 0 AND updated_at >= date_trunc('day', now(), 'UTC')
                    THEN tokens_today ELSE 0 END,
                -- Expiring is no activity, so it does not put off the conversation's deletion.
                updated_at = CASE WHEN statuses[n] = 'completed' AND message_ranges[n] = message_ranges[size + n]
                    THEN updated_at ELSE now() END,
                lease_until = CASE WHEN accepted > done + 1 THEN now() + lease END
            FROM generate_series(1, size) n, LATERAL (
                SELECT ctid FROM conversations
                WHERE new_versions[n] IS NULL AND n <> ALL (conflicts) AND tenant = tenants[n] AND id = ids[n] AND done = numbers[n] AND head = heads[n]
                    AND format <= state_format AND CASE WHEN epochs[n] IS NULL THEN accepted = done ELSE lease_epoch = epochs[n] END
                FOR NO KEY UPDATE SKIP LOCKED
            ) locked
            WHERE c.ctid = locked.ctid
                AND (keys[n] IS NULL OR (SELECT turn FROM turns WHERE tenant = tenants[n] AND conversation = ids[n] AND idempotency_key = keys[n]) IS NULL)
            RETURNING CASE WHEN accepted > done THEN -n ELSE n END AS place
        )
        SELECT ARRAY(TABLE updated) INTO committed;
    END IF;

    IF starts > 0 THEN
        WITH inserted AS (
            INSERT INTO conversations (tenant, id, version_id, user_id, name, wrapped_key, accepted, done, events, trace_events, format, status, state, has_old_turns, head)
            SELECT tenants[n], ids[n], new_versions[n], users[n], new_names[n], new_keys[n], 1, 1,
                event_ranges[size + n], trace_ranges[size + n], state_format, statuses[n], states[n], false,
                (pg_current_xact_id()::text::bigint + shift) * 1024 + n
            FROM generate_series(1, size) n
            WHERE new_versions[n] IS NOT NULL AND new_versions[n] = (SELECT version_id FROM projects WHERE tenant = tenants[n] AND name = new_projects[n])
                AND n <> ALL (conflicts) AND substr(new_keys[n], 1, 4) = ANY (ARRAY(SELECT fingerprint FROM master_keys))
            -- Two batches that race for the same names then cannot deadlock.
            ORDER BY tenants[n], new_names[n]
            ON CONFLICT (tenant, name) WHERE name IS NOT NULL DO NOTHING
            RETURNING array_position(ids, id)
        )
        SELECT committed || ARRAY(TABLE inserted) INTO committed;
    END IF;

    -- The transaction takes its id only after its lock on `conversations`, which is how readers of traces know of it.
    base := (pg_current_xact_id()::text::bigint + shift) * 1024;
    INSERT INTO turns (tenant, conversation, turn, position, at, shape, trace_id, first_event, first_trace_event, first_message, end_message,
                       idempotency_key, request_digest, status, agent, events, trace, user_id)
    SELECT tenants[n], ids[n], numbers[n], base + n, clock_timestamp(), shapes[n], trace_ids[n],
           event_ranges[n] + 1, trace_ranges[n] + 1, message_ranges[n], message_ranges[size + n],
           keys[n], digests[n], statuses[n], agents[n], event_lists[n], trace_lists[n], users[n]
    FROM (SELECT abs(unnest(committed)) AS n) written;

    IF cardinality(vault_ids) > 0 THEN
        INSERT INTO vault (tenant, conversation, id, sealed)
        SELECT tenants[v.place], ids[v.place], v.id, v.sealed FROM unnest(vault_places, vault_ids, vault_sealed) v (place, id, sealed)
        WHERE v.place = ANY (committed) OR -v.place = ANY (committed);
    END IF;

    IF cardinality(array_remove(epochs, NULL)) > 0 THEN
        DELETE FROM inbox USING unnest(committed) place
        WHERE epochs[abs(place)] IS NOT NULL
            AND (tenant, conversation, turn) = (tenants[abs(place)], ids[abs(place)], numbers[abs(place)]);
    END IF;

    IF cardinality(journal_places) > 0 THEN
        INSERT INTO journal (tenant, conversation, turn, call, sealed)
        SELECT tenants[j.place], ids[j.place], numbers[j.place], j.call, j.sealed FROM unnest(journal_places, journal_calls, journal_sealed) j (place, call, sealed)
        WHERE j.place = ANY (committed) OR -j.place = ANY (committed)
        ON CONFLICT (tenant, conversation, turn, call) DO UPDATE SET sealed = excluded.sealed;
    END IF;

    -- A row that was added just before its advisory lock was had makes the insert fail, and the turns then commit singly.
    IF cardinality(memory_places) > 0 THEN
        WITH swaps AS MATERIALIZED (
            SELECT m, (
                SELECT ctid FROM memory
                WHERE (tenant, owner, project, path) = (tenants[memory_places[m]], memory_owners[m], memory_projects[m], memory_paths[m])
                    AND CASE WHEN expires_at < now() THEN NULL ELSE wrapped_key END IS NOT DISTINCT FROM memory_expected[m]
            ) AS location
            FROM generate_series(1, cardinality(memory_places)) m
            WHERE memory_places[m] = ANY (committed) OR -memory_places[m] = ANY (committed)
        ), updated AS (
            UPDATE memory SET wrapped_key = memory_keys[m], sealed = memory_sealed[m], expires_at = now() + memory_ttls[m]
            FROM swaps WHERE memory.ctid = location AND memory_sealed[m] IS NOT NULL
        ), deleted AS (
            DELETE FROM memory USING swaps WHERE memory.ctid = location AND memory_sealed[m] IS NULL
        )
        INSERT INTO memory (tenant, owner, project, path, wrapped_key, sealed, expires_at)
        SELECT tenants[memory_places[m]], memory_owners[m], memory_projects[m], memory_paths[m], memory_keys[m], memory_sealed[m], now() + memory_ttls[m]
        FROM swaps WHERE location IS NULL AND memory_sealed[m] IS NOT NULL;
    END IF;

    IF cardinality(thread_places) > 0 THEN
        INSERT INTO thread_conversations (tenant, conversation, thread, number, sealed_name)
        SELECT tenants[t.place], ids[t.place], t.hash, t.number, t.name
        FROM unnest(thread_places, thread_hashes, thread_numbers, thread_names) t (place, hash, number, name)
        WHERE t.place = ANY (committed);
    END IF;

    IF cardinality(notifying_places) > 0 THEN
        INSERT INTO event_webhooks (tenant, conversation, next_turn, end_turn)
        SELECT tenants[n], ids[n], numbers[n], numbers[n] + 1 FROM unnest(notifying_places) n
        WHERE n = ANY (committed) OR -n = ANY (committed)
        ON CONFLICT (tenant, conversation) DO UPDATE SET end_turn = excluded.end_turn;
    END IF;
END $$;

-- These two are as in 0002, but a lease's epoch is random.
CREATE OR REPLACE FUNCTION accept_turns(
    tenants int[], ids uuid[], keys bytea[], digests bytea[], inputs bytea[], takes_lease boolean[],
    lease interval, most_waiting int, own_format smallint
) RETURNS TABLE (place bigint, number int, epoch int, known_digest bytea) LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
AS $$
DECLARE
    held bigint[];
BEGIN
    -- The keys are read by a later statement, whose snapshot has all that came before these locks.
    held := ARRAY(
        SELECT min(t.nth) FROM unnest(tenants, ids) WITH ORDINALITY t (tenant, id, nth),
            LATERAL (SELECT FROM conversations WHERE tenant = t.tenant AND id = t.id FOR NO KEY UPDATE SKIP LOCKED) locked
        GROUP BY t.tenant, t.id
    );
    RETURN QUERY WITH seen AS MATERIALIZED (
        SELECT nth, c.ctid AS location, c.accepted - c.done AS waiting, c.format > own_format AS is_newer, known.turn, known.request_digest,
            takes_lease[nth] AND c.accepted = c.done AS leases
        FROM unnest(held) nth
        CROSS JOIN LATERAL (SELECT ctid, accepted, done, format FROM conversations WHERE tenant = tenants[nth] AND id = ids[nth] LIMIT 1) c
        LEFT JOIN LATERAL (
            SELECT turn, request_digest FROM turns WHERE tenant = tenants[nth] AND conversation = ids[nth] AND idempotency_key = keys[nth]
            UNION ALL
            SELECT turn, request_digest FROM inbox
            WHERE c.accepted > c.done AND tenant = tenants[nth] AND conversation = ids[nth] AND idempotency_key = keys[nth]
            LIMIT 1
        ) known ON true
    ), updated AS (
        UPDATE conversations c
        SET accepted = accepted + 1, format = own_format, lease_epoch = CASE WHEN waiting = 0 THEN random_id() ELSE lease_epoch END,
            lease_until = CASE WHEN leases THEN now() + lease WHEN waiting > 0 THEN lease_until END
        FROM seen WHERE c.ctid = location AND NOT is_newer AND turn IS NULL AND waiting < most_waiting
        RETURNING nth, accepted - 1 AS turn, CASE WHEN leases THEN lease_epoch END AS own_epoch
    ), stored AS (
        INSERT INTO inbox (tenant, conversation, turn, attempts, idempotency_key, request_digest, sealed)
        SELECT tenants[nth], ids[nth], turn, (own_epoch IS NOT NULL)::int, keys[nth], digests[nth], inputs[nth] FROM updated
    )
    SELECT nth, turn, own_epoch, NULL::bytea FROM updated
    UNION ALL
    SELECT nth, CASE WHEN is_newer THEN -1 ELSE turn END, NULL, request_digest FROM seen
    WHERE is_newer OR turn IS NOT NULL OR waiting >= most_waiting;
END $$;

CREATE OR REPLACE FUNCTION claim_turns(tenants int[], ids uuid[], most bigint, lease interval, own_format smallint)
RETURNS SETOF begun_turn LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
AS $$
DECLARE
    epochs int[];
BEGIN
    IF cardinality(ids) = 0 THEN
        SELECT array_agg(tenant), array_agg(conversation) INTO tenants, ids FROM (SELECT DISTINCT tenant, conversation FROM inbox) waiting;
    END IF;
    WITH taken AS (
        UPDATE conversations c SET lease_epoch = random_id(), lease_until = now() + lease, format = own_format
        FROM (
            SELECT free.ctid AS location FROM unnest(tenants, ids) named (tenant, id), LATERAL (
                SELECT ctid FROM conversations
                WHERE (tenant, id) = (named.tenant, named.id) AND accepted > done AND format <= own_format
                    AND (lease_until IS NULL OR lease_until < now())
                FOR NO KEY UPDATE SKIP LOCKED
            ) free LIMIT most
        ) found_free
        WHERE c.ctid = location RETURNING c.tenant, c.id, c.lease_epoch
    )
    SELECT array_agg(tenant), array_agg(id), array_agg(lease_epoch) INTO tenants, ids, epochs FROM taken;
    RETURN QUERY SELECT * FROM begin_turns(tenants, ids, epochs);
END $$;

SELECT ensure_era();
