package draft

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"engage/scope"
)

// maxTitleRows is how far down a table's header may be.
const maxTitleRows = 50

type record struct {
	line  int
	cells []string
}

// records reads up to the given number of rows, or all if it is negative.
func records(text string, separator rune, lazy bool, most int) ([]record, error) {
	c := csv.NewReader(strings.NewReader(text))
	c.Comma, c.FieldsPerRecord, c.LazyQuotes, c.TrimLeadingSpace = separator, -1, lazy, separator != '\t'
	var rows []record
	for len(rows) != most {
		cells, err := c.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return rows, err
		}
		line, _ := c.FieldPos(0)
		for i, cell := range cells {
			cells[i] = tidy(cell)
		}
		rows = append(rows, record{line, cells})
	}
	return rows, nil
}

// header returns the roles of a row's cells and how many have one, if the row
// is a header.
func header(cells []string) (roles []role, known int) {
	for _, cell := range cells {
		if strings.HasPrefix(cell, "#") && len(cells) == 1 || hostLike.MatchString(cell) && strings.IndexByte(cell, ' ') < 0 {
			return nil, 0
		}
		roles = append(roles, roleOf(cell))
		if roles[len(roles)-1] != unread {
			known++
		}
	}
	if slices.Contains(roles, hostColumn) || slices.Contains(roles, firstColumn) && slices.Contains(roles, lastColumn) {
		return roles, known
	}
	// Two lists side by side.
	if in, out := slices.Index(roles, inScopeColumn), slices.Index(roles, outOfScopeColumn); in >= 0 && out >= 0 {
		roles[in], roles[out] = hostColumn, excludedHostColumn
		return roles, known
	}
	return nil, 0
}

// table reads text as CSV, if some separator gives it a header of two columns
// or more. It reports whether it did.
func (r *reader) table(text string) bool {
	var separator rune
	best, at := 0, 0
	for _, candidate := range ",;\t|" {
		rows, _ := records(text, candidate, true, maxTitleRows) // an error shows again below
		for i, row := range rows {
			if _, known := header(row.cells); len(row.cells) > 1 && known > best {
				separator, best, at = candidate, known, i
			}
		}
	}
	if best == 0 {
		return false
	}
	// Lazy reading would let one open quote swallow the rows below it.
	rows, err := records(text, separator, false, -1)
	if errors.Is(err, csv.ErrBareQuote) {
		rows, err = records(text, separator, true, -1)
	}
	var parse *csv.ParseError
	if errors.As(err, &parse) {
		r.fail(parse.StartLine, "the row has a quote that is not closed, or text after a closing one", "save the file again as CSV")
		return true
	}
	var roles []role
	for i, row := range rows {
		if own, known := header(row.cells); known > 1 || known > 0 && (i == at || slices.Equal(own, roles)) {
			roles, r.asksScope = own, slices.Contains(own, inScopeColumn)
			r.noteUnread(row, roles)
		} else if !r.full() {
			r.row(row, roles)
		}
	}
	return true
}

func (r *reader) noteUnread(row record, roles []role) {
	var names []string
	for i, cell := range row.cells {
		if roles[i] == unread && cell != "" {
			names = append(names, cell)
		}
	}
	if len(names) > 0 {
		r.note(row.line, fmt.Sprintf("these columns are not read: %.300s", strings.Join(names, ", ")))
	}
}

// A fields is the filled cells of a row, by role.
type fields map[role][]string

func (f fields) one(r role) string { return strings.Join(f[r], " ") }

// row reads one row. Above the header, roles is nil.
func (r *reader) row(row record, roles []role) {
	f, filled := fields{}, 0
	for i, cell := range row.cells {
		if cell == "" || cell == "-" {
			continue
		}
		filled++
		if i < len(roles) {
			f[roles[i]] = append(f[roles[i]], cell)
		} else {
			f[unread] = append(f[unread], cell)
		}
	}
	whole := tidy(strings.Join(row.cells, " "))
	switch {
	case strings.Trim(whole, "-:= ") == "":
	case filled == 1 && r.heading(row.line, whole, false):
	case roles == nil && !hostLike.MatchString(whole):
		if !r.excluding && saysOut.MatchString(whole) {
			r.doubt(row.line, whole)
		}
	case roles == nil:
		r.unusable(row.line, r.excluding || saysOut.MatchString(whole), errors.New("it is above the table's header"))
	case len(row.cells) > len(roles) && strings.Join(row.cells[len(roles):], "") != "":
		r.fail(row.line, "the row has more cells than the header, so its columns cannot be told apart", "put quotes around a cell that holds the separator")
	default:
		r.fields(row.line, f)
	}
}

func (r *reader) fields(line int, f fields) {
	for _, cell := range f[excludedHostColumn] {
		r.cells(line, true, []string{cell}, fields{})
	}
	hosts := f[hostColumn]
	if f[firstColumn] != nil {
		hosts = append(hosts, strings.Join(slices.Concat(f[firstColumn], f[lastColumn]), "-"))
	}
	// Beside a list of hosts, a column named "excluded" may be a list too.
	if cell := f.one(outOfScopeColumn); hostLike.MatchString(cell) {
		r.cells(line, true, []string{cell}, fields{})
		delete(f, outOfScopeColumn)
	} else if len(hosts) == 0 && f[excludedHostColumn] == nil {
		rest := strings.Join(slices.Concat(f[unread], f[remarkColumn]), " ")
		r.unusable(line, hostLike.MatchString(rest) && (r.excluding || saysOut.MatchString(rest)), errors.New("the row has no host"))
	}
	if len(hosts) == 0 {
		return
	}
	excluded, ok := r.verdict(line, f)
	switch kind := letters(f.one(assetTypeColumn)); {
	case !ok:
	case foreignAssets.MatchString(kind) || !excluded && !networkAssets.MatchString(kind):
		r.note(line, fmt.Sprintf("left out: an asset of type %.40q is not a host", f.one(assetTypeColumn)))
	case kind == "other" && !hostLike.MatchString(strings.Join(hosts, " ")):
		r.note(line, fmt.Sprintf("left out: %.80q is not a host", hosts[0]))
	default:
		r.cells(line, excluded, hosts, f)
	}
}

// verdict says whether a row is an exclusion. It reports false, and why, if the
// row does not make that clear.
func (r *reader) verdict(line int, f fields) (excluded, ok bool) {
	excluded = r.excluding
	for _, column := range []role{inScopeColumn, outOfScopeColumn} {
		for _, cell := range f[column] {
			yes, known := answers[letters(cell)]
			switch {
			case known:
				excluded = excluded || yes == (column == outOfScopeColumn)
			case outHeading.MatchString(cell) || letters(cell) == "out":
				excluded = true
			case !inHeading.MatchString(cell) && letters(cell) != "in":
				r.fail(line, fmt.Sprintf("%.40q does not say whether the row is in scope", cell), "write yes or no")
				return false, false
			}
		}
	}
	remarks := slices.Concat(f[remarkColumn], f[unread])
	if excluded || slices.ContainsFunc(remarks, outHeading.MatchString) {
		return true, true
	}
	if i := slices.IndexFunc(remarks, saysOut.MatchString); i >= 0 && f[inScopeColumn] == nil {
		r.doubt(line, remarks[i])
		return false, false
	} else if i >= 0 {
		r.note(line, fmt.Sprintf("the row is in scope, and its remark is not enforced: %.200q", remarks[i]))
	}
	if r.asksScope && f[inScopeColumn] == nil {
		r.fail(line, "the row does not say whether it is in scope", "write yes or no")
		return false, false
	}
	return false, true
}

// cells keeps the hosts of a row, with its mask, ports and remark.
func (r *reader) cells(line int, excluded bool, hosts []string, f fields) {
	ports, err := portsOf(f)
	if err != nil {
		r.unusable(line, excluded, err)
		return
	}
	for _, cell := range hosts {
		if mask := strings.TrimPrefix(f.one(maskColumn), "/"); mask != "" && cell[0] >= '0' && cell[0] <= '9' {
			cell += "/" + mask
		}
		entries, err := r.hosts(cell)
		if err != nil {
			// A label such as "web01" beside the host's address loses nothing.
			label := !hostLike.MatchString(cell) && slices.ContainsFunc(hosts, hostLike.MatchString)
			r.unusable(line, (excluded || saysOut.MatchString(cell)) && !label, err)
			continue
		}
		for i := range entries {
			if e := &entries[i]; ports != nil && excluded {
				e.Ports = slices.Concat(e.Ports, ports)
			} else if ports != nil {
				e.Ports = ports
			}
			entries[i].Reason = fmt.Sprintf("%.200s", f.one(remarkColumn))
		}
		r.keep(line, excluded, entries)
	}
}

// portsOf reads the ports and protocol columns. It returns nil for all ports.
func portsOf(f fields) (scope.Ports, error) {
	split := func(text string) []string {
		return strings.FieldsFunc(strings.ToLower(text), func(c rune) bool { return strings.ContainsRune(" ,;", c) })
	}
	var protocols []string
	everyProtocol := false
	for _, word := range split(strings.ReplaceAll(f.one(protocolColumn), "/", " ")) {
		switch word {
		case "tcp", "udp", "icmp":
			protocols = append(protocols, word)
		case "any", "all", "both":
			protocols, everyProtocol = append(protocols, "tcp", "udp"), everyProtocol || word != "both"
		case "http", "https", "ssh":
			protocols = append(protocols, "tcp")
		default:
			return nil, fmt.Errorf("the protocol %.40q is not tcp, udp or icmp", word)
		}
	}
	words := split(spacedDash.ReplaceAllString(f.one(portsColumn), "$1-$2"))
	if len(words) == 0 || len(words) == 1 && slices.Contains([]string{"all", "any", "*"}, words[0]) {
		if everyProtocol {
			return nil, nil // ping too, which an exclusion must not leave open
		}
		words, protocols = protocols, nil
	}
	var items []string
	for _, word := range words {
		word = strings.TrimSuffix(word, ".0") // a column of numbers, saved as decimals
		if len(protocols) == 0 || strings.ContainsAny(word, "/cp") {
			items = append(items, word)
			continue
		}
		for _, protocol := range protocols {
			items = append(items, protocol+"/"+word)
		}
	}
	var ports scope.Ports
	err := ports.UnmarshalText([]byte(strings.Join(items, ",")))
	return ports, err
}
