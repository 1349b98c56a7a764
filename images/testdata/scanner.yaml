# A team's own toolkit: the web scanners, one more, and a word list.
version: 1
name: scanner
description: The web tools and our scanner.
extends: web
packages:
  - unzip
  - g++
files:
  - url: https://downloads.example.com/scanner_3.4.10_linux_amd64.zip
    sha256: 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08
    to: /opt/scanner.zip
  - path: bin/report.sh
    to: /usr/local/bin/report
    executable: true
setup:
  - unzip -q /opt/scanner.zip scanner -d /usr/local/bin
  - "scanner -version"
