package layout_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// heardByAll holds the folders whose words reach models and browsers, and not only the command line.
var heardByAll = []string{
	"engagement/internal", "engagement/server", "engagement/worker", "egress/internal/proxy",
	"findings", "policies", "scope", "attacktree", "web/api", "web/console", "web/mcp",
}

// mayNameFlags has the words that are let through, by the start of their file's name.
var mayNameFlags = map[string][]string{
	// Other programs' flags.
	"findings/formats/detect.go": {"--xml", "--jsonfile", "--json", "--json_out"},
	"findings/retest.go":         {"--script-args"},
	// It is written to the server's own log, for whoever started it.
	"engagement/server/protected.go": {"--protect"},
	// The console rewords these, and no other server reads a client's lists.
	"scope/draft/":         {"--exclude", "--nmap", "--encoding"},
	"web/console/lists.go": {"--exclude", "--nmap", "--encoding"},
	// A bundle is verified offline, by the command alone.
	"web/console/templates/evidence.html": {"--key"},
}

// flagInProse finds a flag after the words that advise one, or in a command of engage's, and not in another program's.
var flagInProse = regexp.MustCompile(`(?:(?:[;,:]|\b(?:with|without|say|use|add|pass|give|try|see|set|type|in|its|the|same|or|and|needs?|takes?)|\bengage [^\n;]*?) |[(>\x60])(--[a-z][a-z_-]+)`)

// A refusal names a field of the request instead, with engagement.Refusal.About.
func TestNoMessageOfTheServerNamesAFlag(t *testing.T) {
	for _, advice := range []string{"wait for it, or say --with-running", "it was made with --record", "; --scanned-at dates it", "see `engage reports edit a --summary FILE`"} {
		if !flagInProse.MatchString(advice) {
			t.Errorf("%q would pass", advice)
		}
	}
	for _, folder := range heardByAll {
		err := filepath.WalkDir(filepath.Join(root, folder), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || strings.Contains(path, "_test.") || strings.Contains(path, "testdata") {
				return err
			}
			texts, err := textsIn(path)
			name, _ := filepath.Rel(root, path)
			for _, text := range texts {
				for _, m := range flagInProse.FindAllStringSubmatch(text, -1) {
					if !mayName(name, m[1]) {
						t.Errorf("%s names %s, which neither a model nor a browser's user can type", name, m[1])
					}
				}
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func mayName(file, flag string) bool {
	for start, flags := range mayNameFlags {
		if strings.HasPrefix(file, start) && slices.Contains(flags, flag) {
			return true
		}
	}
	return false
}

// textsIn returns a Go file's strings, or all of a page or a policy.
func textsIn(path string) (texts []string, err error) {
	switch filepath.Ext(path) {
	case ".html", ".rego":
		data, err := os.ReadFile(path)
		return []string{string(data)}, err
	case ".go":
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		for node := range ast.Preorder(file) {
			if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
				text, _ := strconv.Unquote(literal.Value) // the parser has read it
				texts = append(texts, text)
			}
		}
	}
	return texts, nil
}
