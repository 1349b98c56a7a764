#!/bin/sh
# Sets the packaged server up as docs/operating.md says, on a host that systemd has booted.
set -eu
trap '[ $? = 0 ] || journalctl --no-pager -o cat -n 40 -u "engage-*"' EXIT

await() {
	what=$1
	shift
	for _ in $(seq 60); do
		if "$@" >/dev/null 2>&1; then
			echo "ok: $what"
			return
		fi
		sleep 1
	done
	echo "never saw that $what"
	exit 1
}
certify() {
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj "/CN=$1" -addext subjectAltName=IP:127.0.0.1 \
		-out "$1.pem" -keyout "$1.key" 2>/dev/null
	cp "$1.pem" /etc/engage/tls/cert.pem
	cp "$1.key" /etc/engage/tls/key.pem
	chmod 600 /etc/engage/tls/*
}
serves() { curl -fsS --cacert "$1.pem" https://127.0.0.1:7070/readyz; }
logged() { journalctl -o cat -u engage-server | grep -q "$1"; }

dpkg -i engage_*.deb
await "Postgres runs" pg_isready
su postgres -c 'cd / && createuser engage && createdb -O engage engage'
install -d -m 700 /etc/engage
echo 'ENGAGE_POSTGRES=postgres:///engage?host=/run/postgresql' >/etc/engage/server.env
systemctl enable --now engage-server
await "the server runs without a certificate" curl -fsS http://127.0.0.1:7070/readyz
ENGAGE_SERVER=http://127.0.0.1:7070 ENGAGE_TOKEN=$(cat /var/lib/engage-server/server/owner-token) engage worker add scanner-1 >/dev/null

mkdir -m 700 /etc/engage/tls
certify first
await "it takes up a certificate whose key is root's alone" serves first
certify renewed
await "it takes up a renewed one" serves renewed

# The control: the server's account cannot read those files by itself.
echo 'FLAGS=--tls-cert /etc/engage/tls/cert.pem --tls-key /etc/engage/tls/key.pem' >>/etc/engage/server.env
systemctl restart engage-server
await "the key is out of the server's own reach" logged 'key.pem: permission denied'
