package plan

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"engage/scope"
)

func TestSchedule(t *testing.T) {
	schedule := planOf(t, `targets:
- 192.0.2.0/30
- {host: www.example.com, ports: [443, 8443]}
- "*.example.org"
- 2001:db8::/64
- 2001:db8::7
- {host: 198.51.100.1, approval: true}
- {host: 198.51.100.2, ports: [22]}
- {host: shop.example.com, shared: true}
exclude: [{host: 192.0.2.1, ports: [443]}]
toolkit: web
plan:
- nmap: {ports: [80, 443]}
- {name: nmap.2, run: echo hello}
- {name: few, nmap: {ports: 80, targets: [a.example.org, 192.0.2.2/31, 203.0.113.1]}}`)
	var batches, untested []string
	for _, b := range schedule.Batches {
		batches = append(batches, fmt.Sprint(b.Name, " ", option(b, "-p"), " ", slices.Contains(b.Argv, "-6"), strings.Fields(b.Files[hostsFile])))
		same(t, "report", option(b, "-oX") == "/engage/out/"+b.Name+".xml", b.Argv[0] == "nmap")
		same(t, "toolkit", b.Toolkit, "web")
	}
	for _, u := range schedule.Untested {
		untested = append(untested, u.Step+" "+u.Target)
	}
	same(t, "batches", batches, []string{
		"resolve  false []",
		"nmap.1 80,443 false [192.0.2.0 192.0.2.2/31]",
		"nmap.3 80 false [192.0.2.1]",
		"nmap.4 80,443 true [2001:db8::7]",
		"nmap.5 443 false [www.example.com]",
		"nmap.2  false []",
		"few 80 false [a.example.org 192.0.2.2/31]",
	})
	same(t, "run", schedule.Batches[5].Argv, []string{"bash", "-c", "echo hello"})
	same(t, "untested", untested, []string{
		"nmap *.example.org", "nmap 2001:db8::/64", "nmap 198.51.100.1", "nmap 198.51.100.2", "nmap shop.example.com", "few 203.0.113.1",
	})
}

func TestCommonPortsStayInScope(t *testing.T) {
	var got []string
	for _, b := range planOf(t, "targets: [192.0.2.1, {host: 192.0.2.2, ports: [22, 50000-61000]}]\n"+
		"exclude: [{host: 192.0.2.1, ports: [80]}]\nplan: [{nmap: {udp: true}}]").Batches {
		got = append(got, b.Argv[3]+" "+option(b, "-p")+" "+option(b, "--top-ports"))
	}
	same(t, "ports", got, []string{"-sS 1-79,81-65535 1000", "-sU 1-65535 100", "-sS 22,50000-61000 "})
}

func TestBatchesFitCapsAndTimeout(t *testing.T) {
	for limits, most := range map[string]float64{
		"{}":                                     1000,
		"{packets_per_second: 1000000}":          1e6,
		"{per_target: {packets_per_second: 20}}": 20,
		"{bandwidth: 80kbit, run_timeout: 10m}":  100,
	} {
		probes := 0
		for _, b := range planOf(t, "targets: [192.0.2.0/26]\nplan: [{nmap: {ports: all, services: true}}]\nlimits: "+limits).Batches {
			slowest, _ := strconv.ParseFloat(option(b, "--min-rate"), 64)
			fastest, _ := strconv.ParseFloat(option(b, "--max-rate"), 64)
			if worst := float64(b.Hosts*b.Ports*mostTries) / slowest; slowest > fastest || fastest >= most || worst > b.Timeout.Seconds() || b.Estimate > b.Timeout {
				t.Fatalf("%s: %v on %d hosts may take %.0f s", limits, b.Argv, b.Hosts, worst)
			}
			probes += b.Hosts * b.Ports
		}
		same(t, limits, probes, 64*65535)
	}
}

func TestEndlessPlanIsCutAndSaysSo(t *testing.T) {
	schedule := planOf(t, "targets: [{host: 10.0.0.0/8, wide: true, reason: r}]\nplan: [{nmap: {ports: all}}]")
	if len(schedule.Batches) != maxBatches || len(schedule.Untested) != 1 || !strings.Contains(schedule.Untested[0].Target, "from 10.0.") {
		t.Errorf("got %d batches, and untested %v", len(schedule.Batches), schedule.Untested)
	}
}

func option(b Batch, name string) string {
	if i := slices.Index(b.Argv, name); i >= 0 {
		return b.Argv[i+1]
	}
	return ""
}

func parse(t *testing.T, body string) *scope.Scope {
	t.Helper()
	s, err := scope.Parse([]byte("name: test\nauthorization: {reference: SOW-1}\n" + body))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func planOf(t *testing.T, body string) Schedule { return Of(parse(t, body)) }

func same(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestScriptsThatHarmOrStrayRunOnlyByName(t *testing.T) {
	const but = " and not dos and not external and not broadcast and not ftp-bounce and not dns-recursion"
	for scripts, want := range map[string]string{
		"[vuln]":                         "vuln" + but,
		"[http-*, all]":                  "http-*" + but + ",all" + but,
		"true":                           "default" + but,
		"[http-robots.txt, ftp-bounce]":  "http-robots.txt,ftp-bounce",
		"[vuln, smb-vuln-ms08-067, dos]": "vuln" + but + ",smb-vuln-ms08-067,dos",
	} {
		schedule := planOf(t, "targets: [192.0.2.1]\nplan: [{nmap: {ports: [80], scripts: "+scripts+"}}]")
		same(t, scripts, option(schedule.Batches[0], "--script"), want)
		same(t, scripts, option(schedule.Batches[0], "--script-args"), "vulns.showall")
	}
}

func TestEachHostIsPacedByItsOwnCap(t *testing.T) {
	s := parse(t, `targets: [{host: 192.0.2.1, packets_per_second: 20}, 192.0.2.0/30, {host: 192.0.2.3, packets_per_second: 800},
  {host: a.example, packets_per_second: 40}, b.example]
plan: [discover, nmap]`)
	known := &Known{Addresses: map[string][]netip.Addr{"a.example": {netip.MustParseAddr("192.0.2.2")}, "b.example": {netip.MustParseAddr("198.51.100.1")}}}
	var got []string
	for _, stage := range Stages(s) {
		for _, b := range stage.Schedule(s, known).Batches {
			if b.Argv[0] == "nmap" && b.Hosts > 0 {
				got = append(got, b.Argv[2]+" "+strings.Join(strings.Fields(b.Files[hostsFile]), ",")+" at "+option(b, "--max-rate"))
			}
		}
	}
	same(t, "batches", got, []string{
		"-sn 192.0.2.0 at 750", "-sn 192.0.2.2 at 30",
		"-Pn 192.0.2.3 at 600", "-Pn b.example,192.0.2.0 at 225", "-Pn a.example,192.0.2.2 at 30", "-Pn 192.0.2.1 at 15",
	})
}
