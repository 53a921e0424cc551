-- Amounts are millionths of a dollar, and times are seconds since 1970. A `sealed` column is encrypted.

CREATE TABLE cloud (wallet TEXT PRIMARY KEY, network TEXT NOT NULL);

CREATE TABLE accounts (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    -- It numbers the account's jobs and ledger entries.
    sequence BIGINT NOT NULL DEFAULT 0,
    -- These two are sums of the ledger.
    credit BIGINT NOT NULL DEFAULT 0,
    held BIGINT NOT NULL DEFAULT 0,
    low_credit BIGINT NOT NULL,
    created_at BIGINT NOT NULL
);

CREATE TABLE people (email TEXT PRIMARY KEY, password_hash TEXT NOT NULL);

CREATE TABLE members (
    account TEXT NOT NULL,
    email TEXT NOT NULL,
    role TEXT NOT NULL,
    joined_at BIGINT NOT NULL,
    PRIMARY KEY (account, email)
);
CREATE INDEX members_by_email ON members (email);

CREATE TABLE invitations (
    id TEXT PRIMARY KEY,
    hash BYTEA NOT NULL UNIQUE,
    account TEXT NOT NULL,
    role TEXT NOT NULL,
    made_by TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    used_by TEXT
);
CREATE INDEX invitations_by_account ON invitations (account);

CREATE TABLE keys (
    id TEXT PRIMARY KEY,
    hash BYTEA NOT NULL UNIQUE,
    account TEXT NOT NULL,
    -- It is empty for a key that the operator made.
    email TEXT NOT NULL,
    name TEXT NOT NULL,
    scope TEXT NOT NULL,
    spending_limit BIGINT,
    committed BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL,
    -- Only a sign-in expires.
    expires_at BIGINT,
    revoked_at BIGINT
);
CREATE INDEX keys_by_account ON keys (account, email);

CREATE TABLE secrets (
    account TEXT NOT NULL,
    name TEXT NOT NULL,
    sealed BYTEA NOT NULL,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (account, name)
);

CREATE TABLE replies (
    account TEXT NOT NULL,
    idempotency_key TEXT NOT NULL,
    request_hash BYTEA NOT NULL,
    sealed BYTEA NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (account, idempotency_key)
);
CREATE INDEX replies_by_age ON replies (created_at);

CREATE TABLE uploads (id TEXT PRIMARY KEY, account TEXT NOT NULL, bytes BIGINT NOT NULL, used_at BIGINT NOT NULL);
CREATE INDEX uploads_by_account ON uploads (account);

-- What was submitted in one call: a job, or a sweep.
CREATE TABLE batches (
    id TEXT PRIMARY KEY,
    account TEXT NOT NULL,
    -- It is wiped once every job has ended.
    sealed BYTEA,
    upload TEXT,
    width BIGINT,
    budget BIGINT,
    -- The most that an hour of one of its jobs may cost, where `max_price` is not the limit.
    most_hourly BIGINT,
    committed BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL
);
CREATE INDEX unwiped_batches ON batches (upload) WHERE sealed IS NOT NULL;

CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    account TEXT NOT NULL,
    number BIGINT NOT NULL,
    batch TEXT NOT NULL,
    -- Its place in a sweep.
    item BIGINT,
    name TEXT,
    image TEXT NOT NULL,
    hours BIGINT NOT NULL,
    sealed_env BYTEA NOT NULL,
    email TEXT NOT NULL,
    api_key TEXT NOT NULL,
    -- The jobs of one lane want the same machines, so only the oldest looks for one.
    lane TEXT NOT NULL,
    -- It is the same for each submission of one job.
    fingerprint TEXT NOT NULL,
    state TEXT NOT NULL,
    -- The process that works on it.
    owner TEXT,
    -- The name of the reason for which it is to be stopped.
    stop TEXT,
    note TEXT,
    cluster TEXT,
    sealed_booking BYTEA,
    retry TEXT,
    added_hours BIGINT NOT NULL DEFAULT 0,
    log_bytes BIGINT NOT NULL DEFAULT 0,
    log_marks TEXT,
    cost BIGINT NOT NULL DEFAULT 0,
    exit_code BIGINT,
    error_name TEXT,
    error_message TEXT,
    created_at BIGINT NOT NULL,
    -- It moves on when a lost machine puts the job back in the queue.
    queued_at BIGINT NOT NULL,
    started_at BIGINT,
    ended_at BIGINT,
    files_removed_at BIGINT
);
CREATE UNIQUE INDEX jobs_by_account ON jobs (account, number);
CREATE INDEX jobs_by_state ON jobs (account, state, number);
CREATE INDEX jobs_by_name ON jobs (account, name, number);
CREATE INDEX jobs_by_batch ON jobs (batch, number);
CREATE INDEX jobs_by_batch_and_state ON jobs (batch, state, cost);
CREATE INDEX queued_jobs ON jobs (lane, account, number) WHERE state = 'queued';
CREATE INDEX active_jobs ON jobs (owner, stop) WHERE state IN ('starting', 'running');
CREATE INDEX live_jobs ON jobs (fingerprint) WHERE ended_at IS NULL;
CREATE INDEX jobs_with_files ON jobs (ended_at) WHERE files_removed_at IS NULL;

-- Why a lane's jobs wait.
CREATE TABLE lanes (id TEXT PRIMARY KEY, note TEXT NOT NULL);

-- A part with no content is in the object store.
CREATE TABLE log_parts (
    job TEXT NOT NULL,
    start BIGINT NOT NULL,
    bytes BIGINT NOT NULL,
    content BYTEA,
    PRIMARY KEY (job, start)
);

CREATE TABLE rentals (
    cluster TEXT PRIMARY KEY,
    account TEXT NOT NULL,
    job TEXT NOT NULL,
    sealed_record BYTEA,
    allowance TEXT NOT NULL,
    -- This one is by the chain's clock.
    start_deadline BIGINT NOT NULL,
    -- What has been taken from the credit for it, and how much of that is spent.
    committed BIGINT NOT NULL DEFAULT 0,
    charged BIGINT NOT NULL DEFAULT 0,
    hourly BIGINT NOT NULL,
    -- Why its next hour cannot be funded.
    warning_name TEXT,
    warning TEXT,
    -- Set while its node may have a last save that the store lacks.
    owes_volume_since BIGINT,
    closed_at BIGINT
);
CREATE INDEX owing_rentals ON rentals (owes_volume_since) WHERE owes_volume_since IS NOT NULL;
CREATE INDEX open_rentals ON rentals (account) WHERE closed_at IS NULL;

-- Each row moves an amount from one book to another, so the books always add up to zero.
CREATE TABLE ledger (
    account TEXT NOT NULL,
    number BIGINT NOT NULL,
    kind TEXT NOT NULL,
    from_book TEXT NOT NULL,
    to_book TEXT NOT NULL,
    amount BIGINT NOT NULL CHECK (amount > 0),
    -- A cluster, a transaction's signature, a payment, or the operator's words.
    reference TEXT NOT NULL,
    job TEXT,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (account, number)
);
CREATE INDEX ledger_by_reference ON ledger (reference);
CREATE INDEX ledger_by_job ON ledger (account, job, number);

CREATE TABLE usage (
    account TEXT NOT NULL,
    day TEXT NOT NULL,
    email TEXT NOT NULL,
    name TEXT NOT NULL,
    amount BIGINT NOT NULL,
    PRIMARY KEY (account, day, email, name)
);

CREATE TABLE payments (
    id TEXT PRIMARY KEY,
    account TEXT NOT NULL,
    amount BIGINT NOT NULL,
    state TEXT NOT NULL,
    session TEXT,
    intent TEXT UNIQUE,
    -- What the ledger has of it.
    credited BIGINT NOT NULL DEFAULT 0,
    refunded BIGINT NOT NULL DEFAULT 0,
    disputed BIGINT NOT NULL DEFAULT 0,
    -- A refund that has left the credit, and that Stripe has not been seen to have.
    pending_refund TEXT,
    pending_amount BIGINT NOT NULL DEFAULT 0,
    -- It counts the signs that Stripe's view may have changed.
    signs BIGINT NOT NULL DEFAULT 0,
    due_at BIGINT,
    created_at BIGINT NOT NULL
);
CREATE INDEX payments_by_account ON payments (account, created_at);
CREATE INDEX due_payments ON payments (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE deposits (
    account TEXT NOT NULL,
    mint TEXT NOT NULL,
    token_account TEXT NOT NULL,
    balance BIGINT NOT NULL DEFAULT 0,
    changed_at BIGINT NOT NULL DEFAULT 0,
    shown_at BIGINT NOT NULL,
    read_signature TEXT,
    read_slot BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (account, mint)
);

CREATE TABLE webhooks (
    id TEXT PRIMARY KEY,
    account TEXT NOT NULL,
    sealed_url BYTEA NOT NULL,
    last_error TEXT,
    created_at BIGINT NOT NULL
);
CREATE INDEX webhooks_by_account ON webhooks (account);

CREATE TABLE deliveries (
    id TEXT PRIMARY KEY,
    webhook TEXT NOT NULL,
    body TEXT NOT NULL,
    tries BIGINT NOT NULL DEFAULT 0,
    due_at BIGINT NOT NULL
);
CREATE INDEX deliveries_by_webhook ON deliveries (webhook, due_at);
