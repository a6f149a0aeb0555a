-- The index for finding conversations by their words. A turn's commit never touches it: routers fill it afterwards.
--
-- A row covers the turns whose positions are in [low, high), at most 256 of them. In `words`, a word's "positions" are
-- the turns that hold it, so `'a' <0> 'b'` asks whether one turn has both. A search reads the turns of each row that
-- matches or has no `words`, and those past the last row, so its results never depend on how far the index has got.
CREATE TABLE search_blocks (
    tenant int NOT NULL REFERENCES tenants ON DELETE CASCADE,
    low bigint NOT NULL,
    high bigint NOT NULL,
    words tsvector,
    PRIMARY KEY (tenant, high)
);
-- Compressing would cost more than building.
ALTER TABLE search_blocks ALTER words SET STORAGE EXTERNAL;
CREATE INDEX cleared_search_blocks ON search_blocks (tenant, high) WHERE words IS NULL;

-- An erased turn's words leave the index in the same transaction, and so do those of a turn in which a secret was concealed.
CREATE FUNCTION clear_search_blocks() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
BEGIN
    -- A router holds this lock from reading turns until it has stored their words.
    PERFORM pg_advisory_xact_lock(hashtext('baton search'), tenant) FROM (SELECT DISTINCT tenant FROM changed) own;
    UPDATE search_blocks SET words = NULL WHERE words IS NOT NULL AND ctid = ANY (ARRAY(
        SELECT block.ctid FROM changed, LATERAL (
            SELECT ctid, low FROM search_blocks WHERE tenant = changed.tenant AND high > position ORDER BY high LIMIT 1
        ) block WHERE low <= position
    ));
    RETURN NULL;
END $$;

CREATE TRIGGER turns_erased AFTER DELETE ON turns REFERENCING OLD TABLE AS changed EXECUTE FUNCTION clear_search_blocks();
CREATE TRIGGER turns_rewritten AFTER UPDATE ON turns REFERENCING OLD TABLE AS changed EXECUTE FUNCTION clear_search_blocks();
