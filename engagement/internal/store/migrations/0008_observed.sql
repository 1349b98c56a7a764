-- +goose Up

ALTER TABLE flows ADD server_name text NOT NULL DEFAULT '', ADD router_replies bigint NOT NULL DEFAULT 0;

-- Before version 15, range_agg takes ranges and no multiranges.
CREATE AGGREGATE port_union (int4multirange) (SFUNC = multirange_union, STYPE = int4multirange, INITCOND = '{}');
