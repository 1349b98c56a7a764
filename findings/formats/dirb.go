package formats

import (
	"regexp"
	"strings"

	"engage/findings"
)

var (
	dirbMark   = regexp.MustCompile(`(?m)^DIRB v\d`)
	dirbFile   = regexp.MustCompile(`^\+ (\S.*?) +\(CODE:(\d+)\|SIZE:(-?\d+)\)`)
	dirbFolder = regexp.MustCompile(`^---- (?:Scanning URL|Entering directory): (\S+) ----`)
)

func readDirb(p *parser) error {
	folder, ended := "", false
	err := p.eachLine(func(line string) error {
		line = strings.TrimSpace(line)
		if m := dirbFile.FindStringSubmatch(line); m != nil {
			return p.page(page{url: m[1], Path: findings.Path{Status: number(m[2]), Size: number(m[3])}})
		}
		if m := dirbFolder.FindStringSubmatch(line); m != nil {
			folder = m[1]
		}
		switch label, rest, _ := strings.Cut(line, ": "); {
		case label == "START_TIME":
			p.when, ended = parseTime(rest), false
		case label == "END_TIME":
			ended = true
		case label == "==> DIRECTORY":
			return p.page(page{url: rest})
		case label == "(!) FATAL":
			p.lose("dirb failed: %s", rest)
		case strings.HasPrefix(rest, "Directory IS LISTABLE"):
			return p.page(page{url: folder, listed: true})
		}
		return nil
	})
	if !ended {
		p.lose("line %d: the scan stops before its end: it was interrupted, or the file is cut off", p.in.Line())
	}
	return err
}
