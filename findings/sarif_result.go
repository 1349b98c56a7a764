package findings

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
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
	}
	sarifText       struct{ Text string }
	sarifProperties struct {
		Score     loose `json:"security-severity"`
		Tags, CWE loose
		// Engage holds the whole finding, in SARIF that engage exported.
		Engage *Finding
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
		Locations    []sarifLocation
		WebRequest   struct{ Target string }
		Suppressions []struct{ Status string }
		Properties   sarifProperties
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
	}
)

var sarifLevels = map[string]Severity{"error": High, "warning": Medium, "note": Low, "none": Info}

// sarifRules finds the rule of a result.
type sarifRules struct {
	tool       string
	components [][]*knownRule // the driver's rules, then each extension's
	byID       map[string]*knownRule
}

// A knownRule is bounded once, so that a huge rule cannot be paid for by each result.
type knownRule struct {
	Finding
	level    string
	messages map[string]sarifText
}

func newSARIFRules(tool sarifTool) *sarifRules {
	rules := &sarifRules{tool: cmp.Or(line(strings.ToLower(tool.Driver.Name), maxName), "sarif"), byID: map[string]*knownRule{}}
	for _, component := range slices.Insert(tool.Extensions, 0, tool.Driver) {
		known := make([]*knownRule, len(component.Rules))
		for i, r := range component.Rules {
			if r == nil || r.ID == "" {
				continue
			}
			known[i] = &knownRule{level: r.DefaultConfiguration.Level, messages: r.MessageStrings, Finding: Finding{
				Title:       cmp.Or(r.ShortDescription.Text, r.Name),
				Check:       r.ID,
				Description: paragraphs(r.FullDescription.Text, r.Help.Text),
				CVSS:        parseScore(r.Properties.Score.String()),
				CWEs:        slices.Concat(r.Properties.Tags, r.Properties.CWE),
				References:  []string{r.HelpURI},
			}.Normal()}
			rules.byID[r.ID] = cmp.Or(rules.byID[r.ID], known[i])
		}
		rules.components = append(rules.components, known)
	}
	return rules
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
func (s *sarifRules) finding(r *sarifResult) (f Finding, oddLevel string) {
	if r.Properties.Engage != nil {
		return *r.Properties.Engage, ""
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
		f.Severity = Info
	case f.CVSS > 0:
		f.Severity = rate(f.CVSS)
	default:
		level := strings.ToLower(line(cmp.Or(r.Level, rule.level, "warning"), maxWord))
		named, _ := ParseSeverity(level) // some scanners write "high"; empty otherwise
		if f.Severity = cmp.Or(sarifLevels[level], named); f.Severity == "" {
			f.Severity, oddLevel = Medium, level
		}
	}

	evidence := []string{message}
	if slices.ContainsFunc(r.Suppressions, func(s struct{ Status string }) bool { return s.Status != "rejected" }) {
		evidence = append(evidence, "The report marks this result as suppressed.")
	}
	place := r.WebRequest.Target
	for _, l := range r.Locations[:min(len(r.Locations), maxList)] {
		place = cmp.Or(place, l.place())
		evidence = append(evidence, l.place()+"\n"+text(l.PhysicalLocation.Region.Snippet.Text, maxURL))
	}
	f.Evidence, f.Location = paragraphs(evidence...), place
	if networkURL.MatchString(place) {
		f.Asset, f.Location = parseTarget(place)
	}
	return f, oddLevel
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
	format = text(format, maxText)
	if len(arguments) == 0 {
		return format
	}
	return placeholder.ReplaceAllStringFunc(format, func(match string) string {
		i, err := strconv.Atoi(match[1 : len(match)-1])
		switch {
		case err != nil:
			return match[:1]
		case i < len(arguments):
			return text(arguments[i], maxName)
		}
		return match
	})
}
