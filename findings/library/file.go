package library

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"engage/findings"
)

const (
	version  = 1
	maxFiles = 2000
)

// A File is one write-up, as it is kept in git.
type File struct {
	Name string `json:"name" maxLength:"300" doc:"The file's path. Its last part, less .md, names the write-up."`
	Text string `json:"text"`
}

// A header is the YAML at the top of a file.
type header struct {
	Version    int      `yaml:"version,omitempty"`
	Title      string   `yaml:"title"`
	Severity   string   `yaml:"severity,omitempty"`
	CVSS       string   `yaml:"cvss,omitempty"`
	CVEs       []string `yaml:"cves,omitempty,flow"`
	CWEs       []string `yaml:"cwes,omitempty,flow"`
	References []string `yaml:"references,omitempty"`
	Covers     []string `yaml:"covers,omitempty"`
}

var (
	plainName   = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN ._-]{0,99}$`)
	frontMatter = regexp.MustCompile(`(?s)\A(\s*---[ \t]*\n.*?\n)---[ \t]*(?:\n|\z)`)
	heading     = regexp.MustCompile(`^#{1,2}[ \t]+(.*?)[ \t#:]*$`)
	fence       = regexp.MustCompile("^ {0,3}(`{3,}|~{3,})")
	unknownKey  = regexp.MustCompile(`field (\S+) not found in type \S+`)

	sections = map[string]string{
		"description": "description", "impact": "impact", "steps": "steps", "steps to reproduce": "steps", "remediation": "remediation", "remedy": "remediation",
	}
)

func nameOf(path string) string {
	return strings.TrimSuffix(strings.ToLower(path[strings.LastIndexAny(path, `/\`)+1:]), ".md")
}

// ParseAll reads a team's files. Its error names many faults, so that they can be mended at one go.
func ParseAll(files []File) (all []Writeup, err error) {
	if len(files) > maxFiles {
		return nil, fmt.Errorf("a library has at most %d write-ups", maxFiles)
	}
	var problems []error
	paths := map[string]string{}
	for _, file := range files {
		w, err := parse(file.Name, file.Text)
		switch {
		case err != nil:
			problems = append(problems, err)
		case paths[w.Name] != "":
			problems = append(problems, fmt.Errorf("%s and %s have one name, %s", paths[w.Name], file.Name, w.Name))
		default:
			all, paths[w.Name] = append(all, w), file.Name
		}
	}
	return all, errors.Join(problems[:min(len(problems), 20)]...)
}

func parse(path, text string) (Writeup, error) {
	w := Writeup{Name: nameOf(path), Fields: map[string]string{}}
	if !plainName.MatchString(w.Name) {
		return w, fmt.Errorf("%.300q: a write-up's name has up to 100 letters, digits, spaces and . _ -", path)
	}
	if err := w.read(strings.ReplaceAll(text, "\r\n", "\n")); err != nil {
		return w, fmt.Errorf("%s: %w", path, err)
	}
	return w, nil
}

func (w *Writeup) read(text string) error {
	front := frontMatter.FindStringSubmatch(text)
	if front == nil {
		return errors.New("a write-up starts with its title between two lines of ---, as `engage library show tls-1.0` does")
	}
	h, err := readHeader(front[1])
	if err != nil {
		return err
	}
	fields, err := readSections(text[len(front[0]):], strings.Count(front[0], "\n"))
	if err != nil {
		return err
	}
	fields["title"], fields["cvss"] = h.Title, h.CVSS
	fields["cves"], fields["cwes"], fields["references"] = strings.Join(h.CVEs, "\n"), strings.Join(h.CWEs, "\n"), strings.Join(h.References, "\n")
	var f findings.Finding
	for _, name := range findings.Fields {
		if err := f.SetField(name, fields[name]); err != nil {
			return err
		}
		if f.Field(name) != "" {
			w.Fields[name] = f.Field(name)
		}
	}
	for _, cover := range h.Covers {
		if cover = findings.Clean(cover); cover == "" || len(cover) > 300 || len(h.Covers) > 256 {
			return errors.New("covers holds up to 256 texts, each of 1 to 300 bytes")
		}
		w.Covers = append(w.Covers, cover)
	}
	if h.Severity != "" {
		w.Severity, err = findings.ParseSeverity(h.Severity)
	} else if w.Fields["cvss"] != "" {
		w.Severity = findings.Rate(f.CVSS)
	}
	return err
}

func readHeader(text string) (h header, err error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	err = decoder.Decode(&h)
	switch {
	case h.Version > version:
		return h, fmt.Errorf("it is of version %d, and this engage reads version %d; upgrade engage", h.Version, version)
	case err == nil || errors.Is(err, io.EOF):
		return h, nil
	}
	cause := strings.Join(strings.Fields(strings.NewReplacer("yaml: ", "", "unmarshal errors:", "").Replace(err.Error())), " ")
	if unknownKey.MatchString(cause) {
		return h, fmt.Errorf("%s; use title, severity, cvss, cves, cwes, references or covers", unknownKey.ReplaceAllString(cause, "$1 is no key"))
	}
	return h, fmt.Errorf("%s; put a text that has : or starts with * in quotes, and a list in [ ]", cause)
}

// readSections parts the text after a number of lines at its headings. A line in a block of code is none.
func readSections(text string, number int) (map[string]string, error) {
	const known = "Description, Impact, Steps or Remediation"
	texts, section, open := map[string]*strings.Builder{}, "", ""
	for line := range strings.Lines(text) {
		number++
		if mark := fence.FindStringSubmatch(line); mark != nil && open == "" {
			open = mark[1]
		} else if mark != nil && strings.HasPrefix(mark[1], open) && strings.TrimSpace(line) == mark[1] {
			open = ""
		}
		title := heading.FindStringSubmatch(strings.TrimSuffix(line, "\n"))
		switch {
		case title != nil && open == "":
			if section = sections[strings.ToLower(title[1])]; section == "" {
				return nil, fmt.Errorf("line %d: the heading %.60q is not %s; start a heading inside one of those with ###", number, title[1], known)
			} else if texts[section] != nil {
				return nil, fmt.Errorf("line %d: the heading %q comes twice", number, title[1])
			}
			texts[section] = &strings.Builder{}
		case section != "":
			texts[section].WriteString(line)
		case strings.TrimSpace(line) != "":
			return nil, fmt.Errorf("line %d: put this text under a heading: ## and %s", number, known)
		}
	}
	if open != "" {
		return nil, fmt.Errorf("a block of code that starts with %s does not end", open)
	}
	fields := map[string]string{}
	for name, text := range texts {
		fields[name] = text.String()
	}
	return fields, nil
}

// Text returns the write-up as a file that [ParseAll] reads.
func (w Writeup) Text() []byte {
	h := header{
		Title: w.Title(), Severity: string(w.Severity), CVSS: w.Fields["cvss"], Covers: w.Covers,
		CVEs: strings.Fields(w.Fields["cves"]), CWEs: strings.Fields(w.Fields["cwes"]), References: strings.Fields(w.Fields["references"]),
	}
	out := bytes.NewBufferString("---\n")
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	_ = errors.Join(encoder.Encode(h), encoder.Close()) // these are strings, and a buffer takes all
	out.WriteString("---\n")
	for _, name := range findings.ProseFields {
		if text := w.Fields[name]; text != "" {
			fmt.Fprintf(out, "\n## %s%s\n\n%s\n", strings.ToUpper(name[:1]), name[1:], text)
		}
	}
	return out.Bytes()
}
