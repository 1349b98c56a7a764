-- +goose Up

-- Every write that concerns an engagement first locks its row here. That one
-- rule orders claims, grants and changes of state, and leaves no deadlock.
CREATE TABLE engagements (
    n            bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    id           text PRIMARY KEY,
    name         text NOT NULL UNIQUE,
    state        text NOT NULL,
    state_reason text NOT NULL DEFAULT '',
    revision     integer NOT NULL,
    epoch        bigint NOT NULL DEFAULT 1,
    started      timestamptz NOT NULL,
    started_by   text NOT NULL,
    bytes_sent   bigint NOT NULL DEFAULT 0
);

CREATE TABLE revisions (
    engagement_id text NOT NULL REFERENCES engagements,
    number        integer NOT NULL,
    created       timestamptz NOT NULL,
    actor         text NOT NULL,
    reason        text NOT NULL,
    doc           jsonb NOT NULL,
    PRIMARY KEY (engagement_id, number)
);

-- Scope files, files for guests and artifacts, in parts that fit a message.
CREATE TABLE blobs (
    engagement_id text NOT NULL REFERENCES engagements,
    id            text NOT NULL,
    part          integer NOT NULL,
    data          bytea NOT NULL,
    PRIMARY KEY (engagement_id, id, part)
);

CREATE TABLE tokens (
    n             bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    id            text PRIMARY KEY,
    hash          bytea NOT NULL UNIQUE,
    name          text NOT NULL,
    -- The credential that it descends from, which is who it counts as when a
    -- second person is demanded.
    person        text NOT NULL,
    role          text NOT NULL,
    engagement_id text REFERENCES engagements,
    budget        jsonb NOT NULL,
    created       timestamptz NOT NULL,
    created_by    text NOT NULL,
    expires       timestamptz NOT NULL,
    revoked       timestamptz
);

CREATE TABLE workers (
    name      text PRIMARY KEY,
    hash      bytea NOT NULL,
    offer     jsonb NOT NULL DEFAULT '{}',
    draining  boolean NOT NULL DEFAULT false,
    leaving   boolean NOT NULL DEFAULT false,
    last_seen timestamptz
);

CREATE SEQUENCE grant_serials;

CREATE TABLE grants (
    engagement_id   text NOT NULL REFERENCES engagements,
    worker          text NOT NULL,
    expires         timestamptz NOT NULL,
    share           integer NOT NULL,
    held            integer NOT NULL,
    lowered         bigint NOT NULL,
    confirmed_epoch bigint NOT NULL,
    confirmed       timestamptz NOT NULL,
    PRIMARY KEY (engagement_id, worker)
);

CREATE TABLE vms (
    n             bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    id            text PRIMARY KEY,
    engagement_id text NOT NULL REFERENCES engagements,
    toolkit       text NOT NULL,
    snapshot      text NOT NULL,
    memory_mib    integer NOT NULL,
    cpus          integer NOT NULL,
    disk_mib      integer NOT NULL,
    scope         text NOT NULL,
    secrets       text[],
    record        boolean NOT NULL DEFAULT false,
    replay        boolean NOT NULL DEFAULT false,
    kept          boolean NOT NULL,
    planned       boolean NOT NULL,
    ttl           interval NOT NULL,
    labels        jsonb,
    actor         text NOT NULL,
    actor_id      text NOT NULL,
    created       timestamptz NOT NULL,

    state         text NOT NULL DEFAULT 'queued',
    state_reason  text NOT NULL DEFAULT '',
    worker        text NOT NULL DEFAULT '',
    offered       timestamptz,
    nonce         text NOT NULL DEFAULT '',
    tick          bigint NOT NULL DEFAULT 0,
    ending        text NOT NULL DEFAULT '',
    started       timestamptz,
    expires       timestamptz,
    ended         timestamptz,
    platform      jsonb,

    batch         bigint NOT NULL DEFAULT 0,
    counters      jsonb NOT NULL DEFAULT '{}',
    recorded      jsonb NOT NULL DEFAULT '{}',
    unaccounted   bigint NOT NULL DEFAULT 0,
    lost_batches  bigint NOT NULL DEFAULT 0,
    sealed        boolean NOT NULL DEFAULT false
);
CREATE INDEX ON vms (engagement_id, n);
CREATE INDEX ON vms (actor_id);
CREATE INDEX vms_alive ON vms (engagement_id, n) WHERE ended IS NULL;
CREATE INDEX vms_held ON vms (worker) WHERE ended IS NULL;

CREATE TABLE runs (
    n               bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    id              text PRIMARY KEY,
    engagement_id   text NOT NULL REFERENCES engagements,
    vm              text NOT NULL REFERENCES vms,
    argv            text[] NOT NULL,
    env             jsonb,
    secrets         text[],
    dir             text NOT NULL,
    timeout_seconds double precision NOT NULL,
    stdin           boolean NOT NULL,
    terminal        jsonb,
    pcap_bytes      bigint NOT NULL DEFAULT 0,
    files           jsonb,
    continues       text NOT NULL,
    labels          jsonb,
    actor           text NOT NULL,
    actor_id        text NOT NULL,
    reason          text NOT NULL,
    step            text NOT NULL,
    created         timestamptz NOT NULL,

    state           text NOT NULL DEFAULT 'queued',
    state_reason    text NOT NULL DEFAULT '',
    offered         timestamptz,
    nonce           text NOT NULL DEFAULT '',
    tick            bigint NOT NULL DEFAULT 0,
    ending          text NOT NULL DEFAULT '',
    revision        integer NOT NULL DEFAULT 0,
    started         timestamptz,
    ended           timestamptz,
    exit_code       integer,
    conditions      text[] NOT NULL DEFAULT '{}',
    chunks          integer NOT NULL DEFAULT 0,
    stdout_bytes    bigint NOT NULL DEFAULT 0,
    stderr_bytes    bigint NOT NULL DEFAULT 0,
    stdout_hash     bytea,
    stderr_hash     bytea,
    artifacts       jsonb NOT NULL DEFAULT '[]'
);
CREATE INDEX ON runs (engagement_id, n);
CREATE INDEX ON runs (vm);
CREATE INDEX ON runs (actor_id);
CREATE INDEX runs_active ON runs (vm) WHERE ended IS NULL;

CREATE TABLE chunks (
    run      text NOT NULL REFERENCES runs,
    number   integer NOT NULL,
    stream   text NOT NULL,
    "offset" bigint NOT NULL,
    at       timestamptz NOT NULL,
    data     bytea NOT NULL,
    PRIMARY KEY (run, number)
);

CREATE TABLE snapshots (
    n             bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    id            text PRIMARY KEY,
    engagement_id text NOT NULL REFERENCES engagements,
    vm            text NOT NULL REFERENCES vms,
    state         text NOT NULL,
    actor         text NOT NULL,
    note          text NOT NULL,
    created       timestamptz NOT NULL,
    worker        text NOT NULL,
    bytes         bigint NOT NULL DEFAULT 0,
    running       text[],
    held_secret   boolean NOT NULL DEFAULT false,
    recorded      boolean NOT NULL DEFAULT false
);
CREATE INDEX ON snapshots (engagement_id, n);

-- A tester's word on a VM or a snapshot, as a node of the attack tree.
CREATE TABLE marks (
    engagement_id text NOT NULL REFERENCES engagements,
    node          text PRIMARY KEY,
    note          text,
    outcome       text
);
