package formats

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"strings"

	"engage/findings"
	"engage/findings/internal/bound"
	"engage/internal/safe"
)

type burpIssue struct {
	Type string `xml:"type"`
	Name string `xml:"name"`
	Host struct {
		IP  string `xml:"ip,attr"`
		URL string `xml:",chardata"`
	} `xml:"host"`
	Path              string   `xml:"path"`
	Location          string   `xml:"location"`
	Severity          string   `xml:"severity"`
	Confidence        string   `xml:"confidence"`
	Background        string   `xml:"issueBackground"`
	Detail            string   `xml:"issueDetail"`
	DetailItems       []string `xml:"issueDetailItems>issueDetailItem"`
	Remediation       string   `xml:"remediationBackground"`
	RemediationDetail string   `xml:"remediationDetail"`
	References        string   `xml:"references"`
	Classes           string   `xml:"vulnerabilityClassifications"`
	Exchanges         []struct {
		Request  burpMessage `xml:"request"`
		Response burpMessage `xml:"response"`
	} `xml:"requestresponse"`
}

type burpMessage struct {
	Base64 string `xml:"base64,attr"`
	Body   string `xml:",chardata"`
}

// String returns as much of the message as evidence can hold.
func (m burpMessage) String() string {
	if m.Base64 != "true" {
		return m.Body
	}
	body, _ := base64.StdEncoding.DecodeString(safe.Head(strings.TrimSpace(m.Body), bound.Evidence)) // up to the first fault
	return cmp.Or(string(body), m.Body)
}

func isBurp(s *sample) bool {
	return s.isDocument(s.root == "issues" && bytes.Contains(s.document, []byte("burpVersion")))
}

// readBurp reads a report of issues. Its only time is that of the export.
func readBurp(p *parser) error {
	return p.eachTag(map[string]tagReader{
		"issues": attributes(func(r *struct {
			Time string `xml:"exportTime,attr"`
		}) error {
			p.when = parseTime(r.Time)
			return nil
		}),
		"issue": element(p.burpIssue),
	})
}

func (p *parser) burpIssue(issue *burpIssue) error {
	url := strings.TrimSpace(issue.Host.URL)
	asset, location := findings.Locate(url + issue.Path)
	if asset.Address = cmp.Or(asset.Address, findings.ParseAddress(issue.Host.IP)); !named(asset) {
		return errNoHost
	}
	p.gather(findings.Service{Asset: asset, Name: "http", TLS: strings.HasPrefix(url, "https:")})

	// The location is the path, and then the parameter in brackets. All issues of extensions have one type.
	title := strings.TrimSpace(issue.Name + " " + strings.TrimSpace(strings.TrimPrefix(issue.Location, issue.Path)))
	f := findings.Finding{Title: title, Asset: asset, Location: location, Check: issue.Type, Variant: title}
	var err error
	if strings.EqualFold(issue.Severity, "false positive") {
		f.Suppression = &findings.Suppression{FalsePositive: true, Justification: "Marked as a false positive in Burp."}
	} else if f.Severity, err = findings.ParseSeverity(issue.Severity); err != nil {
		p.warn("rated %s info: %v", issue.Name, err)
	}
	f.Description, _ = fromHTML(issue.Background)
	f.Remediation, _ = fromHTML(issue.RemediationDetail + "<p>" + issue.Remediation)
	_, f.References = fromHTML(issue.References)
	detail, _ := fromHTML(issue.Detail)
	f.CWEs, f.CVEs = []string{issue.Classes}, []string{issue.Name, detail}
	f.Evidence = bound.Paragraphs(labelled("Confidence: ", issue.Confidence, bound.Word),
		bound.Text(detail, 4<<10), bound.Text(strings.Join(issue.DetailItems, "\n"), 2<<10))
	for _, e := range issue.Exchanges[:min(len(issue.Exchanges), 3)] {
		f.Evidence = bound.Paragraphs(f.Evidence, exchange(e.Request.String(), e.Response.String()))
	}
	p.finding(f)
	return nil
}
