version: 1
name: recon
description: Port scans, DNS and TLS. The default.
packages:
  - nmap
  - curl
  - bind9-dnsutils
  - openssl
  - netcat-openbsd
  - git
  - python3
  - python3-pip
