package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"engage/engagement"
	"engage/test/bench/figure"
	"engage/test/lab"
	"engage/test/rig"
	"engage/vm"
	"engage/web/client"
)

// A counter is a web server that has no pages, and times the requests for them.
type counter struct {
	mu          sync.Mutex
	count       int
	first, last time.Time
}

func (c *counter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.count, c.last = c.count+1, time.Now(); c.count == 1 {
		c.first = c.last
	}
	http.NotFound(w, r)
}

// take returns how many came in each second, and in all, and starts again.
func (c *counter) take() (rate float64, count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	count, c.count = c.count, 0
	return float64(count) / c.last.Sub(c.first).Seconds(), count
}

// BenchmarkRequests runs this host's ffuf in a VM of the whole product, whose requests
// go to Postgres meanwhile, and in a bare VM whose tap ends at the web server.
func BenchmarkRequests(b *testing.B) {
	lab.NeedRoot(b)
	program, err := os.ReadFile("/usr/bin/ffuf")
	must(b, err)
	const words = 2000
	var (
		list   bytes.Buffer
		server counter
	)
	for i := range words {
		fmt.Fprintf(&list, "page%d\n", i)
	}
	files := []engagement.File{{Path: "/engage/ffuf", Data: program}, {Path: "/engage/words", Data: list.Bytes()}}
	ffuf := strings.Fields("/engage/ffuf -s -w /engage/words -u http://" + rig.Web + "/FUZZ")

	direct := lab.NewNamespace(b)
	direct.Run(b, "sh", "-ec", `ip tuntap add tap0 mode tap vnet_hdr; ip link set tap0 address 02:65:6e:67:00:01 up
		ip address add 240.0.0.1/30 dev tap0; ip address add `+rig.Web+` dev lo`)
	go http.Serve(direct.Listen(b, ":80"), &server) //nolint:errcheck // until the listener is closed
	x := newBare(b, direct)
	bare, err := x.host.Restore(b.Context(), vm.Spec{ID: "bare", From: x.template, Namespace: direct.Path(), Tap: "tap0", TTL: 30 * time.Minute})
	must(b, err)

	site := lab.New(b)
	site.Host(b, "shop", rig.Web).HTTP(b, ":80", &server)
	s := rig.New(b, lab.NewNamespace(b))
	s.Must(b, "uplink", "add", "lab", "--namespace", site.Path())
	s.Open(b, name, "uplink: lab\ntargets: ["+rig.Web+"]\nlimits: {packets_per_second: 1000000, per_target: {packets_per_second: 1000000}}")
	guarded, api := s.Must(b, "vm", "create", name), s.Client(b, "")
	for _, f := range files {
		must(b, bare.WriteFile(b.Context(), f.Path, 0o755, bytes.NewReader(f.Data)))
		must(b, api.WriteFile(b.Context(), guarded, f.Path, "", bytes.NewReader(f.Data)))
	}
	s.Must(b, "vm", "exec", guarded, "--", "chmod", "+x", files[0].Path)

	sent := 0
	recorded := func() float64 {
		s.Must(b, append([]string{"vm", "exec", guarded, "--"}, ffuf...)...)
		rate, count := server.take()
		sent += count
		return rate
	}
	unrecorded := func() float64 {
		must(b, run(b.Context(), bare, io.Discard, ffuf...))
		rate, _ := server.take()
		return rate
	}
	recorded()
	unrecorded()
	for b.Loop() {
		figure.Pair("ffuf, with its requests recorded", recorded, unrecorded)
	}
	stored := 0
	for r, err := range client.All(engagement.Pages(b.Context(), api.Requests, name, engagement.RequestFilter{})) {
		if must(b, err); r.Status == http.StatusNotFound {
			stored++
		}
	}
	if stored != sent || sent < words {
		b.Errorf("the server had %d requests, and the record has %d", sent, stored)
	}
}
