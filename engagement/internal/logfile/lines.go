package logfile

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// readAlone reads a line that needs no header. A visitor chooses much of a web server's line, and
// could make it look like a firewall's, so the web servers' forms come first.
func (l *line) readAlone(text string) bool {
	for _, read := range []func(*line, string) bool{readJSON, readCommon, readIIS, readPairs} {
		if *l = (line{number: l.number}); read(l, text) && l.text[source] != "" {
			return true
		}
	}
	return false
}

// readCommon reads the common and combined forms of nginx and Apache:
//
//	[HOST] SOURCE - USER [TIME] "REQUEST" STATUS SIZE ["REFERER" "AGENT" ["FORWARDED"]]
func readCommon(l *line, text string) bool {
	before, after, ok := strings.Cut(text, `] "`)
	open := strings.LastIndexByte(before, '[')
	if !ok || open < 0 {
		return false
	}
	// The visitor chooses USER, spaces and all. Before SOURCE may be syslog's own words.
	words := strings.Fields(before[:open])
	at := slices.Index(words, "-") - 1
	if at < 0 {
		at = len(words) - 3
	}
	if at < 0 {
		return false
	}
	l.set(source, words[at])
	if at == 1 {
		l.set(host, words[0])
	}
	l.set(moment, before[open+1:])
	value, after := cutQuoted(after)
	l.set(request, value)
	for i := range 3 {
		if _, after, ok = strings.Cut(after, `"`); !ok {
			break
		}
		if value, after = cutQuoted(after); i == 2 {
			l.set(forwarded, value)
		}
	}
	return true
}

// cutQuoted returns the text up to a closing quote without its escapes, and the rest.
func cutQuoted(text string) (value, rest string) {
	if end := strings.IndexAny(text, `"\`); end >= 0 && text[end] == '"' {
		return text[:end], text[end+1:]
	}
	var plain strings.Builder
	for text != "" && text[0] != '"' {
		if text[0] == '\\' {
			if b, wide, after, err := strconv.UnquoteChar(text, '"'); err == nil && !wide {
				plain.WriteByte(byte(b))
				text = after
				continue
			}
		}
		plain.WriteByte(text[0])
		text = text[1:]
	}
	return plain.String(), strings.TrimPrefix(text, `"`)
}

var (
	iisLine = regexp.MustCompile(`^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d [0-9a-f.:%]+ [A-Z-]+ \S+ \S+ \d+ \S+ [0-9a-f.:%]+ `)
	iis     = w3cHeader("date time s-ip cs-method cs-uri-stem cs-uri-query s-port cs-username c-ip", false)
)

// readIIS reads a line with the fields that IIS has by default, pasted without its header.
func readIIS(l *line, text string) bool { return iisLine.MatchString(text) && iis.read(l, text) }

// leadingTime is how syslog, journalctl and dmesg begin a line.
var leadingTime = regexp.MustCompile(`^(?:<\d+>(?:1 )?)?(?:\[(\w{3} \w{3} [^\]]+)\]|` +
	`(?:\w{3} )?(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[.,\d]*(?:Z| ?[+-]\d\d:?\d\d| UTC)?)|(\w{3} +\d\d? (?:\d{4} )?\d\d:\d\d:\d\d[.\d]*)|(\d{10}(?:\.\d+)?) )`)

// readPairs reads KEY=VALUE, as iptables, nftables, ufw and many appliances write. The
// packet that an ICMP error quotes is left out.
func readPairs(l *line, text string) bool {
	for rest, _, _ := strings.Cut(text, " [SRC="); ; {
		before, after, ok := strings.Cut(rest, "=")
		if !ok {
			break
		}
		var value string
		if strings.HasPrefix(after, `"`) {
			value, rest = cutQuoted(after[1:])
		} else {
			value, rest, _ = strings.Cut(after, " ")
		}
		l.setNamed(before[strings.LastIndexAny(before, " \t|")+1:], value)
	}
	if l.time() == "" {
		if m := leadingTime.FindStringSubmatch(text); m != nil {
			l.set(moment, strings.Join(m[1:], ""))
		}
	}
	return true
}

// readJSON reads an object. The keys of one within it count with that one's key before them.
func readJSON(l *line, text string) bool {
	if text[0] != '{' {
		return false
	}
	var object map[string]any
	decoder := json.NewDecoder(strings.NewReader(text))
	if decoder.UseNumber(); decoder.Decode(&object) != nil {
		return false
	}
	l.setObject("", object)
	return true
}

func (l *line) setObject(prefix string, object map[string]any) {
	const longestName = 40
	for _, key := range slices.Sorted(maps.Keys(object)) {
		switch value := object[key].(type) {
		case map[string]any:
			if len(prefix) < longestName {
				l.setObject(prefix+key+".", value)
			}
		case string, json.Number:
			l.setNamed(prefix+key, fmt.Sprint(value))
		}
	}
}
