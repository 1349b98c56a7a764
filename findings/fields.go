package findings

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"engage/findings/internal/bound"
)

// Fields names what a person can write of a finding. Each has one form as text:
// a list has an item a line, and cvss is a vector or else a score.
var Fields = []string{"title", "cvss", "description", "impact", "steps", "remediation", "evidence", "cves", "cwes", "references"}

// ProseFields are those that a person writes in Markdown.
var ProseFields = []string{"description", "impact", "steps", "remediation"}

func (f *Finding) texts() map[string]*string {
	return map[string]*string{
		"title": &f.Title, "description": &f.Description, "impact": &f.Impact, "steps": &f.Steps, "remediation": &f.Remediation, "evidence": &f.Evidence,
	}
}

func (f *Finding) lists() map[string]*[]string {
	return map[string]*[]string{"cves": &f.CVEs, "cwes": &f.CWEs, "references": &f.References}
}

// Field returns one of [Fields] as text.
func (f Finding) Field(name string) string {
	if text, ok := f.texts()[name]; ok {
		return *text
	}
	if list, ok := f.lists()[name]; ok {
		return strings.Join(*list, "\n")
	}
	if name != "cvss" || f.CVSSVector == "" && f.CVSS == 0 {
		return ""
	}
	return cmp.Or(f.CVSSVector, strconv.FormatFloat(f.CVSS, 'f', -1, 64))
}

// SetField sets one of [Fields] from text. What a scanner's report would have
// had cut or dropped is refused, because its writer can mend it.
func (f *Finding) SetField(name, text string) error {
	switch text = Clean(text); name {
	case "title":
		if text = strings.Join(strings.Fields(text), " "); text == "" || len(text) > bound.Title {
			return errors.New("the title must be from 1 to 300 bytes")
		}
	case "description", "impact", "steps", "remediation":
		if len(text) > bound.Written {
			return fmt.Errorf("the %s must be at most 32 KiB; attach a file for more", name)
		}
	case "evidence":
		if len(text) > bound.Evidence {
			return errors.New("the evidence must be at most 16 KiB; attach a file or cite an artifact for more")
		}
	case "cvss":
		vector, score, err := ParseCVSS(text)
		if err == nil {
			f.CVSSVector, f.CVSS = vector, score
		}
		return err
	case "cves":
		return setList(&f.CVEs, text, "CVE, such as CVE-2014-0160", wholly(cvePattern, strings.ToUpper))
	case "cwes":
		return setList(&f.CWEs, text, "CWE, such as CWE-79", wholly(cwePattern, normalCWE))
	case "references":
		return setList(&f.References, text, "http or https URL", webURL)
	default:
		return fmt.Errorf("a finding has no field %.40q: use one of %s", name, strings.Join(Fields, ", "))
	}
	*f.texts()[name] = text
	return nil
}

// setList reads an item a line. normal gives "" for one that is not of the form.
func setList(list *[]string, text, form string, normal func(string) string) error {
	var items []string
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		switch item := normal(line); {
		case line == "" || slices.Contains(items, item):
		case item == "":
			return fmt.Errorf("%.100q is no %s", line, form)
		case len(items) == bound.Items:
			return fmt.Errorf("a finding has at most %d each of CVEs, CWEs and references", bound.Items)
		default:
			items = append(items, item)
		}
	}
	*list = items
	return nil
}

func wholly(pattern *regexp.Regexp, normal func(string) string) func(string) string {
	return func(s string) string {
		if s == "" || pattern.FindString(s) != s {
			return ""
		}
		return normal(s)
	}
}
