package formats

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"engage/findings"
	"engage/findings/internal/bound"
	"engage/internal/prose"
)

var (
	// Other tools have "findings" too, and none of them has this key.
	exportMarks = regexp.MustCompile(`"key"\s*:\s*"1-[0-9a-f]{32}"|^\{\s*"version"\s*:\s*\d+\s*,\s*"findings"\s*:\s*\[\s*\]`)
	findingID   = regexp.MustCompile(`^find-[a-z0-9]{1,40}$`)
)

// maxPlaces is the most that a finding which people edit can have.
const maxPlaces = 256

// An exportRecord is what is taken of a Record of package export.
type exportRecord struct {
	findings.Finding
	Key, ID, Status string
	Port            loose `json:"port"`
	CVSS            loose `json:"cvss"`
	FirstSeen       loose `json:"first_seen"`
	LastSeen        loose `json:"last_seen"`
	Places          []struct {
		findings.Place
		Port loose `json:"port"`
	}
	Attachments []struct{}
	Written     []string
	Rated       bool
	Recheck     *findings.Recheck
}

func isExport(s *sample) bool { return jsonKeys("findings")(s) && exportMarks.Match(s.document) }

// readExport reads engage's own JSON export, of any release.
func readExport(p *parser) error {
	var (
		refusal     error
		attachments int
	)
	err := p.eachDocument(members{
		"version": func(p *parser) error {
			version := "1"
			if err := text(func(s string) { version = s })(p); err != nil || version == "1" || version == "1.0" {
				return err
			}
			refusal = fmt.Errorf("the export has version %s, and this engage reads version 1; upgrade engage", bound.Line(version, bound.Word))
			return refusal
		},
		"findings": elements(value(func(r *exportRecord) error {
			attachments += len(r.Attachments)
			return p.exported(r)
		})),
	}.read)
	if attachments > 0 {
		p.warn("it names %s, which no export holds; attach them again", prose.Count(attachments, "attachment"))
	}
	return cmp.Or(refusal, err)
}

func (p *parser) exported(r *exportRecord) error {
	status := cmp.Or(strings.ToLower(strings.TrimSpace(r.Status)), "open")
	if !slices.Contains([]string{"open", "confirmed", "false_positive", "accepted", "fixed"}, status) {
		return fmt.Errorf("its status %q is none of open, confirmed, false_positive, accepted and fixed", bound.Line(r.Status, bound.Word))
	}
	if _, err := findings.ParseSeverity(string(r.Severity)); err != nil {
		return err
	}
	if strings.TrimSpace(r.Title) == "" {
		return errors.New("it has no title")
	}
	r.Finding.Port, r.Finding.CVSS = number(r.Port.String()), parseScore(r.CVSS.String())
	f := r.NormalWritten()
	if r.Key != "" && r.Key != f.Key() {
		p.warn("%q no longer fits its key: its place, tool or check was edited, so a later scan may report it as new", f.Title)
	}
	f.Seen, f.Exported = parseTime(r.LastSeen.String()), &findings.Exported{Status: status, FirstSeen: parseTime(r.FirstSeen.String()), Rated: r.Rated}
	if findingID.MatchString(r.ID) {
		f.Exported.ID = r.ID
	} else if r.ID != "" {
		p.warn("%q is no ID of engage's, so %q gets a new one", bound.Line(r.ID, bound.Word), f.Title)
	}
	f.Exported.Written = slices.DeleteFunc(slices.Clone(findings.Fields), func(name string) bool { return !slices.Contains(r.Written, name) })
	if len(r.Places) > maxPlaces {
		p.lose("%q has %d places, and only the first %d were taken", f.Title, len(r.Places), maxPlaces)
	}
	for _, place := range r.Places[:min(len(r.Places), maxPlaces)] {
		place.Place.Port = number(place.Port.String())
		f.Exported.Places = append(f.Exported.Places, findings.Finding{Asset: place.Asset, Location: place.Location}.Normal().Place())
	}
	if r.Recheck != nil {
		if err := usable(r.Recheck); err != nil {
			p.warn("the check of %q was left out: %v", f.Title, err)
		} else {
			f.Exported.Recheck = r.Recheck
		}
	}
	p.summary.Findings++
	emit(p, p.handler.Finding, f)
	return nil
}

func usable(c *findings.Recheck) error {
	switch all := strings.Join(slices.Concat(c.Argv, c.Secrets, []string{c.Toolkit, c.Present.Output, c.Gone.Output}), " "); {
	case len(c.Files) > 0:
		return errors.New("it needs files, which no export holds")
	case len(all) > bound.Written || strings.Contains(all, "\x00"):
		return errors.New("it is longer than 32 KiB, or holds a NUL")
	}
	return c.Validate()
}
