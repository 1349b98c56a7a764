//go:build linux

package egress_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"golang.org/x/sys/unix"

	"engage/egress"
)

// overlay gives a file other text until the test ends. TestMain has made the mounts private.
func overlay(t *testing.T, path, text string) {
	t.Helper()
	source := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(source, []byte(text), 0o600))
	must(t, unix.Mount(source, path, "", unix.MS_BIND, ""))
	t.Cleanup(func() { must(t, unix.Unmount(path, unix.MNT_DETACH)) })
}

func TestExcludedNamesResolveAsOnTheHost(t *testing.T) {
	r := newRig(t)
	seen := r.Host(t, "target", "203.0.113.0/24").Capture(t)
	r.Host(t, "dns", "192.0.2.53").DNS(t, "192.0.2.53:53", "both.example.com. A 203.0.113.11")
	// As with systemd-resolved, only the stub knows whom to ask about the client's domain.
	r.DNS(t, "127.0.0.53:53", "split.example.com. A 203.0.113.9", "both.example.com. A 203.0.113.12")
	overlay(t, "/etc/resolv.conf", "nameserver 127.0.0.53\n")
	overlay(t, "/etc/hosts", "# 203.0.113.7 listed.example.com\r\n203.0.113.10\tlisted Listed.Example.com. # 2027\r\n")
	v := r.start(named(revision(t, 1, "targets: [203.0.113.0/24]\nexclude: [split.example.com, listed.example.com, both.example.com]")))
	for _, address := range []string{"203.0.113.9:7", "203.0.113.10:7", "203.0.113.11:7", "203.0.113.12:7"} {
		if v.arrives(seen, address) {
			t.Errorf("%s, the address of an excluded name, was reached", address)
		}
	}
	if !v.arrives(seen, "203.0.113.7:7") {
		t.Error("the rest of the range is shut")
	}
}

func TestAnExcludedNameWithNoAddressHoldsTheGuestUntilTheScopeSaysSo(t *testing.T) {
	r := newRig(t)
	seen := r.Host(t, "target", "203.0.113.0/24").Capture(t)
	server := r.Host(t, "dns", "192.0.2.53").DNS(t, "192.0.2.53:53")
	const unsaid, said = "targets: [203.0.113.0/24]\nexclude: [db.example.com]", "targets: [203.0.113.0/24]\nexclude: [{host: db.example.com, no_address: true}]"
	v := r.create()
	must(t, v.Apply(named(revision(t, 1, unsaid))))
	if err := v.authorize(); err == nil || !strings.Contains(err.Error(), "no_address: true") || v.arrives(seen, "203.0.113.9:7") {
		t.Fatalf("with an excluded name that does not resolve: %v", err)
	}
	must(t, v.Apply(named(revision(t, 2, said))))
	if must(t, v.authorize()); !v.arrives(seen, "203.0.113.9:7") {
		t.Error("the guest is still held")
	}
	must(t, v.Apply(named(revision(t, 3, unsaid))))
	if v.authorize() == nil || v.arrives(seen, "203.0.113.9:7") {
		t.Error("the word was taken back, and the guest is not held")
	}

	server.Set(t, "db.example.com. A 203.0.113.9")
	if v = r.start(named(revision(t, 4, said))); v.arrives(seen, "203.0.113.9:7") {
		t.Error("the name has an address after all, and it is open")
	}
}

func TestAGuestsOwnNameIsNoAttempt(t *testing.T) {
	v := newRig(t).start(revision(t, 1, twoHosts))
	for _, row := range []struct {
		name string
		kind uint16
		want string
	}{
		{"engage", dns.TypeA, "NOERROR 127.0.0.1"},
		{"engage", dns.TypeAAAA, "NOERROR"},
		{"localhost", dns.TypeMX, "NOERROR"},
		{"2.0.0.240.in-addr.arpa", dns.TypePTR, "NXDOMAIN"},
	} {
		if got := v.ask("udp", "240.0.0.1:53", row.name, row.kind); got != row.want {
			t.Errorf("%s: got %q, want %q", row.name, got, row.want)
		}
	}
	v.ask("udp", "240.0.0.1:53", "engage.example.com", dns.TypeA)
	if queries := v.whole().Queries; len(queries) != 1 || queries[0].Verdict != egress.Blocked {
		t.Errorf("want only the last query on the record: %+v", queries)
	}
}
