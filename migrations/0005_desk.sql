ALTER TABLE escalations
    -- Copied here so that the queue is sorted, filtered and counted without a join.
    ADD project text NOT NULL DEFAULT '',
    -- From 0 for critical to 3 for low.
    ADD urgency smallint NOT NULL DEFAULT 2,
    -- The credential that holds the case. `claimed_by` is the name that the customer sees.
    ADD holder_id text,
    ADD holder_name text,
    ADD resolver_id text,
    ADD resolver_name text,
    -- The turn that resolved it.
    ADD end_turn int,
    -- The numbers of the customer's messages that no holder has read.
    ADD unread int[] NOT NULL DEFAULT '{}';

UPDATE escalations e
SET project = v.project,
    urgency = CASE substring(e.details FROM '"priority":"(\w+)"') WHEN 'critical' THEN 0 WHEN 'high' THEN 1 WHEN 'low' THEN 3 ELSE 2 END
FROM conversations c JOIN project_versions v ON (v.tenant, v.id) = (c.tenant, c.version_id)
WHERE (c.tenant, c.id) = (e.tenant, e.conversation);

CREATE INDEX escalations_by_urgency ON escalations (tenant, status, urgency, id);
