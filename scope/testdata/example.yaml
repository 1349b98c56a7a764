version: 1
name: harbour
authorization: {client: Example Corp, reference: SOW-114, contact: soc@example.com}
objective: List the services that the perimeter offers.
window:
  start: 2027-01-11
  end: 2027-01-22
  timezone: Europe/Berlin
  hours: Mon-Fri 08:00-18:00
  blackouts: [{start: 2027-01-15 12:00, end: 2027-01-15 14:00}]
targets:
  - 203.0.113.0/24
  - 2001:db8:5::/64
  - "*.app.example.com"
  - {host: 10.0.5.0/24, ports: [22, 8000-8100, udp/53, icmp]}
  - {host: 10.0.9.4, approval: true}
  - {host: shop.example.com, ports: [443], shared: true}
  - {host: api.example.com, methods: [GET], paths: [/v2/], requests_per_second: 5}
exclude:
  - 203.0.113.9
  - {host: 203.0.113.10, ports: [5432], reason: production database}
tool_sources: [packages.example.com]
tool_uplink: host
dns: {zones: [corp.example.com], networks: [10.0.0.0/16]}
limits: {packets_per_second: 2000, bandwidth: 10Mbit, total_egress: 5GiB, per_target: {packets_per_second: 200}}
uplink: client-vpn
isolation: hardware
toolkit: recon
plan:
  - nmap: {ports: 1-1024, services: true}
  - {name: shop, run: "curl -sS https://shop.example.com/", toolkit: web, timeout: 1m}
