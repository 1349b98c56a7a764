version: 1
name: recon
description: Port scans, DNS, TLS and the ordinary clients. The default.
packages:
  - nmap
  - curl
  - bind9-dnsutils
  - openssl
  - netcat-openbsd
  - git
  - python3
  - python3-pip
  - python-is-python3
  - nano
  - vim-tiny
  - less
  - openssh-client
  - tnftp
  - smbclient
  - redis-tools
  - postgresql-client
  - mariadb-client-core
  - socat
  - tcpdump
  - unzip
programs: [nmap, curl, dig, openssl, nc, socat, tcpdump, ssh, ftp, smbclient, redis-cli, psql, mysql, git, unzip, nano, vi, less, python, python3, pip]
