package formats

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"engage/findings"
	"engage/findings/internal/bound"
)

type openvasResult struct {
	Name    string `xml:"name"`
	Created string `xml:"creation_time"`
	Host    struct {
		Address  string `xml:",chardata"`
		Hostname string `xml:"hostname"`
	} `xml:"host"`
	Port string `xml:"port"`
	NVT  struct {
		OID      string `xml:"oid,attr"`
		Name     string `xml:"name"`
		CVSS     string `xml:"cvss_base"`
		Tags     string `xml:"tags"`
		Solution string `xml:"solution"`
		CVEs     string `xml:"cve"` // these two became refs
		Xrefs    string `xml:"xref"`
		Refs     []struct {
			ID string `xml:"id,attr"`
		} `xml:"refs>ref"`
	} `xml:"nvt"`
	Threat      string `xml:"threat"`
	Severity    string `xml:"severity"`
	Quality     string `xml:"qod>value"`
	Description string `xml:"description"`
}

var (
	openvasMark = regexp.MustCompile(`<(?:scan_run_status|scan_start|report_format|nvt)\b`)
	// A port is "443/tcp", "general/tcp" for none, or in old versions "https (443/tcp)".
	openvasPort = regexp.MustCompile(`(\d+)/(\w+)`)
)

func isOpenVAS(s *sample) bool {
	return s.isDocument(s.root == "report" && openvasMark.Match(s.document) || s.root == "get_reports_response" || s.root == "get_results_response")
}

// readOpenVAS reads the XML report of OpenVAS and Greenbone.
func readOpenVAS(p *parser) error {
	var start time.Time
	return p.eachTag(map[string]tagReader{
		"scan_start": element(func(s *string) error {
			start = parseTime(*s)
			return nil
		}),
		"result": element(func(r *openvasResult) error {
			p.when = cmp.Or(start, parseTime(r.Created))
			return p.openvas(r)
		}),
	})
}

func readOpenVASCSV(p *parser) error {
	return p.eachRow(func(c row) error {
		r := &openvasResult{Port: c["port"] + "/" + c["port protocol"], Threat: c["severity"], Severity: c["cvss"], Quality: c["qod"], Description: c["specific result"]}
		r.Host.Address, r.Host.Hostname = c["ip"], c["hostname"]
		r.NVT.OID, r.NVT.Name, r.NVT.Solution, r.NVT.CVEs, r.NVT.Xrefs = c["nvt oid"], c["nvt name"], c["solution"], c["cves"], c["other references"]
		r.NVT.Tags = "summary=" + c["summary"] + "|insight=" + c["vulnerability insight"] + "|impact=" + c["impact"]
		p.when = parseTime(c["timestamp"])
		return p.openvas(r)
	})
}

func (p *parser) openvas(r *openvasResult) error {
	if r.NVT.OID == "" {
		return nil // a reference to a result, as in a note
	}
	port := append(openvasPort.FindStringSubmatch(r.Port), "", "", "")
	asset := assetOf(r.Host.Address, r.Host.Hostname, port[1], port[2])
	if !named(asset) {
		return errNoHost
	}
	if r.Threat == "Error" {
		p.lose("the test %s failed on %s", r.NVT.OID, asset.Endpoint())
		return nil
	}
	p.gather(findings.Service{Asset: asset})
	tags := map[string]string{}
	for _, tag := range strings.SplitN(r.NVT.Tags, "|", bound.Items) {
		name, text, _ := strings.Cut(tag, "=")
		tags[name] = text
	}
	// The score rates it: threat says High even at 10.
	f := findings.Finding{
		Title: cmp.Or(r.NVT.Name, r.Name), CVSS: parseScore(cmp.Or(r.Severity, r.NVT.CVSS)), Asset: asset, Check: r.NVT.OID,
		Description: bound.Paragraphs(tags["summary"], tags["insight"], tags["impact"], labelled("Affected: ", tags["affected"], bound.URL)),
		Remediation: cmp.Or(r.NVT.Solution, tags["solution"]),
		Evidence:    bound.Paragraphs(r.Description, labelled("Quality of detection, of 100: ", r.Quality, bound.Word)),
		CVEs:        []string{r.NVT.CVEs}, References: words(strings.NewReplacer("URL:", "", ",", " ").Replace(r.NVT.Xrefs)),
	}
	for _, ref := range r.NVT.Refs {
		f.References = append(f.References, ref.ID)
		if strings.HasPrefix(ref.ID, "CVE-") {
			f.CVEs = append(f.CVEs, ref.ID)
		}
	}
	if r.Threat == "False Positive" {
		f.Suppression = &findings.Suppression{FalsePositive: true, Justification: "Overridden as a false positive in OpenVAS."}
	}
	if f.CVSS == 0 {
		f.Severity, _ = findings.ParseSeverity(r.Threat) // Log leaves it to the score, which makes it info
	}
	p.finding(f)
	return nil
}
