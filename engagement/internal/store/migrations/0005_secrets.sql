-- +goose Up

-- Every column named sealed is encrypted with the server's key, which is not here.

-- An engagement has a keyring from its first need of one until it is closed.
CREATE TABLE keyrings (
    engagement_id text PRIMARY KEY REFERENCES engagements,
    sealed        bytea NOT NULL,
    -- changes counts those to its secrets, so that workers know when to ask again.
    changes       bigint NOT NULL DEFAULT 0,
    tool_bytes    bigint NOT NULL DEFAULT 0
);

-- Setting a key again makes a new row, with a new n.
CREATE TABLE secrets (
    n             bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    engagement_id text NOT NULL REFERENCES engagements,
    key           text NOT NULL,
    minter        text NOT NULL,
    hosts         text[],
    header        text NOT NULL,
    actor         text NOT NULL,
    created       timestamptz NOT NULL,
    expires       timestamptz NOT NULL,
    sealed        bytea,
    PRIMARY KEY (engagement_id, key)
);

-- What a VM was given outlasts the secret, since the VM and its forks may still
-- print it. run is empty for what the VM was made with.
CREATE TABLE issued_secrets (
    n             bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    engagement_id text NOT NULL REFERENCES engagements,
    vm            text NOT NULL,
    run           text NOT NULL,
    key           text NOT NULL,
    secret        bigint NOT NULL,
    brokered      boolean NOT NULL,
    sealed        bytea NOT NULL,
    PRIMARY KEY (vm, run, key)
);
CREATE INDEX ON issued_secrets (engagement_id);

-- Like flows and queries, these are appended by COPY and numbered by the log.
CREATE TABLE proxy_requests (
    n             bigint NOT NULL,
    engagement_id text NOT NULL,
    vm            text NOT NULL,
    batch         bigint NOT NULL,
    run           text NOT NULL,
    at            timestamptz NOT NULL,
    name          text NOT NULL,
    port          integer NOT NULL,
    tls           boolean NOT NULL,
    method        text NOT NULL,
    path          text NOT NULL,
    abridged      boolean NOT NULL,
    address       inet,
    status        integer NOT NULL,
    tool_source   boolean NOT NULL,
    replayed      boolean NOT NULL,
    secrets       text[],
    verdict       text NOT NULL,
    code          text NOT NULL,
    line          integer NOT NULL,
    reason        text NOT NULL,
    revision      integer NOT NULL,
    count         bigint NOT NULL,
    PRIMARY KEY (engagement_id, n)
);
CREATE INDEX proxy_requests_refused ON proxy_requests (vm, at) WHERE verdict <> 'allowed';
