package cells

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"engage/scope"
	"engage/scope/draft/internal/hosts"
)

// A node is a JSON value with its line. It keeps a repeated key, of which
// encoding/json would drop the first, and its exclusions with it.
type node struct {
	line     int
	key      string
	text     string
	kind     json.Delim // zero for a scalar
	children []*node
}

func (n *node) all(key string) []*node {
	return slices.DeleteFunc(slices.Clone(n.children), func(c *node) bool { return c.key != key })
}

func (n *node) get(key string) string {
	if found := n.all(key); len(found) > 0 {
		return found[0].text
	}
	return ""
}

type jsonReader struct {
	*json.Decoder
	text                 string
	offset, line, values int
}

func (r *jsonReader) value(depth int) (*node, error) {
	token, err := r.Token()
	end := int(r.InputOffset())
	r.line, r.offset = r.line+strings.Count(r.text[r.offset:end], "\n"), end
	if r.values++; err == nil && (depth > 50 || r.values > maxCells/5) {
		err = errors.New("it is too deep or too long")
	}
	if err != nil {
		return nil, err
	}
	n := &node{line: r.line}
	if n.kind, _ = token.(json.Delim); n.kind == 0 {
		if token != nil {
			n.text = fmt.Sprint(token)
		}
		return n, nil
	}
	for r.More() {
		var key json.Token = ""
		if n.kind == '{' {
			if key, err = r.Token(); err != nil {
				return nil, err
			}
		}
		child, err := r.value(depth + 1)
		if err != nil {
			return nil, err
		}
		child.key = fmt.Sprint(key)
		n.children = append(n.children, child)
	}
	_, err = r.Token()
	return n, err
}

func readJSON(text string) (File, *scope.Problem) {
	r := &jsonReader{Decoder: json.NewDecoder(strings.NewReader(text)), text: text, line: 1}
	root, err := r.value(0)
	if err == nil && strings.TrimSpace(text[r.InputOffset():]) != "" {
		err = errors.New("more follows its end")
	}
	if err != nil {
		return File{}, refusal(r.line, "the file is not valid JSON: "+err.Error(), "export it again")
	}
	if rules := burpRules(root); len(rules) > 0 {
		return File{Burp: rules}, nil
	}
	if root.kind == '[' && len(root.children) > 1 && len(root.children[1].all("targets")) > 0 && root.children[1].get("in_scope") == "" {
		return File{}, refusal(root.children[1].line, "the file holds several programmes", "save only the one that you are testing")
	}
	var lists jsonLists
	lists.walk(root, "targets")
	if len(lists.sheets) == 0 && lists.problem == nil {
		return File{}, refusal(1, "the file is JSON, but lists no hosts as Burp's target.scope or a programme does", "export the scope again, or save it as a table")
	}
	return File{Sheets: lists.sheets}, lists.problem
}

// A BurpRule has a Prefix in Burp's simple mode, and patterns in its advanced one.
type BurpRule struct {
	Line                               int
	Excluded, Disabled, Subdomains     bool
	Prefix, Protocol, Host, Port, File string
}

func burpRules(root *node) (rules []BurpRule) {
	for _, target := range root.all("target") {
		for _, settings := range target.all("scope") {
			for _, list := range slices.Concat(settings.all("include"), settings.all("exclude")) {
				for _, n := range list.children {
					rules = append(rules, BurpRule{
						n.line, list.key == "exclude", n.get("enabled") == "false", n.get("include_subdomains") == "true",
						tidy(n.get("prefix")), n.get("protocol"), n.get("host"), n.get("port"), n.get("file"),
					})
				}
			}
		}
	}
	return rules
}

// The keys of the platforms' lists, and of what their items hold.
var (
	scopeLists = []string{"in_scope", "inscope", "scopes", "scope", "targets", "structured_scopes", "data", "domains", "content", "assets", "include"}
	outOfScope = []string{"out_of_scope", "outofscope", "out_of_scopes", "exclude", "excluded", "exclusions"}
	columns    = map[string]string{
		"asset_identifier": "identifier", "identifier": "identifier", "endpoint": "identifier", "target": "identifier", "scope": "identifier",
		"host": "identifier", "uri": "uri", "url": "uri", "ipaddress": "ip", "ip": "ip", "name": "name",
		"asset_type": "type", "type": "type", "scope_type": "type", "category": "type",
		"eligible_for_submission": "in scope", "in_scope": "in scope", "inscope": "in scope",
		"impact": "tier", "tier": "tier", "instruction": "instruction", "description": "instruction",
	}
	header = []string{"identifier", "uri", "ip", "name", "type", "in scope", "tier", "instruction"}
)

// jsonLists makes a sheet of each list in a platform's document.
type jsonLists struct {
	budget
	sheets  []Sheet
	problem *scope.Problem
}

// walk names a sheet by whether anything around it says that it is out of scope.
func (l *jsonLists) walk(n *node, name string) {
	key := strings.ToLower(n.key)
	if slices.Contains(outOfScope, key) || n.get("in_scope") == "false" || n.get("inScope") == "false" {
		name = "out of scope"
	}
	listed := n.kind == '[' && (key == "" || slices.Contains(scopeLists, key)) || n.kind != '{' && slices.Contains(outOfScope, key)
	items := n.children
	if n.kind == 0 && listed && n.text != "true" && n.text != "false" {
		items = []*node{n}
	}
	sheet := Sheet{Name: name, Published: listed, Rows: []Row{{Line: n.line, Cells: slices.Clone(header)}}}
	if !listed && name != "out of scope" {
		sheet.Name = n.key // whose meaning is for the reader to find, or to ask
	}
	for _, item := range items {
		if n.kind == '{' || item.kind == '[' || len(item.all("targets"))+len(item.all("scopes")) > 0 {
			l.walk(item, name)
			continue
		}
		cells := make([]string, len(header))
		cells[0] = item.text
		cells, problem := fill(&sheet.Rows[0], cells, item)
		if !listed && !slices.ContainsFunc(cells[:3], hosts.In) {
			continue
		}
		l.problem = cmp.Or(l.problem, problem, l.add(&sheet.Rows, item.line, cells))
	}
	if !slices.ContainsFunc(sheet.Rows[1:], func(row Row) bool { return row.Cell(5) != "" }) {
		sheet.Rows[0].Cells[5] = "" // no item says whether it is in scope
	}
	if len(sheet.Rows) > 1 {
		l.sheets = append(l.sheets, sheet)
	}
}

// fill reads an item, and gives each key that is not known a column. A false under
// such a key may take the item out of scope.
func fill(top *Row, cells []string, item *node) ([]string, *scope.Problem) {
	for _, field := range item.children {
		key := strings.ToLower(field.key)
		switch i := slices.Index(header, columns[key]); {
		case field.key == "attributes":
			clear(cells)
			return fill(top, cells, field)
		case i >= 0:
			cells[i] = strings.TrimSpace(cells[i] + " " + field.text + field.get("value"))
		case slices.Contains(outOfScope, key) && field.text != "false" && (field.text != "" || field.children != nil),
			field.text == "false" && !strings.Contains(key, "bounty") && !slices.Contains(outOfScope, key):
			return cells, refusal(field.line, fmt.Sprintf("the key %.40q is not known, and may take the item out of scope", field.key), "save the list as a table")
		case field.text != "" && len(top.Cells) < maxColumns:
			if i = slices.Index(top.Cells, tidy(key)); i < 0 {
				i, top.Cells = len(top.Cells), append(top.Cells, tidy(key))
			}
			cells = append(cells, make([]string, max(0, i+1-len(cells)))...)
			cells[i] = strings.TrimSpace(cells[i] + " " + field.text)
		}
	}
	return cells, nil
}
