package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"engage/engagement"
	"engage/test/bench/figure"
	"engage/test/lab"
	"engage/test/rig"
	"engage/web/client"
)

// scanRate is in probes a second. The caps stand a third above it, as above a plan's.
const scanRate = 3000

var openPort = regexp.MustCompile(`(\d+)/open/tcp`)

// BenchmarkScan times nmap on every TCP port of one host: as `engage run`, from the
// command's start until its record is sealed, and on this host with no VM.
func BenchmarkScan(b *testing.B) {
	lab.NeedRoot(b)
	site := lab.New(b)
	shop := site.Host(b, "shop", rig.Web)
	shop.HTTP(b, ":80", nil)
	shop.HTTP(b, ":65535", nil)
	s := rig.New(b, lab.NewNamespace(b))
	s.Must(b, "uplink", "add", "lab", "--namespace", site.Path())
	s.Open(b, name, fmt.Sprintf("uplink: lab\ntargets: [%s]\nlimits: {packets_per_second: %d, per_target: {packets_per_second: %[2]d}}", rig.Web, scanRate*4/3))
	s.Must(b, "run", name, "--", "true") // reads the template through

	nmap := strings.Fields(fmt.Sprintf("nmap -n -Pn -sS -p- --max-rate %d -oG - %s", scanRate, rig.Web))
	timed := func(scan func() string) func() float64 {
		return func() float64 {
			var report string
			ms := figure.Milliseconds(func() { report = scan() })
			if open := openPort.FindAllString(report, -1); !slices.Equal(open, []string{"80/open/tcp", "65535/open/tcp"}) || !strings.Contains(report, "closed (65533)") {
				b.Errorf("the scan missed something: %s", report)
			}
			return ms
		}
	}
	scans := 0
	for b.Loop() {
		scans++
		figure.Pair("a full TCP scan of one host",
			timed(func() string { return s.Must(b, append([]string{"run", name, "--"}, nmap...)...) }),
			timed(func() string { return site.Run(b, nmap[0], nmap[1:]...) }))
	}

	probes := map[int]int{}
	for f, err := range client.All(engagement.Pages(b.Context(), s.Client(b, "").Flows, name, engagement.FlowFilter{})) {
		if must(b, err); f.Verdict == engagement.Allowed {
			probes[f.Port]++
		}
	}
	for port := 1; port <= 65535; port++ {
		if probes[port] < scans {
			b.Fatalf("after %d scans, the record has %d flows to port %d", scans, probes[port], port)
		}
	}
}
