package formats

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"engage/findings"
	"engage/findings/internal/bound"
)

// A nucleiRecord is one result, in the spellings of nuclei 2 and 3.
type nucleiRecord struct {
	ID      string `json:"template-id"`
	IDCamel string `json:"templateID"`
	IDSnake string `json:"template_id"`
	Info    struct {
		Name, Description, Impact, Remediation, Severity, Reference loose

		Classification struct {
			CVEs loose `json:"cve-id"`
			CWEs loose `json:"cwe-id"`
			CVSS loose `json:"cvss-score"`
		}
	}
	Type, Host, URL, IP, Matched string
	Request, Response, Error     string
	Timestamp                    string
	Meta                         map[string]loose // the payloads of the request, such as a login
	Port                         loose

	MatchedAt      string `json:"matched-at"`
	Matcher        string `json:"matcher-name"`
	MatcherSnake   string `json:"matcher_name"`
	Extractor      string `json:"extractor-name"`
	Parameter      string `json:"fuzzing_parameter"`
	Method         string `json:"fuzzing_method"`
	Position       string `json:"fuzzing_position"`
	Extracted      loose  `json:"extracted-results"`
	ExtractedSnake loose  `json:"extracted_results"`
	Curl           string `json:"curl-command"`
	Status         *bool  `json:"matcher-status"`
}

var nucleiMarks = regexp.MustCompile(`"(?:template-id|templateID|template_id|matched-at)"\s*:`)

// isNuclei looks beyond the first record, which may be damaged.
func isNuclei(s *sample) bool { return s.isDocument(s.root == "" && nucleiMarks.Match(s.document)) }

func readNuclei(p *parser) error {
	if err := eachRecord(p, p.nucleiRecord); err != nil {
		return err
	}
	p.scan(findings.Scan{Tool: "nuclei"})
	return nil
}

func (p *parser) nucleiRecord(r *nucleiRecord) error {
	p.when = parseTime(r.Timestamp)
	f := r.finding()
	if f.Check == "" {
		return errors.New("it has no template-id")
	}
	check := findings.Check{Asset: f.Asset, Tool: f.Tool, ID: f.Check, Location: f.Location}
	if r.Status != nil && !*r.Status {
		// With -matcher-status nuclei also lists what did not match. That is
		// no finding, and is a completed check only if the target answered.
		if check.Below = true; r.Error == "" && r.Response != "" {
			p.check(check)
		}
		return nil
	}
	if _, err := findings.ParseSeverity(string(f.Severity)); err != nil && f.Severity != "unknown" {
		p.warn("line %d: rated %s %s: %v", p.in.Line(), bound.Line(f.Check, bound.Word), findings.Rate(f.CVSS), err)
	}
	p.finding(f)
	// The template's other matchers saw the same response. Its other payloads may not have been tried.
	if len(r.Meta) == 0 {
		p.check(check)
	}
	return nil
}

// tlsVersion is the only extracted value that is part of an identity. Nuclei
// writes a record for each version, and nothing else tells them apart.
var tlsVersion = regexp.MustCompile(`^(?:tls|ssl)\d\d$`)

func (r *nucleiRecord) finding() findings.Finding {
	matched := cmp.Or(r.MatchedAt, r.Matched)
	extracted := cmp.Or(r.Extracted.String(), r.ExtractedSnake.String())
	class := r.Info.Classification
	f := findings.Finding{
		Title:       r.Info.Name.String(),
		Severity:    findings.Severity(r.Info.Severity.String()),
		Tool:        "nuclei",
		Check:       cmp.Or(r.ID, r.IDCamel, r.IDSnake),
		Variant:     cmp.Or(r.Matcher, r.MatcherSnake, r.Extractor, tlsVersion.FindString(extracted)),
		Description: bound.Paragraphs(r.Info.Description.String(), r.Info.Impact.String()),
		Remediation: r.Info.Remediation.String(),
		CVSS:        parseScore(class.CVSS.String()),
		CWEs:        class.CWEs,
		References:  strings.Fields(r.Info.Reference.String()),
		// Each part has its own bound, so that a long request leaves room for the response.
		Evidence: bound.Paragraphs(
			labelled("Matched at: ", matched, bound.URL),
			labelled("With: ", r.payloads(), 1<<10),
			labelled("Extracted: ", extracted, 2<<10),
			labelled("Reproduce: ", r.Curl, 2<<10),
			exchange(r.Request, r.Response),
		),
	}
	f.CVEs = []string{class.CVEs.String(), f.Check}
	if f.Variant = strings.TrimSpace(f.Variant + " " + r.Parameter); f.Variant != "" {
		f.Title = cmp.Or(f.Title, f.Check) + " (" + f.Variant + ")"
	}
	target := cmp.Or(matched, r.URL, r.Host)
	if r.Type == "file" {
		f.Location = target
		return f
	}
	f.Asset, f.Location = findings.Locate(target)
	if f.Port == 0 && r.Type != "dns" {
		f.Port = number(r.Port.String())
	}
	if f.Address == "" {
		f.Address = findings.ParseAddress(r.IP)
	}
	f.Weakness = nucleiWeakness(f)
	former := f.Key()
	f = r.onScannedHost(f)
	if f = r.apart(f); f.Key() != former {
		f.FormerKey = former
	}
	return f
}

func (r *nucleiRecord) payloads() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(r.Meta)) {
		pairs = append(pairs, name+"="+strconv.Quote(r.Meta[name].String()))
	}
	return strings.Join(pairs, " ")
}

var (
	requestMethod = regexp.MustCompile(`^([A-Z]{3,16}) \S+ HTTP/`)
	requestHost   = regexp.MustCompile(`(?im)^Host: *(\S+)`)
	curlMethod    = regexp.MustCompile(`^curl -X '([A-Z]{3,16})'`)
	curlURL       = regexp.MustCompile(`'(https?://[^']+)'$`)
)

// submatch returns what the pattern's one group matched, or "".
func submatch(pattern *regexp.Regexp, s string) string {
	if m := pattern.FindStringSubmatch(s); m != nil {
		return m[1]
	}
	return ""
}

// apart tells apart the matches of one template at one URL, by how each was asked for.
func (r *nucleiRecord) apart(f findings.Finding) findings.Finding {
	if method := cmp.Or(r.Method, submatch(requestMethod, r.Request), submatch(curlMethod, r.Curl), "GET"); method != "GET" {
		f.Variant, f.Title = f.Variant+" "+method, cmp.Or(f.Title, f.Check)+" by "+method
	}
	if r.Position != "" && r.Position != "query" {
		f.Variant += " in " + r.Position
	}
	if len(r.Meta) > 0 { // as a hash: a variant is shown where a password must not be
		f.Variant += fmt.Sprintf(" with %.4x", sha256.Sum256([]byte(r.payloads())))
	}
	return f
}

// onScannedHost keeps a match that was made on another host with the host that was
// scanned. Its ip is that of the first request: the scanned host's after a redirect,
// but the stranger's if the template went straight there.
func (r *nucleiRecord) onScannedHost(f findings.Finding) findings.Finding {
	host := func(a findings.Asset) string { return cmp.Or(a.Hostname, a.Address) }
	scanned, location := findings.Locate(cmp.Or(r.URL, r.Host))
	if f.Location == "" || !named(scanned) || host(scanned) == host(f.Asset) {
		return f
	}
	aimed, _ := findings.Locate(cmp.Or(submatch(curlURL, r.Curl), submatch(requestHost, r.Request)))
	if scanned.Address == "" && host(aimed) != host(f.Asset) {
		scanned.Address = findings.ParseAddress(r.IP)
	}
	scanned.Port = cmp.Or(scanned.Port, number(r.Port.String()))
	f.Title, f.Variant = cmp.Or(f.Title, f.Check)+" at "+host(f.Asset), f.Variant+" at "+f.Location
	f.Asset, f.Location, f.Weakness = scanned, location, ""
	return f
}

// nucleiWeakness maps templates to engage's own checks.
func nucleiWeakness(f findings.Finding) string {
	switch f.Check {
	case "git-config":
		if folder := submatch(gitURL, f.Location); folder != "" {
			return at(folder, servedGit).Weakness
		}
	case "deprecated-tls":
		return map[string]string{"tls10": "tls-1.0", "tls_1.0": "tls-1.0", "tls11": "tls-1.1", "tls_1.1": "tls-1.1"}[f.Variant]
	}
	return map[string]findings.Finding{
		"expired-ssl": expiredCertificate, "self-signed-ssl": selfSigned, "ftp-anonymous-login": anonymousFTP, "exposed-redis": openRedis,
	}[f.Check].Weakness
}

var gitURL = regexp.MustCompile(`^https?://[^/]+(/.*?)\.git/`)
