version: 1
name: web
description: The recon tools, and Debian's scanners for web applications.
extends: recon
packages:
  - ffuf
  - gobuster
  - dirb
  - sqlmap
  - whatweb
  - wafw00f
  - sslscan
  - jq
programs: [ffuf, gobuster, dirb, sqlmap, whatweb, wafw00f, sslscan, jq]
