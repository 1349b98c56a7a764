-- +goose Up

-- Flows become a row for each batch. Migration 25 is in Go, in store/flows: it
-- packs the rows of flows into this table, and can be interrupted.
DROP TABLE flow_sums, flow_batches;

-- Rows are only ever appended. A flow's n is the number of the entry that vouches
-- for it, times 2^20, plus its place in the batch. The columns before flows sum
-- them up, so that a search opens only the batches that can match.
CREATE TABLE flow_batches (
    engagement_id text NOT NULL,
    first_n       bigint NOT NULL,
    last_n        bigint NOT NULL,
    vm            text NOT NULL,
    during        tstzrange NOT NULL,
    runs          text[] NOT NULL,
    verdicts      text[] NOT NULL,
    -- These are of both ends, as the target saw them.
    addresses     inet[] NOT NULL,
    ports         integer[] NOT NULL,
    -- In the form of package flowpack, which is compressed.
    flows         bytea NOT NULL,
    PRIMARY KEY (engagement_id, last_n)
);
ALTER TABLE flow_batches ALTER flows SET STORAGE EXTERNAL, ALTER ports SET STORAGE EXTERNAL;
CREATE INDEX ON flow_batches USING gist (during);
CREATE INDEX ON flow_batches (vm, last_n);
CREATE INDEX flow_batches_blocked ON flow_batches (engagement_id, last_n) WHERE verdicts @> '{blocked}';

-- The batches that the table tried does not hold yet, which is now all of them.
CREATE TABLE unfolded (
    engagement_id text NOT NULL,
    first_n       bigint NOT NULL,
    last_n        bigint NOT NULL,
    PRIMARY KEY (engagement_id, last_n)
);

-- Its ports are now merged in Go, and kept in the form of flows.Ports.
TRUNCATE tried;
ALTER TABLE tried DROP ports, ADD ports bytea NOT NULL;
ALTER TABLE tried ALTER ports SET STORAGE EXTERNAL;
DROP AGGREGATE port_union (int4multirange);
