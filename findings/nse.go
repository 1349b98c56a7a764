package findings

import (
	"cmp"
	"html"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/Ullaakut/nmap/v3"
)

// A scriptResult is one nmap script's output, as text and as a table.
type scriptResult struct {
	table
	output string
	when   time.Time // of the scan; zero if the report does not say
}

// A judge finds the weaknesses in one script's result. Done means that the
// script reached a conclusion, so that what it does not report is not there.
type judge func(scriptResult) (found []Finding, done bool)

var judges = map[string]judge{
	"ssl-enum-ciphers": judgeCiphers,
	"ssl-cert":         judgeCertificate,
	"ssh2-enum-algos":  judgeSSHAlgorithms,
	"ssh-hostkey":      judgeSSHKeys,
	"vulners":          judgeVulners,
}

// scripts hands over the findings in script output, and each script that ran to its end.
func (r *nmapReader) scripts(asset Asset, scripts []nmap.Script, when time.Time) {
	for _, s := range scripts {
		if s.ID == "" || strings.HasPrefix(strings.TrimSpace(s.Output), "ERROR") {
			continue
		}
		judge := judges[s.ID]
		if phrase, ok := phrases[s.ID]; ok {
			judge = phrase.judge
		} else if judge == nil {
			judge = judgeVulns
		}
		result := scriptResult{table{Tables: s.Tables, Elements: s.Elements}, text(dedent(s.Output), maxEvidence), when}
		found, done := judge(result)
		for _, f := range found {
			f.Asset, f.Tool, f.Check, f.Evidence = asset, "nmap", s.ID, cmp.Or(f.Evidence, result.output)
			r.finding(f)
		}
		if done {
			r.check(Check{Asset: asset, Tool: "nmap", ID: s.ID})
		}
	}
}

// A table is a script's structured output. What is missing reads as empty.
type table nmap.Table

func (t table) child(key string) table {
	for _, child := range t.Tables {
		if child.Key == key {
			return table(child)
		}
	}
	return table{}
}

func (t table) value(key string) string {
	for _, e := range t.Elements {
		if e.Key == key {
			return html.UnescapeString(e.Value) // the nmap package leaves it as XML
		}
	}
	return ""
}

func (t table) values() []string {
	var values []string
	for _, e := range t.Elements {
		values = append(values, html.UnescapeString(e.Value))
	}
	return values
}

// judgeVulners reads the advisories that vulners matched to a version.
func judgeVulners(r scriptResult) (found []Finding, done bool) {
	for _, product := range r.Tables {
		name := line(product.Key, maxName)
		for _, row := range product.Tables {
			row := table(row)
			id := line(row.value("id"), maxName)
			if id == "" {
				continue
			}
			f := Finding{
				Title:   id + " in " + productName(name),
				Variant: id, // without the version: an upgrade that keeps the flaw fixes nothing
				CVSS:    parseScore(row.value("cvss")),
				CVEs:    []string{id},
				Description: "The version that the service announces is listed in this advisory. Nothing else was tested, " +
					"and distributions often fix a flaw without changing the version.",
				Remediation: "Confirm the installed package's patch level, and update it.",
				Evidence:    name + " matches " + id + ", CVSS " + row.value("cvss"),
				References:  []string{"https://vulners.com/" + row.value("type") + "/" + id},
			}
			if row.value("is_exploit") == "true" {
				f.Evidence += ", listed as a public exploit"
			}
			found = append(found, f)
		}
	}
	return found, len(found) > 0
}

// productName turns "cpe:/a:openbsd:openssh:7.4" into "openssh 7.4".
func productName(cpe string) string {
	if parts := strings.Split(cpe, ":"); len(parts) > 3 && parts[0] == "cpe" {
		return strings.Join(parts[3:], " ")
	}
	return cpe
}

var riskFactor = regexp.MustCompile(`Risk factor: (\w+)`)

// judgeVulns reads the tables of nmap's vulns library, which dozens of
// scripts use. Any other script has nothing to judge.
func judgeVulns(r scriptResult) (found []Finding, done bool) {
	done = true
	for _, t := range r.Tables {
		t := table(t)
		title, state := t.value("title"), t.value("state")
		if title == "" || !strings.HasPrefix(strings.TrimPrefix(state, "LIKELY "), "VULNERABLE") {
			done = done && !strings.HasPrefix(state, "UNKNOWN")
			continue
		}
		f := Finding{
			Title:       title,
			Variant:     title, // the table's key can be a counter
			Description: cmp.Or(t.value("description"), strings.Join(t.child("description").values(), "\n")),
			CVEs:        append(t.child("ids").values(), t.Key),
			References:  t.child("refs").values(),
		}
		slices.Sort(f.References) // nmap's order is random
		for _, score := range t.child("scores").values() {
			f.CVSS = max(f.CVSS, parseScore(score))
		}
		// The risk factor is only in the text, between the title and the next entry.
		_, entry, _ := strings.Cut(r.output, title)
		if entries := strings.SplitN(entry, "State: ", 3); len(entries) > 1 && f.CVSS == 0 {
			if m := riskFactor.FindStringSubmatch(entries[1]); m != nil {
				f.Severity, _ = ParseSeverity(m[1]) // an unknown word leaves it empty
			}
		}
		if f.CVSS == 0 && f.Severity == "" {
			f.Severity = Medium
		}
		if strings.HasPrefix(state, "LIKELY") {
			f.Title += " (likely)"
		}
		found = append(found, f)
	}
	return found, done
}
