// Package logfile reads the access and firewall logs that clients send. It is pure.
//
// A line is read by its own looks: nginx's and Apache's, a kernel's or another
// firewall's KEY=VALUE, or a JSON object. Below a header it is a row: of a W3C
// log, as IIS writes, or of a CSV export. Columns and keys are known by their names.
package logfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/netip"
	"regexp"
	"strings"
	"time"

	"engage/engagement"
	"engage/internal/prose"
	"engage/internal/textfile"
)

// An Entry is what one line says. Only Line, At and Source are in every one that was read.
type Entry struct {
	Line int
	// Problem says why the line could not be read.
	Problem string

	At time.Time
	// Coarse says that the time has no seconds.
	Coarse bool

	Source, Destination netip.Addr
	SourcePort, Port    int
	Protocol            string
	// Forwarded is the source that a proxy in front of the server has named.
	Forwarded netip.Addr

	// Path has the query too, unless NoQuery says that the log leaves those out.
	Host, Method, Path string
	NoQuery            bool
}

// Read reads a log. Times that name no zone are in the given one, and without one they are refused.
// Those that name no year are the latest that now allows.
func Read(file []byte, zone *time.Location, now time.Time) ([]Entry, error) {
	data, err := io.ReadAll(textfile.NewReader(bytes.NewReader(file)))
	if err != nil {
		return nil, invalid("the log is not text: %v", err)
	}
	data = bytes.ReplaceAll(bytes.TrimSuffix(data, []byte("\x1a")), []byte("\r\n"), []byte("\n"))
	if !bytes.Contains(data, []byte("\n")) {
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	if len(file) > engagement.MaxLogBytes || bytes.Count(data, []byte("\n")) > engagement.MaxLogLines {
		return nil, tooLarge()
	}

	lines, isList := splitList(data)
	if !isList {
		lines = split(asWritten(string(data)))
	}
	if len(lines) > engagement.MaxLogLines {
		return nil, tooLarge()
	}
	clock := &clock{zone: zone, now: now}
	if err := clock.learnOrder(lines); err != nil {
		return nil, err
	}
	entries, read := make([]Entry, len(lines)), 0
	for i, l := range lines {
		entries[i], err = l.entry(clock)
		switch {
		case errors.Is(err, errNoZone):
			return nil, invalid("line %d: %.60q does not say its time zone, so it is ambiguous; give the zone that the log was written in, such as UTC or Europe/Berlin", l.number, l.time()).About("zone")
		case err != nil:
			entries[i] = Entry{Line: l.number, Problem: err.Error()}
		default:
			read++
		}
	}
	if read == 0 {
		return nil, unreadable(file, entries)
	}
	return entries, nil
}

func tooLarge() error {
	return engagement.Refuse(engagement.CodeTooLarge, "a log may hold %d MiB and %s lines; split it, and repeat its header in each part",
		engagement.MaxLogBytes>>20, prose.Number(engagement.MaxLogLines))
}

func invalid(format string, args ...any) *engagement.Refusal {
	return engagement.Refuse(engagement.CodeInvalid, format, args...)
}

// unreadable says why a file has no line that can be read.
func unreadable(data []byte, entries []Entry) error {
	if _, notText := textfile.Decode(data); notText != nil {
		return invalid("no line can be read: %v; a log is plain text in UTF-8", notText)
	}
	if len(entries) == 0 {
		return invalid("the log has no entries")
	}
	return invalid("no line can be read; line %d: %s", entries[0].Line, entries[0].Problem)
}

// A line holds the text of each field that it has.
type line struct {
	number int
	// known is unset for a line that has none of the forms.
	known bool
	text  [fields]string
}

// set keeps the first value of a field. Logs write a hyphen for none.
func (l *line) set(f field, value string) {
	if value = strings.TrimSpace(value); f != none && l.text[f] == "" && value != "-" {
		l.text[f] = value
	}
}

var colours = regexp.MustCompile("\x1b\\[[0-9;]*[mK]")

// asWritten takes out what a mail or grep's colours have put in.
func asWritten(text string) string {
	if strings.Contains(text, "\x1b") {
		text = colours.ReplaceAllString(text, "")
	}
	return strings.ReplaceAll(text, "\u00a0", " ")
}

// splitList takes apart a file that is one JSON array, as clouds export their logs.
func splitList(data []byte) (lines []line, ok bool) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if start, _ := decoder.Token(); start != json.Delim('[') || !json.Valid(data) {
		return nil, false
	}
	for number, counted := 1, 0; decoder.More() && len(lines) <= engagement.MaxLogLines; {
		var item json.RawMessage
		_ = decoder.Decode(&item) // all of it is valid
		start := int(decoder.InputOffset()) - len(item)
		number, counted = number+bytes.Count(data[counted:start], []byte("\n")), start
		l := line{number: number}
		l.known = readJSON(&l, string(item))
		lines = append(lines, l)
	}
	return lines, true
}

// split takes a log apart.
func split(text string) (lines []line) {
	var header *table
	lines = make([]line, 0, strings.Count(text, "\n")+1)
	for number := 1; text != ""; {
		var row string
		row, text = header.cutRow(text)
		l := line{number: number}
		number += 1 + strings.Count(row, "\n")
		switch plain := strings.Trim(row, " \t\x00\ufeff"); {
		case strings.Trim(plain, ",;\t") == "", strings.HasPrefix(plain, "```"), strings.HasPrefix(plain, "sep="):
		case plain[0] == '#':
			header = header.after(plain)
		case header.read(&l, row), l.readAlone(plain):
			l.known = true
			lines = append(lines, l)
		default:
			if next := csvHeader(strings.TrimLeft(row, "\ufeff")); next != nil {
				header, lines = next, withoutTitle(lines)
			} else {
				lines = append(lines, l)
			}
		}
	}
	return lines
}

// withoutTitle drops what stands above a file's first header, unless any of that is an entry.
func withoutTitle(above []line) []line {
	for _, l := range above {
		if l.known {
			return above
		}
	}
	return above[:0]
}

// time returns the line's date, time of day and zone as one text.
func (l *line) time() string {
	when := cmp.Or(l.text[moment], l.text[timeOfDay], l.text[date])
	if l.text[moment] == "" && l.text[date] != "" && startsWithClock(when) && when != l.text[date] {
		when = l.text[date] + " " + when
	}
	return when
}
