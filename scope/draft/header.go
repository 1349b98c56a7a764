package draft

import (
	"slices"
	"strings"

	"engage/scope/draft/internal/cells"
	"engage/scope/draft/internal/words"
)

// A headerLike row has no host and no yes or no, and some cell that names a role.
type headerLike struct {
	known, filled int
	namesHosts    bool
}

func likeHeader(row []string) (h headerLike) {
	if hasHost(cells.Row{Cells: row}) {
		return h
	}
	for _, cell := range row {
		if cell = strings.TrimSpace(cell); cell == "" {
			continue
		}
		role := words.RoleOf(cell)
		// "No" heads the rows' numbers, but only at the left.
		if answer := words.AnswerOf(cell); (answer == words.Yes || answer == words.No) && (h.filled > 0 || role == words.Unread) {
			return headerLike{}
		}
		if h.filled++; role != words.Unread {
			h.known++
		}
		h.namesHosts = h.namesHosts || role == words.Host || role == words.First || role == words.Surroundings
	}
	return h
}

// headerScore helps to find the separator of a text file.
func headerScore(row []string) int {
	h := likeHeader(row)
	// A comment or a sentence with a comma in it is no header.
	if first := strings.TrimSpace(row[0]); h.filled < 2 || h.known < 2 && (len(first) > 1 && first[0] == '#' || strings.HasSuffix(row[len(row)-1], ":")) {
		return 0
	}
	if h.namesHosts {
		return h.known + 2
	}
	return h.known
}

// headerHeight returns how many of the rows, from the first, are a header.
func (r *sheetReader) headerHeight(rows []cells.Row) int {
	top := likeHeader(rows[0].Cells)
	if top.filled == 0 {
		return 0
	}
	if r.table != nil && (r.sheet.Published || !r.table.endsAt(rows[0], top, r.place.Line)) {
		return 0
	}
	if len(rows) > 1 && !r.sheet.Published && isSubheader(rows[0], rows[1]) {
		return 2
	}
	if top.filled > 1 && top.known > 0 && (top.namesHosts || len(rows) > 1 && hasHost(rows[1]) && !words.Announces(rows[0].Text()) || top.known > 2) {
		return 1
	}
	return 0
}

// endsAt tells a new header from a row such as "Website, URL, Out of scope".
func (t *table) endsAt(row cells.Row, like headerLike, lastLine int) bool {
	switch {
	case row.Cell(0) == t.firstHeader && t.firstHeader != "":
		return true
	case t.has(words.AssetType):
		return !t.published && row.Line > lastLine+1 && like.namesHosts && like.known == like.filled
	case like.namesHosts:
		return 2*like.known >= like.filled
	}
	return row.Line > lastLine+1 && like.known > 1 && like.known == like.filled
}

// isSubheader reports whether the upper row groups the columns of the lower, as
// "Ports" does above "TCP" and "UDP".
func isSubheader(upper, lower cells.Row) bool {
	top, bottom := likeHeader(upper.Cells), likeHeader(lower.Cells)
	start := func(row cells.Row) int { return slices.IndexFunc(row.Cells, func(c string) bool { return c != "" }) }
	if bottom.filled < 2 || bottom.known*2 <= bottom.filled || top.filled == 1 && start(upper) <= start(lower) {
		return false
	}
	// "Client: | Acme" is a title.
	if first := start(upper); top.filled == 2 && upper.Cell(first+1) != "" && !top.namesHosts && words.OfHeading(upper.Cell(first+1)) != words.Out {
		return false
	}
	for i, cell := range lower.Cells {
		if cell != "" && upper.Cell(i) == "" {
			return top.namesHosts || bottom.namesHosts
		}
	}
	return false
}

// A heading is the text above one column.
type heading struct{ group, own string }

// headings spreads each cell of an upper row over the columns up to the next.
func headings(header []cells.Row, width int) []heading {
	all, lower, group := make([]heading, width), header[len(header)-1], ""
	for i := range all {
		if all[i].own = lower.Cell(i); len(header) == 1 {
			continue
		}
		if above := header[0].Cell(i); above != "" {
			group = above
		}
		switch {
		case all[i].own == "":
			all[i].own = header[0].Cell(i)
		case all[i].own != group:
			all[i].group = group
		}
	}
	return all
}

func (c column) holdsHosts() bool { return c.role != words.Surroundings && 2*c.hosts > c.filled }

// findBlocks parts tables that stand side by side. One whose own heading is not
// understood loses the role of its hosts, and so is asked about.
func (t *table) findBlocks() {
	starts := []int{0}
	for i := 1; i < len(t.columns); i++ {
		if at := t.blockStart(starts[len(starts)-1], i); at > 0 {
			starts = append(starts, at)
		}
	}
	if len(starts) == 1 {
		return
	}
	for n, start := range starts {
		block := t.columns[start:append(starts, len(t.columns))[n+1]]
		head := slices.IndexFunc(block, column.holdsHosts)
		excluded := head >= 0 && block[head].role == words.ExcludedHost
		for i := range block {
			c := &block[i]
			c.block, c.excluded = n, c.excluded || excluded
			if c.holdsHosts() && !c.stated && !c.excluded && words.OfHeading(c.group) > words.In {
				c.own, c.role, c.strange = c.group+" "+c.own, words.Unread, true
			}
		}
	}
}

// blockStart returns where a second table starts, if column i shows that there is one.
func (t *table) blockStart(start, i int) int {
	c, left := t.columns[i], t.columns[start:i]
	sameRole := func(role words.Role) func(column) bool { return func(o column) bool { return o.role == role } }
	switch {
	case c.role == words.ExcludedHost && c.group == "":
		// "Hosts, Ports, Excluded hosts, Ports", but not "Hosts, Excluded hosts, Notes".
		if i+1 == len(t.columns) || !slices.ContainsFunc(left, sameRole(t.columns[i+1].role)) {
			return 0
		}
	case c.group != t.columns[i-1].group:
		own := slices.DeleteFunc(slices.Clone(t.columns[i:]), func(o column) bool { return o.group != c.group })
		hasHosts := func(o column) bool { return o.role == words.Host || o.holdsHosts() }
		if !slices.ContainsFunc(own, hasHosts) || !slices.ContainsFunc(left, hasHosts) || max(words.OfHeading(c.group), words.OfHeading(t.columns[i-1].group)) == words.Describes {
			return 0
		}
	case c.own == "" || c.own != left[0].own:
		return 0
	default:
		// "IP, IP, Excluded" is one table: the last column speaks of both.
		if slices.ContainsFunc(t.columns[i:], func(o column) bool { return o.filled > 0 && !slices.ContainsFunc(left, sameRole(o.role)) }) {
			return 0
		}
	}
	return i
}
