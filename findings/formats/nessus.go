package formats

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"engage/findings"
	"engage/findings/internal/bound"
)

type nessusItem struct {
	Port        string   `xml:"port,attr"`
	Protocol    string   `xml:"protocol,attr"`
	Service     string   `xml:"svc_name,attr"`
	Severity    string   `xml:"severity,attr"`
	PluginID    string   `xml:"pluginID,attr"`
	PluginName  string   `xml:"pluginName,attr"`
	Synopsis    string   `xml:"synopsis"`
	Description string   `xml:"description"`
	Solution    string   `xml:"solution"`
	Output      string   `xml:"plugin_output"`
	CVSS3       string   `xml:"cvss3_base_score"`
	CVSS2       string   `xml:"cvss_base_score"`
	CVEs        []string `xml:"cve"`
	CWEs        []string `xml:"cwe"`
	Xrefs       []string `xml:"xref"`
	SeeAlso     []string `xml:"see_also"`
	// All the checks of an audit come from one plugin.
	Audited string `xml:"compliance-check-name"`
	Actual  string `xml:"compliance-actual-value"`
}

var nessusSeverities = map[string]findings.Severity{
	"0": findings.Info, "1": findings.Low, "2": findings.Medium, "3": findings.High, "4": findings.Critical,
}

// nessusWeaknesses maps plugins to engage's own checks.
var nessusWeaknesses = map[string]findings.Finding{
	"104743": oldProtocols["TLSv1.0"], "157288": oldProtocols["TLSv1.1"], "15901": expiredCertificate, "57582": selfSigned,
	"57608": smbSigning, "96982": smb1, "10079": anonymousFTP, "11213": httpTrace, "100634": openRedis,
}

// A nessusReader knows the host whose items it reads.
type nessusReader struct {
	*parser
	asset    findings.Asset
	location string // of a web application, whose host is a URL
}

func readNessus(p *parser) error {
	r := &nessusReader{parser: p}
	return p.eachTag(map[string]tagReader{
		"ReportHost": attributes(func(h *struct {
			Name string `xml:"name,attr"`
		}) error {
			r.begin(h.Name)
			return nil
		}),
		"HostProperties": element(r.properties),
		"ReportItem":     element(r.item),
	})
}

func (r *nessusReader) begin(name string) {
	r.flush()
	r.asset, r.location = findings.Locate(name)
	r.when = time.Time{}
}

type nessusProperties struct {
	Tags []struct {
		Name  string `xml:"name,attr"`
		Value string `xml:",chardata"`
	} `xml:"tag"`
}

// properties leaves a finding only the name that was scanned: host-fqdn may be a reverse name.
func (r *nessusReader) properties(properties *nessusProperties) error {
	tags := map[string]string{}
	for _, tag := range properties.Tags {
		tags[tag.Name] = strings.TrimSpace(tag.Value)
	}
	r.when = cmp.Or(parseTime(tags["HOST_START_TIMESTAMP"]), parseTime(tags["HOST_START"]), parseTime(tags["HOST_END"]))
	if r.asset.Address = cmp.Or(r.asset.Address, findings.ParseAddress(tags["host-ip"])); r.asset.Address == "" {
		return nil
	}
	first := func(tag string, limit int) string {
		line, _, _ := strings.Cut(tags[tag], "\n")
		return bound.Line(line, limit)
	}
	fqdn, _ := findings.Locate(tags["host-fqdn"])
	r.host(findings.Host{
		Address: r.asset.Address, Names: bound.List([]string{r.asset.Hostname, fqdn.Hostname}, findings.NormalName), Up: true,
		OS: first("operating-system", bound.Name), MAC: first("mac-address", bound.Word),
	})
	return nil
}

func (r *nessusReader) item(item *nessusItem) error {
	asset := assetOf(r.asset.Address, r.asset.Hostname, item.Port, item.Protocol)
	if !named(asset) {
		return errNoHost
	}
	name := strings.TrimSuffix(item.Service, "?")
	r.gather(findings.Service{Asset: asset, Name: cmp.Or(map[string]string{"www": "http"}[name], name)})
	f := findings.Finding{
		Title: cmp.Or(item.Audited, item.PluginName), Severity: nessusSeverities[item.Severity], Asset: asset, Location: r.location,
		Check: item.PluginID, Variant: item.Audited, Weakness: nessusWeaknesses[item.PluginID].Weakness,
		Description: bound.Paragraphs(item.Synopsis, item.Description), Remediation: strings.TrimPrefix(item.Solution, "n/a"),
		Evidence: bound.Paragraphs(item.Output, item.Actual), CVSS: parseScore(cmp.Or(item.CVSS3, item.CVSS2)),
		CVEs: item.CVEs, References: words(strings.Join(item.SeeAlso, " ")),
	}
	for _, class := range slices.Concat(item.CWEs, item.Xrefs) {
		f.CWEs = append(f.CWEs, "CWE-"+strings.TrimPrefix(strings.TrimSpace(class), "CWE:"))
	}
	r.finding(f)
	return nil
}

// readNessusCSV reads an export, which repeats an item for each of its CVEs.
func readNessusCSV(p *parser) error {
	r := &nessusReader{parser: p}
	var held *nessusItem
	var heldAt [4]string
	hand := func() {
		if held == nil {
			return
		}
		r.asset, r.location = findings.Locate(heldAt[0])
		if err := r.item(held); err != nil {
			p.lose("skipped an item of the plugin %s: %v", held.PluginID, err)
		}
	}
	defer hand()
	return p.eachRow(func(c row) error {
		at := [4]string{c["host"], c["protocol"], c["port"], c["plugin id"]}
		if held != nil && at == heldAt && c["cve"] != "" && held.Output == c["plugin output"] {
			held.CVEs = append(held.CVEs[:min(len(held.CVEs), bound.Items)], bound.Line(c["cve"], bound.Prose))
			return nil
		}
		hand()
		held, heldAt = &nessusItem{
			Port: c["port"], Protocol: c["protocol"], PluginID: c["plugin id"], PluginName: c["name"], Severity: r.level(c["risk"]),
			Synopsis: c["synopsis"], Description: c["description"], Solution: c["solution"], Output: c["plugin output"],
			CVSS3: c["cvss v3.0 base score"], CVSS2: cmp.Or(c["cvss v2.0 base score"], c["cvss"]), CVEs: []string{c["cve"]}, SeeAlso: []string{c["see also"]},
		}, at
		return nil
	})
}

// level turns a table's word for a risk, or an audit's result, into the XML's severity.
// An unknown word leaves the rating to the score.
func (r *nessusReader) level(risk string) string {
	if level := map[string]string{"passed": "0", "warning": "2", "failed": "3"}[strings.ToLower(risk)]; level != "" {
		return level
	}
	severity, err := findings.ParseSeverity(risk)
	if err != nil {
		r.warn("line %d: rated an item by its score: %v", r.in.Line(), err)
		return ""
	}
	return strconv.Itoa(severity.Rank())
}
