package formats

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"engage/findings"
	"engage/findings/internal/bound"
)

// These types hold the parts of SARIF 2.1.0 that a finding needs.
type (
	sarifTool struct {
		Driver     sarifComponent
		Extensions []sarifComponent
	}
	sarifComponent struct {
		Name    string
		Version loose
		Rules   []*sarifRule
	}
	sarifRule struct {
		ID, Name, HelpURI                       string
		ShortDescription, FullDescription, Help sarifText
		MessageStrings                          map[string]sarifText
		DefaultConfiguration                    struct{ Level string }
		Properties                              sarifProperties
		Relationships                           []struct {
			Target struct {
				ID            string
				ToolComponent struct{ Name string }
			}
		}
	}
	sarifText       struct{ Text string }
	sarifProperties struct {
		Score     loose `json:"security-severity"`
		Tags, CWE loose
		// ZAP adds these.
		References loose
		Solution   json.RawMessage `json:",omitempty"`
		// Engage holds the whole finding, in SARIF that engage exported.
		Engage *findings.Finding
	}
	sarifResult struct {
		RuleID    string
		RuleIndex *int
		Rule      struct {
			ID            string
			Index         *int
			ToolComponent struct{ Index *int }
		}
		Kind, Level, BaselineState string
		Message                    struct {
			Text, ID  string
			Arguments loose
		}
		Locations               []sarifLocation
		WebRequest, WebResponse sarifMessage
		Suppressions            []struct{ Status, Justification string }
		Properties              sarifProperties
	}
	sarifLocation struct {
		PhysicalLocation struct {
			ArtifactLocation struct{ URI string }
			Region           struct {
				StartLine loose
				Snippet   sarifText
			}
		}
		LogicalLocations []struct{ FullyQualifiedName, Name string }
		Properties       struct{ Attack loose }
	}
	sarifMessage struct {
		Method, Target, ReasonPhrase string
		StatusCode                   loose
		Headers                      map[string]loose
		Body                         sarifText
	}
)

var sarifLevels = map[string]findings.Severity{"error": findings.High, "warning": findings.Medium, "note": findings.Low, "none": findings.Info}

// sarifRules finds the rule of a result.
type sarifRules struct {
	tool       string
	components [][]*knownRule // the driver's rules, then each extension's
	byID       map[string]*knownRule
}

// A knownRule is bounded once, so that a huge rule cannot be paid for by each result.
type knownRule struct {
	findings.Finding
	name, level string
	messages    map[string]sarifText
}

func newSARIFRules(tool sarifTool) *sarifRules {
	rules := &sarifRules{tool: cmp.Or(bound.Line(strings.ToLower(tool.Driver.Name), bound.Name), "sarif"), byID: map[string]*knownRule{}}
	for _, component := range slices.Insert(tool.Extensions, 0, tool.Driver) {
		known := make([]*knownRule, len(component.Rules))
		for i, r := range component.Rules {
			if r == nil || r.ID == "" {
				continue
			}
			var solution sarifText
			_ = json.Unmarshal(r.Properties.Solution, &solution) // other tools may mean something else by it
			known[i] = &knownRule{name: bound.Line(r.Name, bound.Title), level: r.DefaultConfiguration.Level, messages: r.MessageStrings, Finding: findings.Finding{
				Title:       cmp.Or(r.ShortDescription.Text, r.Name),
				Check:       r.ID,
				Description: bound.Paragraphs(r.FullDescription.Text, r.Help.Text),
				CVSS:        parseScore(r.Properties.Score.String()),
				CWEs:        slices.Concat(r.Properties.Tags, r.Properties.CWE, r.relatedCWEs()),
				Remediation: solution.Text,
				References:  append([]string{r.HelpURI}, r.Properties.References...),
			}.Normal()}
			rules.byID[r.ID] = cmp.Or(rules.byID[r.ID], known[i])
		}
		rules.components = append(rules.components, known)
	}
	return rules
}

func (r *sarifRule) relatedCWEs() (cwes []string) {
	for _, related := range r.Relationships {
		if related.Target.ToolComponent.Name == "CWE" {
			cwes = append(cwes, "CWE-"+related.Target.ID)
		}
	}
	return cwes
}

func (s *sarifRules) find(r *sarifResult) *knownRule {
	id, component := cmp.Or(r.RuleID, r.Rule.ID), 0
	if extension := r.Rule.ToolComponent.Index; extension != nil {
		component = *extension + 1
	}
	var indexed *knownRule
	if i := cmp.Or(r.RuleIndex, r.Rule.Index); i != nil && component >= 0 && component < len(s.components) {
		if rules := s.components[component]; *i >= 0 && *i < len(rules) {
			indexed = rules[*i]
		}
	}
	if indexed != nil && strings.HasPrefix(id+"/", indexed.Check+"/") {
		return indexed
	}
	if id == "" {
		return cmp.Or(indexed, &knownRule{})
	}
	return cmp.Or(s.byID[id], &knownRule{})
}

// finding also returns the result's level if that decides the severity and is unknown.
func (s *sarifRules) finding(r *sarifResult) (f findings.Finding, oddLevel string) {
	if r.Properties.Engage != nil {
		f = *r.Properties.Engage
		f.Suppression = r.suppression()
		return f, ""
	}
	rule := s.find(r)
	message := fillMessage(cmp.Or(r.Message.Text, rule.messages[r.Message.ID].Text), r.Message.Arguments)
	f = rule.Finding
	f.Tool, f.Check = s.tool, cmp.Or(r.RuleID, r.Rule.ID, f.Check)
	if firstLine, _, _ := strings.Cut(message, "\n"); f.Title == "" {
		f.Title = firstLine
	}
	f.CVEs, f.CWEs = []string{f.Check}, slices.Concat(f.CWEs, r.Properties.Tags, r.Properties.CWE)
	// One rule can fire twice in one place, for two packages of an image, say.
	f.Variant = fmt.Sprintf("%.4x", sha256.Sum256([]byte(message)))

	f.CVSS = cmp.Or(parseScore(r.Properties.Score.String()), f.CVSS)
	switch {
	case r.Kind != "" && r.Kind != "fail":
		f.Severity = findings.Info
	case f.CVSS > 0:
		f.Severity = findings.Rate(f.CVSS)
	default:
		level := strings.ToLower(bound.Line(cmp.Or(r.Level, rule.level, "warning"), bound.Word))
		named, _ := findings.ParseSeverity(level) // some scanners write "high"; empty otherwise
		if f.Severity = cmp.Or(sarifLevels[level], named); f.Severity == "" {
			f.Severity, oddLevel = findings.Medium, level
		}
	}

	evidence := []string{message}
	place := r.WebRequest.Target
	for _, l := range r.Locations[:min(len(r.Locations), bound.Items)] {
		place = cmp.Or(place, l.place())
		evidence = append(evidence, l.place()+"\n"+bound.Text(l.PhysicalLocation.Region.Snippet.Text, bound.URL), labelled("Sent: ", l.Properties.Attack.String(), bound.Name))
	}
	evidence = append(evidence, exchange(r.WebRequest.String(), r.WebResponse.String()))
	f.Evidence, f.Location, f.Suppression = bound.Paragraphs(evidence...), place, r.suppression()
	if networkURL.MatchString(place) {
		f.Asset, f.Location = findings.Locate(place)
	}
	former := f.Key()
	if method := r.WebRequest.Method; method != "" && method != "GET" {
		f.Variant += " " + method
	}
	if s.tool == "nuclei" {
		f = fromNuclei(f, rule, message)
	}
	if f.Key() != former {
		f.FormerKey = former
	}
	return f, oddLevel
}

// fromNuclei mends a result of nuclei's SARIF. Its target is only in the message,
// its kind is always "open", and its score only stands for the template's severity.
func fromNuclei(f findings.Finding, rule *knownRule, message string) findings.Finding {
	if f.Severity = findings.Rate(f.CVSS); f.CVSS == 1 || f.CVSS == 9.5 { // info and unknown
		f.Severity = findings.Info
	}
	f.Title, f.CVSS = cmp.Or(rule.name, f.Title), 0
	_, target, ok := strings.Cut(message, ") found on ")
	if !ok {
		return f
	}
	path := strings.TrimLeft(f.Location, "/")
	if f.Asset, f.Location = findings.Locate(target); path != "" && f.Location == "" {
		f.Location = "/" + path
	}
	return f
}

// suppression returns nil unless the result is suppressed, and nobody disputes that.
func (r *sarifResult) suppression() *findings.Suppression {
	if len(r.Suppressions) == 0 {
		return nil
	}
	var reasons []string
	for _, s := range r.Suppressions[:min(len(r.Suppressions), bound.Items)] {
		if s.Status != "" && s.Status != "accepted" {
			return nil
		}
		reasons = append(reasons, s.Justification)
	}
	// engage's own export gives the status as the reason.
	return &findings.Suppression{FalsePositive: reasons[0] == "false_positive", Justification: bound.Paragraphs(reasons...)}
}

// String gives a request or a response, or "" if the result has none.
func (m sarifMessage) String() string {
	first := strings.TrimSpace(m.StatusCode.String() + " " + m.ReasonPhrase)
	if m.Method != "" {
		first = m.Method + " " + m.Target
	}
	lines := []string{first}
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		lines = append(lines, name+": "+m.Headers[name].String())
	}
	return strings.TrimSpace(strings.Join(lines, "\n") + "\n\n" + m.Body.Text)
}

var networkURL = regexp.MustCompile(`^(?i:https?|wss?|tcp|udp|sctp)://`)

func (l sarifLocation) place() string {
	uri := l.PhysicalLocation.ArtifactLocation.URI
	at, _ := strconv.Atoi(strings.TrimSuffix(l.PhysicalLocation.Region.StartLine.String(), ".0")) // 0 if there is none
	switch {
	case uri == "" && len(l.LogicalLocations) > 0:
		return cmp.Or(l.LogicalLocations[0].FullyQualifiedName, l.LogicalLocations[0].Name)
	case uri == "" || at <= 0 || networkURL.MatchString(uri):
		return uri
	}
	return uri + ":" + strconv.Itoa(at)
}

var placeholder = regexp.MustCompile(`\{\{|\}\}|\{\d{1,3}\}`)

// fillMessage puts arguments in the place of {0}, {1} and so on.
func fillMessage(format string, arguments []string) string {
	format = bound.Text(format, bound.Prose)
	if len(arguments) == 0 {
		return format
	}
	return placeholder.ReplaceAllStringFunc(format, func(match string) string {
		i, err := strconv.Atoi(match[1 : len(match)-1])
		switch {
		case err != nil:
			return match[:1]
		case i < len(arguments):
			return bound.Text(arguments[i], bound.Name)
		}
		return match
	})
}
