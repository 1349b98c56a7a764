// Package layout_test holds the rules about which folder may use which.
package layout_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	root   = "../.."
	module = "engage/"
)

var (
	shared  = []string{"engagement", "engagement/health", "engagement/stoplink", "scope", "findings", "attacktree"}
	backEnd = slices.Concat(shared, []string{"policies", "egress", "images", "vm", "engagement/evidence", "engagement/internal"})
	product = slices.Concat(backEnd, []string{"engagement/server", "engagement/worker", "web", "web/api", "web/console", "web/stop", "web/client", "web/mcp", "web/docker"})
)

// mayImport gives each part the others that it may import. A package belongs to
// the longest entry that holds it. Every part may import internal.
var mayImport = map[string][]string{
	"internal":            nil,
	"scope":               nil,
	"policies":            {"scope"},
	"egress":              {"scope"},
	"images":              nil,
	"vm":                  {"images"},
	"findings":            nil,
	"attacktree":          nil,
	"engagement":          shared,
	"engagement/health":   nil,
	"engagement/stoplink": shared,
	"engagement/internal": backEnd,
	"engagement/evidence": backEnd,
	"engagement/server":   backEnd,
	"engagement/worker":   backEnd,
	"web":                 shared,
	"web/api":             slices.Concat(shared, []string{"web", "engagement/server"}),
	"web/console":         slices.Concat(shared, []string{"web", "engagement/server"}),
	"web/stop":            slices.Concat(shared, []string{"web", "engagement/server"}),
	"web/client":          slices.Concat(shared, []string{"web"}),
	"web/mcp":             slices.Concat(shared, []string{"web", "web/client"}),
	"web/docker":          slices.Concat(shared, []string{"web", "web/client"}),
	"cmd":                 product,
	"test":                slices.Concat(product, []string{"test/lab"}),
	"test/lab":            nil,
}

func partOf(dir string) string {
	for ; dir != "."; dir = path.Dir(dir) {
		if _, ok := mayImport[dir]; ok {
			return dir
		}
	}
	return ""
}

// supportsTests reports whether a package, like net/http/httptest, is there only
// for the tests of others.
func supportsTests(dir string) bool {
	return strings.HasSuffix(dir, "test") || strings.HasPrefix(dir, "test/")
}

// sources parses every Go file but the tests, whatever its build constraints.
func sources(t *testing.T) map[string]*ast.File {
	t.Helper()
	files := map[string]*ast.File{}
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && name != "." && (entry.Name()[0] == '.' || entry.Name() == "testdata"):
			return fs.SkipDir
		case strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go"):
			files[name], err = parser.ParseFile(token.NewFileSet(), filepath.Join(root, name), nil, parser.SkipObjectResolution)
		}
		return err
	})
	if err != nil || files["cmd/engage/main.go"] == nil {
		t.Fatalf("reading the sources: %d files, error %v", len(files), err)
	}
	return files
}

func importPath(spec *ast.ImportSpec) string {
	unquoted, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
	return unquoted
}

func TestImports(t *testing.T) {
	for name, file := range sources(t) {
		dir := path.Dir(name)
		from := partOf(dir)
		if from == "" {
			t.Errorf("%s is in a folder that the table does not know", name)
			continue
		}
		for _, spec := range file.Imports {
			imported, ours := strings.CutPrefix(importPath(spec), module)
			switch to := partOf(imported); {
			case !ours, to == "internal":
			case supportsTests(imported):
				if !supportsTests(dir) || from == "test/lab" && to != from {
					t.Errorf("%s imports %s, which is for tests", name, imported)
				}
			case to != from && !slices.Contains(mayImport[from], to):
				t.Errorf("%s imports %s, but %s may import only %v", name, imported, from, mayImport[from])
			}
		}
	}
}

// serverLayers are the server's parts in engagement/internal, from the lowest.
var serverLayers = []string{"txn", "identity", "vault", "fleet", "catalog", "depot", "approvals", "control", "planner", "lifecycle", "dispatch", "results", "writeups", "retests", "monitor", "intake", "delivery", "links"}

func TestNoPartOfTheServerImportsUpward(t *testing.T) {
	layer := func(dir string) int {
		return slices.Index(serverLayers, strings.TrimPrefix(dir, "engagement/internal/"))
	}
	for name, file := range sources(t) {
		dir := path.Dir(name)
		if dir == "engagement/server" || supportsTests(dir) {
			continue
		}
		for _, spec := range file.Imports {
			if imported := strings.TrimPrefix(importPath(spec), module); layer(imported) > layer(dir) {
				t.Errorf("%s imports %s, which is above it", name, imported)
			}
		}
	}
}

func TestOnlyCommandsReadTheEnvironment(t *testing.T) {
	readers := []string{"Getenv", "LookupEnv", "Environ", "ExpandEnv", "UserHomeDir", "UserCacheDir", "UserConfigDir"}
	for name, file := range sources(t) {
		if dir := path.Dir(name); partOf(dir) == "cmd" || supportsTests(dir) {
			continue
		}
		for node := range ast.Preorder(file) {
			if use, ok := node.(*ast.SelectorExpr); ok && slices.Contains(readers, use.Sel.Name) {
				t.Errorf("%s uses %s: read the environment in cmd/, and pass the value in", name, use.Sel.Name)
			}
		}
	}
}

// A worker sits next to hostile guests, and a client on anyone's laptop. Neither
// holds database credentials, so neither has a use for the driver.
func TestOnlyTheServerReachesPostgres(t *testing.T) {
	list := exec.Command("go", "list", "-f", "{{.ImportPath}} {{join .Deps ` `}}", "./...")
	list.Dir, list.Stderr, list.Env = root, os.Stderr, append(os.Environ(), "GOOS=linux")
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	mayReach := []string{"engagement/server", "engagement/internal", "web/api", "web/console", "web/stop", "cmd"}
	for line := range strings.Lines(string(out)) {
		name, dependencies, _ := strings.Cut(line, " ")
		dir := strings.TrimPrefix(name, module)
		allowed := supportsTests(dir) || slices.Contains(mayReach, partOf(dir)) && dir != "cmd/engage-guest"
		if !allowed && strings.Contains(dependencies, "github.com/jackc/pgx") {
			t.Errorf("%s reaches pgx, directly or through another package", dir)
		}
	}
}
