-- +goose Up

-- The host of a report that names none, as the person who imported it gave it.
ALTER TABLE sources ADD target text NOT NULL DEFAULT '';

-- What each report said, and when its scan saw that. Version 0.1 kept neither.
ALTER TABLE sightings ADD seen timestamptz, ADD tool text NOT NULL DEFAULT '', ADD severity text NOT NULL DEFAULT '';

-- When doc was seen and in which source, and the other tools' word for the same weakness.
ALTER TABLE findings ADD reported timestamptz, ADD reported_in text NOT NULL DEFAULT '', ADD also jsonb;

-- Leads from a weakness on a service to its findings. host is an address or a name.
CREATE TABLE weaknesses (
    engagement_id text NOT NULL,
    host          text NOT NULL,
    port          integer NOT NULL,
    kind          text NOT NULL,
    finding       text NOT NULL,
    PRIMARY KEY (engagement_id, host, port, kind, finding)
);

-- The findings of version 0.1 get the names that other tools' findings are matched by.
UPDATE findings SET doc = doc || jsonb_build_object('weakness', name) FROM (VALUES
    ('SSL 2.0 is accepted', 'ssl-2'), ('TLS 1.0 is accepted', 'tls-1.0'), ('TLS 1.1 is accepted', 'tls-1.1'),
    ('TLS suites without effective protection are accepted', 'tls-broken-suites'),
    ('TLS uses a Diffie-Hellman group under 2048 bits', 'tls-small-group'),
    ('TLS certificate has expired', 'certificate-expired'), ('TLS certificate is not valid yet', 'certificate-not-yet-valid'),
    ('TLS certificate has a weak key', 'certificate-weak-key'), ('TLS certificate has a weak signature', 'certificate-weak-signature'),
    ('TLS certificate is self-signed', 'certificate-self-signed'),
    ('SSH offers weak key exchange', 'ssh-kex_algorithms'), ('SSH offers weak ciphers', 'ssh-encryption_algorithms'),
    ('SSH offers weak message authentication', 'ssh-mac_algorithms'),
    ('SSH host key is weak (ssh-rsa)', 'ssh-key-ssh-rsa'), ('SSH host key is weak (ssh-dss)', 'ssh-key-ssh-dss'),
    ('SMB signing is not required', 'smb-signing'), ('SMB 1 is accepted', 'smb-1'),
    ('FTP allows anonymous login', 'ftp-anonymous'), ('HTTP TRACE is enabled', 'http-trace')
) AS known (title, name) WHERE findings.title = known.title AND added_by = '' AND doc->>'tool' = 'nmap';

INSERT INTO weaknesses
SELECT engagement_id, host,
    CASE WHEN doc->>'port' = '0' AND doc->>'tool' = 'nmap' AND doc->>'check' LIKE 'smb%' THEN 445 ELSE (doc->>'port')::integer END,
    coalesce(doc->>'weakness', (SELECT string_agg(cve, ' ' ORDER BY cve COLLATE "C") FROM jsonb_array_elements_text(doc->'cves') cve)), id
FROM findings, unnest(ARRAY[doc->>'address', hostname]) host
WHERE added_by = '' AND host <> '' AND doc ?| '{weakness,cves}' ON CONFLICT DO NOTHING;
