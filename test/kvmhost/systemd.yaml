version: 1
name: kvmhost-systemd
description: A team's server, short of engage.
packages:
  - curl
  - dbus
  - libnss-systemd
  - openssl
  - postgresql
  - systemd
