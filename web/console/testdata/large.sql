-- Fills the one engagement with 100 runs, 256 hosts, 2,560 services, some
-- findings, and up to 1,000 batches of 100 requests, sent a batch a second.
CREATE TEMP TABLE e AS SELECT id AS engagement_id, timestamptz '2027-01-11 08:00Z' AS t FROM engagements;

INSERT INTO vms (id, engagement_id, toolkit, snapshot, memory_mib, cpus, disk_mib, scope, kept, planned, ttl, actor, actor_id, created, state, started, ended, sealed)
SELECT 'vm-' || i, engagement_id, 'recon', '', 512, 1, 2048, '', false, true, '1h', 'owner', 'owner', t, 'ended', t, t + '1h', true
FROM e, generate_series(0, 99) i;

INSERT INTO runs (id, engagement_id, vm, argv, dir, timeout_seconds, stdin, continues, actor, actor_id, reason, step, created, state, started, ended, exit_code)
SELECT 'run-' || i, engagement_id, 'vm-' || i, '{nmap,-sV,-iL,targets.txt}', '', 3600, false, '', 'owner', 'owner', '', 'nmap', t, 'finished',
    t + i * interval '10s', t + (i + 1) * interval '10s', 0
FROM e, generate_series(0, 99) i;

INSERT INTO hosts (engagement_id, key, address, hostname, doc, run, first_seen, last_seen, out_of_scope)
SELECT engagement_id, 'host-' || i, inet '203.0.113.0' + i, '', jsonb_build_object('address', '203.0.113.' || i, 'up', true), 'run-0', t, t, false
FROM e, generate_series(0, 255) i;

INSERT INTO services (engagement_id, key, address, hostname, doc, run, first_seen, last_seen, out_of_scope)
SELECT engagement_id, 'service-' || i, inet '203.0.113.0' + i / 10, '',
    jsonb_build_object('address', '203.0.113.' || i / 10, 'port', 440 + i % 10, 'protocol', 'tcp', 'name', 'http'), 'run-0', t, t, false
FROM e, generate_series(0, 2559) i;

INSERT INTO findings (engagement_id, key, address, hostname, doc, run, first_seen, last_seen, out_of_scope, id, title, search, severity, added_by)
SELECT engagement_id, 'finding-' || i, inet '203.0.113.0' + i % 256, '',
    jsonb_build_object('title', title, 'severity', severity, 'address', '203.0.113.' || i % 256, 'port', 443, 'protocol', 'tcp', 'tool', 'nmap',
        'description', repeat('What the weakness is. ', 20), 'evidence', repeat(md5(i::text), 20)),
    'run-' || i % 100, t, t, false, 'find-' || i, title, lower(title) || ' 203.0.113.' || i % 256, severity, ''
FROM e, generate_series(0, :findings - 1) i,
    LATERAL (SELECT 'The service accepts the weak cipher ' || i AS title, ('{info,low,medium,high,critical}'::text[])[1 + i % 5] AS severity) f;

INSERT INTO proxy_requests (n, engagement_id, vm, batch, run, at, name, port, tls, method, path, abridged, address, status, tool_source, replayed,
    verdict, code, line, reason, revision, count, via)
SELECT ((100 + i / 100)::bigint << 20) + 1000 + i % 100, engagement_id, 'vm-' || i / 1000, i / 100, 'run-' || i / 1000, t + i * interval '10ms',
    '203.0.113.' || i % 256, 443, false, 'GET', '/page/' || i, false, inet '203.0.113.0' + i % 256, 404, false, false, 'allowed', 'target', 4, '', 1, 1, 'wire'
FROM e, generate_series(0, :batches * 100 - 1) i;
