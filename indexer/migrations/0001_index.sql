-- Addresses are base58, hashes hex and times Unix seconds. No amount is an SQL integer, since a u64
-- or a u128 does not fit one: a `state` column holds the program's own type in Borsh, and an amount
-- that SQL must sort is 20 digits of text. The other columns repeat what queries filter by.
-- No key crosses programs, because each program's history is read with its own cursor.

CREATE TABLE deployment (
    only_row BIGINT PRIMARY KEY CHECK (only_row = 1),
    id TEXT NOT NULL
);

-- Everything before this slot and time is indexed.
CREATE TABLE progress (
    only_row BIGINT PRIMARY KEY CHECK (only_row = 1),
    slot BIGINT NOT NULL,
    chain_time BIGINT NOT NULL,
    io_supply TEXT NOT NULL,
    emission_vault TEXT NOT NULL
);

CREATE TABLE cursors (
    program TEXT PRIMARY KEY,
    signature TEXT NOT NULL
);

CREATE TABLE events (
    signature TEXT NOT NULL,
    ordinal BIGINT NOT NULL,
    slot BIGINT NOT NULL,
    happened_at BIGINT NOT NULL,
    name TEXT NOT NULL,
    account TEXT NOT NULL,
    sequence BIGINT NOT NULL,
    PRIMARY KEY (signature, ordinal)
);

-- The last event applied for each account.
CREATE TABLE sequences (
    account TEXT PRIMARY KEY,
    sequence BIGINT NOT NULL
);

CREATE TABLE totals (
    name TEXT PRIMARY KEY,
    amount TEXT NOT NULL
);

CREATE TABLE network (
    only_row BIGINT PRIMARY KEY CHECK (only_row = 1),
    state BYTEA NOT NULL
);

CREATE TABLE classes (
    address TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    memory_mib BIGINT NOT NULL,
    state BYTEA NOT NULL
);

CREATE TABLE tokens (
    mint TEXT PRIMARY KEY,
    state BYTEA NOT NULL
);

CREATE TABLE devices (
    address TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    class TEXT NOT NULL,
    processors BIGINT NOT NULL,
    country TEXT NOT NULL,
    registered_at BIGINT NOT NULL,
    retired_at BIGINT,
    closed_at BIGINT,
    state BYTEA NOT NULL
);
CREATE INDEX devices_by_age ON devices (registered_at, address);
CREATE INDEX devices_by_owner ON devices (owner, registered_at, address);

CREATE TABLE positions (
    device TEXT NOT NULL,
    holder TEXT NOT NULL,
    state BYTEA NOT NULL,
    PRIMARY KEY (device, holder)
);
CREATE INDEX positions_by_holder ON positions (holder, device);

CREATE TABLE slashes (
    device TEXT NOT NULL,
    sequence BIGINT NOT NULL,
    opened_at BIGINT NOT NULL,
    ended_at BIGINT,
    -- Null unless the case was executed.
    burned TEXT,
    state BYTEA NOT NULL,
    PRIMARY KEY (device, sequence)
);

-- One row for each root posted. A vetoed hour can be posted again, so the hour is not the key.
CREATE TABLE epochs (
    sequence BIGINT PRIMARY KEY,
    hour BIGINT NOT NULL,
    signature TEXT NOT NULL,
    vetoed_at BIGINT,
    -- Null until the epoch file is indexed.
    verdicts BYTEA,
    state BYTEA NOT NULL
);
CREATE INDEX epochs_by_hour ON epochs (hour, sequence);
CREATE INDEX epochs_without_file ON epochs (sequence) WHERE verdicts IS NULL AND vetoed_at IS NULL;

CREATE TABLE epoch_files (
    hash TEXT PRIMARY KEY,
    bytes BYTEA NOT NULL
);

-- The lines of the roots that stand. Every key holds the hour, so the table can be partitioned by it.
CREATE TABLE epoch_lines (
    hour BIGINT NOT NULL,
    device TEXT NOT NULL,
    verdict TEXT NOT NULL,
    -- Null unless the hour's attestation tree holds the device.
    attested_proven_hour BIGINT,
    state BYTEA NOT NULL,
    PRIMARY KEY (hour, device)
);
CREATE INDEX epoch_lines_by_device ON epoch_lines (device, hour, verdict);

CREATE TABLE claimants (
    wallet TEXT PRIMARY KEY,
    destination TEXT NOT NULL,
    claimed TEXT NOT NULL
);

CREATE TABLE listings (
    device TEXT PRIMARY KEY,
    price TEXT NOT NULL,
    occupant TEXT,
    state BYTEA NOT NULL
);
CREATE INDEX free_listings_by_price ON listings (price, device) WHERE occupant IS NULL;

CREATE TABLE clusters (
    address TEXT PRIMARY KEY,
    renter TEXT NOT NULL,
    signature TEXT NOT NULL,
    opened_at BIGINT NOT NULL,
    ended_at BIGINT,
    closed_at BIGINT,
    state BYTEA NOT NULL
);
CREATE INDEX clusters_by_age ON clusters (opened_at, address);
CREATE INDEX clusters_by_renter ON clusters (renter, opened_at, address);

CREATE TABLE leases (
    address TEXT PRIMARY KEY,
    cluster TEXT NOT NULL,
    device TEXT NOT NULL,
    reserved_at BIGINT NOT NULL,
    ended_at BIGINT,
    end_reason TEXT,
    decline_text TEXT,
    closed_at BIGINT,
    state BYTEA NOT NULL
);
CREATE INDEX leases_by_cluster ON leases (cluster, reserved_at, address);
CREATE INDEX leases_by_device ON leases (device, ended_at);

CREATE TABLE lots (
    address TEXT PRIMARY KEY,
    state BYTEA NOT NULL
);

CREATE TABLE inference_batches (
    -- The lease and its event's sequence number.
    id TEXT PRIMARY KEY,
    lease TEXT NOT NULL,
    cluster TEXT NOT NULL,
    device TEXT NOT NULL,
    anchored_at BIGINT NOT NULL,
    signature TEXT NOT NULL,
    state BYTEA NOT NULL
);
CREATE INDEX inference_batches_by_age ON inference_batches (anchored_at, id);
CREATE INDEX inference_batches_by_cluster ON inference_batches (cluster, anchored_at, id);
