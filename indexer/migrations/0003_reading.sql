-- Where the index begins, and how its writer fares.

-- Written once. The index has the events of `first_slot` and of all slots after it.
CREATE TABLE origin (
    only_row BIGINT PRIMARY KEY CHECK (only_row = 1),
    first_slot BIGINT NOT NULL,
    -- The chain's time when the index began from the accounts. Null if it has every event.
    restored_at BIGINT
);

-- The accounts, while an index that begins from them is reading them.
CREATE TABLE staged_accounts (
    key BYTEA PRIMARY KEY,
    record BYTEA NOT NULL
);

-- `seen_at` is by the writer's own clock, and the head is the newest that the nodes have shown it.
CREATE TABLE health (
    only_row BIGINT PRIMARY KEY CHECK (only_row = 1),
    seen_at BIGINT NOT NULL,
    fault BYTEA,
    head_slot BIGINT NOT NULL,
    head_time BIGINT NOT NULL,
    head_seen_at BIGINT NOT NULL
);

-- The last periodic comparison with the chain's accounts, as the API serves it.
CREATE TABLE comparison (
    only_row BIGINT PRIMARY KEY CHECK (only_row = 1),
    finished_at BIGINT NOT NULL,
    report BYTEA NOT NULL
);
