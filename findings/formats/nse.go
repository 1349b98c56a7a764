package formats

import (
	"cmp"
	"html"
	"regexp"
	"slices"
	"strings"
	"time"

	"engage/findings"
	"engage/findings/internal/bound"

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
type judge func(scriptResult) (found []findings.Finding, done bool)

// judges read a script's tables.
var judges = map[string]judge{
	"ssl-enum-ciphers": judgeCiphers,
	"ssl-cert":         judgeCertificate,
	"ssh2-enum-algos":  judgeSSHAlgorithms,
	"ssh-hostkey":      judgeSSHKeys,
	"vulners":          judgeVulners,
}

// scripts hands over the findings in script output, and each script that ran to its end.
func (r *nmapReader) scripts(asset findings.Asset, scripts []nmap.Script) {
	for _, s := range scripts {
		result := scriptResult{table{Tables: s.Tables, Elements: s.Elements}, bound.Text(dedent(s.Output), bound.Evidence), r.when}
		judge := r.judgeOf(s.ID, result.output)
		if judge == nil {
			continue
		}
		check := s.ID
		if check == "mongodb-databases" { // it shows the same weakness
			check = "mongodb-info"
		}
		found, done := judge(result)
		for _, f := range found {
			f.Asset, f.Check, f.Evidence = asset, check, cmp.Or(f.Evidence, result.output)
			r.finding(f)
		}
		if done && !r.fromText {
			r.check(findings.Check{Asset: asset, ID: check})
		}
	}
}

// judgeOf returns nil if nothing can be concluded from a script's output.
func (r *nmapReader) judgeOf(id, output string) judge {
	phrase, inWords := phrases[id]
	switch {
	case id == "" || strings.HasPrefix(output, "ERROR") && !holds(output, phrase.clean):
		return nil
	case strings.HasPrefix(phrase.finding.Weakness, openStorePrefix) && holds(r.run.Command, "creds.|brute"):
		return nil // the script may have logged in, and does not say
	case inWords:
		return phrase.judge
	case id == "http-git":
		return judgeGit
	case judges[id] == nil:
		return judgeVulns
	case r.fromText && !r.unjudged:
		r.unjudged = true
		r.warn("the output of scripts such as %s is kept, but gives findings only from XML: run nmap with -oX FILE", id)
	}
	return judges[id]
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
func judgeVulners(r scriptResult) (found []findings.Finding, done bool) {
	for _, product := range r.Tables {
		name := bound.Line(product.Key, bound.Name)
		for _, row := range product.Tables {
			row := table(row)
			id := bound.Line(row.value("id"), bound.Name)
			if id == "" {
				continue
			}
			f := findings.Finding{
				Title:       id + " in " + productName(name),
				Variant:     id, // without the version: an upgrade that keeps the flaw fixes nothing
				CVSS:        parseScore(row.value("cvss")),
				CVEs:        []string{id},
				Description: byVersionOnly.Description,
				Impact:      byVersionOnly.Impact,
				Remediation: byVersionOnly.Remediation,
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
func judgeVulns(r scriptResult) (found []findings.Finding, done bool) {
	done = true
	for _, t := range r.Tables {
		t := table(t)
		title, state := t.value("title"), t.value("state")
		if title == "" || !strings.HasPrefix(strings.TrimPrefix(state, "LIKELY "), "VULNERABLE") {
			done = done && !strings.HasPrefix(state, "UNKNOWN")
			continue
		}
		f := findings.Finding{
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
				f.Severity, _ = findings.ParseSeverity(m[1]) // an unknown word leaves it empty
			}
		}
		if f.CVSS == 0 && f.Severity == "" {
			f.Severity = findings.Medium
		}
		if strings.HasPrefix(state, "LIKELY") {
			f.Title += " (likely)"
		}
		found = append(found, f)
	}
	return found, done
}
