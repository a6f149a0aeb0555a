-- The callback that a conversation waits for from a remote agent, and when that wait is over.
CREATE TABLE callback_deadlines (
    tenant int NOT NULL,
    conversation uuid NOT NULL,
    callback text NOT NULL,
    due_at timestamptz NOT NULL,
    PRIMARY KEY (tenant, conversation),
    FOREIGN KEY (tenant, conversation) REFERENCES conversations ON DELETE CASCADE
);
CREATE INDEX callback_deadlines_by_time ON callback_deadlines (due_at);
