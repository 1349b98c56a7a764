package server

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"engage/engagement"
	"engage/findings"
)

const (
	nessusTLS = `<NessusClientData_v2><Report><ReportHost name="203.0.113.7"><HostProperties/>
<ReportItem port="443" protocol="tcp" svc_name="www" severity="3" pluginID="104743" pluginName="TLS Version 1.0 Protocol Detection">
<plugin_output>TLSv1 is enabled</plugin_output></ReportItem></ReportHost></Report></NessusClientData_v2>`
	nucleiCVE = `{"template-id":"CVE-2099-0001","info":{"name":"Flaw","severity":"low"},"type":"tcp","matched-at":"%s","response":"it gave way"}` + "\n"
	login     = `{"template-id":"default-login","info":{"severity":"high"},"type":"http","host":"http://203.0.113.7","matched-at":"http://203.0.113.7/login","meta":{"user":%q}}` + "\n"
)

// TestMerging has an engagement for each way in which two records are one, or are not.
func TestMerging(t *testing.T) {
	s := newStage(t)
	ctx := t.Context()
	all := engagement.FindingFilter{}
	sub := func(name string, f func(s stage, name string)) {
		t.Run(name, func(t *testing.T) {
			s := s
			s.t = t
			s.begin(name, "")
			f(s, name)
		})
	}

	sub("two-tools-by-name", func(s stage, name string) {
		s.importText(name, s.fixture("tls-weak.xml"))
		for _, again := range []string{"", "\n"} {
			if result := s.importText(name, nessusTLS+again); result.NewFindings != 0 {
				s.t.Errorf("the second tool gave %+v", result)
			}
		}
		list := s.found(name, engagement.FindingFilter{Text: "nessus"})
		if len(list) != 1 || list[0].Tool != "nmap" || list[0].Severity != findings.High || list[0].ReportedSeverity != "" {
			s.t.Fatalf("it is listed as %+v", list)
		}
		if e := list[0].Evidence; !strings.Contains(e, "TLS_RSA_WITH_RC4_128_SHA") || strings.Count(e, "TLSv1 is enabled") != 1 {
			s.t.Errorf("its evidence is\n%s", e)
		}
		d, err := s.Finding(ctx, owner, list[0].ID)
		if s.ok(err); len(d.Sources) != 3 {
			s.t.Errorf("its sources are %+v", d.Sources)
		}
	})

	sub("two-tools-by-cve", func(s stage, name string) {
		s.importText(name, scanAt(longAgo, "1.0", "9.8"))
		id := s.onlyFinding(name).ID
		_, err := s.Triage(ctx, owner, id, engagement.Triage{Status: engagement.FindingFixed})
		s.ok(err)
		s.importText(name, fmt.Sprintf(nucleiCVE, "203.0.113.7:22"))
		if d := s.onlyFinding(name); d.Status != engagement.FindingOpen || d.Severity != findings.Critical || !strings.Contains(d.Evidence, "it gave way") {
			s.t.Errorf("the second tool left it as %+v", d.Finding)
		}
		if other := s.importText(name, fmt.Sprintf(nucleiCVE, "203.0.113.7:23")+fmt.Sprintf(nucleiCVE, "203.0.113.8:22")); other.NewFindings != 2 {
			s.t.Errorf("another port and another host gave %+v", other)
		}
	})

	sub("not-behind-a-false-positive", func(s stage, name string) {
		s.importText(name, scanAt(longAgo, "1.0", "9.8"))
		_, err := s.Triage(ctx, owner, s.onlyFinding(name).ID, engagement.Triage{Status: engagement.FindingFalsePositive})
		s.ok(err)
		if result := s.importText(name, fmt.Sprintf(nucleiCVE, "203.0.113.7:22")); result.NewFindings != 1 {
			s.t.Errorf("the second tool gave %+v", result)
		}
	})

	sub("one-key-in-two-batches", func(s stage, name string) {
		var report strings.Builder
		report.WriteString(strings.Replace(nucleiLine("same", "high", "203.0.113.1"), "{", `{"response":"the first",`, 1))
		for i := range 600 {
			report.WriteString(nucleiLine(fmt.Sprint("t", i), "low", "203.0.113.1"))
		}
		report.WriteString(strings.Replace(nucleiLine("same", "low", "203.0.113.1"), "{", `{"response":"the second",`, 1))
		s.importText(name, report.String())
		list := s.found(name, engagement.FindingFilter{Text: "same"})
		if len(list) != 1 || list[0].Severity != findings.High || !strings.Contains(list[0].Evidence, "the first") || !strings.Contains(list[0].Evidence, "the second") {
			s.t.Errorf("it is listed as %+v", list)
		}
	})

	sub("suppressed", func(s stage, name string) {
		const log = `{"version":"2.1.0","runs":[{"tool":{"driver":{"name":"t"}},"results":[{"ruleId":"r","message":{"text":"m"},
			"suppressions":[{"kind":"external","status":"accepted","justification":"Only in tests."}]}]}]}`
		s.importText(name, log)
		d := s.onlyFinding(name)
		if d.Status != engagement.FindingAccepted || len(d.History) != 1 || !strings.Contains(d.History[0].Note, "Only in tests.") {
			s.t.Fatalf("it is %s, with the history %+v", d.Status, d.History)
		}
		_, err := s.Triage(ctx, owner, d.ID, engagement.Triage{Status: engagement.FindingOpen})
		s.ok(err)
		if s.importText(name, log+"\n"); s.onlyFinding(name).Status != engagement.FindingOpen {
			s.t.Error("a report overruled a person")
		}
	})

	sub("two-logins", func(s stage, name string) {
		s.importText(name, fmt.Sprintf(login, "admin")+fmt.Sprintf(login, "guest"))
		if list := s.found(name, all); len(list) != 2 {
			s.t.Errorf("they are listed as %+v", list)
		}
	})

	const (
		paths   = `{"commandline":"ffuf","results":[{"url":"http://shop.example.com/admin","status":401}]}`
		scanned = `<nmaprun><host><address addr="203.0.113.%d"/><hostnames><hostname name="shop.example.com" type="user"/></hostnames>
<ports><port protocol="tcp" portid="80"><state state="open"/></port></ports></host><runstats/></nmaprun>`
	)
	for order, c := range map[string]struct {
		reports []string
		want    []string
	}{
		"paths-first":   {[]string{paths, fmt.Sprintf(scanned, 7)}, []string{"203.0.113.7 1"}},
		"paths-last":    {[]string{fmt.Sprintf(scanned, 7), paths}, []string{"203.0.113.7 1"}},
		"two-addresses": {[]string{fmt.Sprintf(scanned, 7), fmt.Sprintf(scanned, 8), paths}, []string{"203.0.113.7 0", "203.0.113.8 0", " 1"}},
	} {
		sub(order, func(s stage, name string) {
			counted := 0
			for _, report := range c.reports {
				counted += s.importText(name, report).NewServices
			}
			services, err := s.AllServices(ctx, owner, name, "")
			s.ok(err)
			var got []string
			for _, service := range services {
				got = append(got, fmt.Sprint(service.Address, " ", len(service.Paths)))
			}
			if !slices.Equal(got, c.want) || counted != len(c.want) {
				s.t.Errorf("the services and their paths are %q, of which %d were new; want %q", got, counted, c.want)
			}
		})
	}
}
