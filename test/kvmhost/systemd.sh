#!/bin/bash
# Takes boot.sh's place on a host that systemd boots. The job is the last unit to start.
cat >/etc/systemd/system/kvmhost.service <<'UNIT'
[Unit]
Wants=multi-user.target
After=multi-user.target

[Service]
WorkingDirectory=/kvmhost/job
ExecStart=bash -c 'stty -onlcr; sh ../command </dev/null 2>&1 | cat; printf "\\nkvmhost: exit status %%d\\n" $$PIPESTATUS'
StandardInput=tty
UNIT
ln -s /dev/null /etc/systemd/system/getty.target
chmod 1777 /tmp
exec /lib/systemd/systemd --unit=kvmhost.service --show-status=false
