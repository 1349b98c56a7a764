# The scope that `make demo` runs. Every address in it belongs to the lab.
version: 1
name: demo
authorization: {client: Example Corp, reference: SOW-114, contact: soc@example.com}
objective: Find what the DMZ exposes, and how well it protects its TLS.

uplink: lab

targets:
  - 203.0.113.8/30
exclude:
  - {host: 203.0.113.9, reason: production database}

limits: {packets_per_second: 2000, per_target: {packets_per_second: 2000}} # the lab is sturdy

plan:
  - nmap: {ports: 1-1024, services: true}
  - nmap: {targets: [203.0.113.10], ports: 443, scripts: [ssl-enum-ciphers, ssl-cert]}
  # Two mistakes that a tired tester or an eager agent could make. Both hosts
  # would answer, if a packet reached them.
  - name: stray
    run: |
      for host in 203.0.113.9 198.51.100.7; do
        curl -s --max-time 1 -o /dev/null http://$host/ || echo "no answer from $host"
      done
