-- Named threads, and the turns that are owed to a project's event webhook.

-- The key that hashes a tenant's thread names. Without one, a phone number could be found by trying them all.
CREATE TABLE thread_keys (
    tenant int PRIMARY KEY REFERENCES tenants ON DELETE CASCADE,
    wrapped_key bytea NOT NULL,
    master_key bytea GENERATED ALWAYS AS (substr(wrapped_key, 1, 4)) STORED REFERENCES master_keys
);

-- A thread is nothing but its conversations, so it goes with the last of them.
CREATE TABLE thread_conversations (
    tenant int NOT NULL,
    conversation uuid NOT NULL,
    -- A keyed hash of the project and the thread's name.
    thread bytea NOT NULL,
    number int NOT NULL,
    -- Under the conversation's key. A webhook gives it back, so that a bridge need store nothing.
    sealed_name bytea NOT NULL,
    PRIMARY KEY (tenant, conversation),
    UNIQUE (tenant, thread, number),
    FOREIGN KEY (tenant, conversation) REFERENCES conversations ON DELETE CASCADE
);

-- The one conversation in which a thread's message may run.
CREATE TABLE thread_messages (
    tenant int NOT NULL,
    -- A keyed hash of the thread and the message's idempotency key.
    key bytea NOT NULL,
    conversation uuid NOT NULL,
    PRIMARY KEY (tenant, key),
    FOREIGN KEY (tenant, conversation) REFERENCES conversations ON DELETE CASCADE
);
CREATE INDEX thread_messages_by_conversation ON thread_messages (tenant, conversation);

-- The turns from `next_turn` up to, and not including, `end_turn` are owed. One row for them all keeps them in order.
CREATE TABLE event_webhooks (
    tenant int NOT NULL,
    conversation uuid NOT NULL,
    next_turn int NOT NULL,
    end_turn int NOT NULL,
    attempts int NOT NULL DEFAULT 0,
    due_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant, conversation),
    FOREIGN KEY (tenant, conversation) REFERENCES conversations ON DELETE CASCADE
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000);
CREATE INDEX event_webhooks_by_due_time ON event_webhooks (due_at);
