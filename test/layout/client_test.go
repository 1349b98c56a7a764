package layout_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

// A build for each system would compile every library again, which takes minutes.
// So this checks the types, and of the libraries only their declarations.
func TestTheClientNeedsNothingOfLinux(t *testing.T) {
	top, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	parse := func(fset *token.FileSet, name string, source []byte) (*ast.File, error) {
		file, err := parser.ParseFile(fset, name, source, parser.SkipObjectResolution)
		for _, decl := range file.Decls {
			if f, ok := decl.(*ast.FuncDecl); ok && !strings.HasPrefix(name, top) {
				f.Body = nil
			}
		}
		return file, err
	}
	for _, system := range [][]string{{"GOOS=darwin", "GOARCH=arm64"}, {"GOOS=windows", "GOARCH=amd64"}} {
		config := &packages.Config{Mode: packages.LoadAllSyntax, Dir: top, Env: append(os.Environ(), system...), ParseFile: parse}
		client, err := packages.Load(config, "./cmd/engage")
		if err != nil {
			t.Fatal(err)
		}
		for p := range packages.Postorder(client) {
			for _, fault := range p.Errors {
				if strings.HasPrefix(p.PkgPath, "engage/") || fault.Kind != packages.TypeError {
					t.Errorf("with %s: %v", system[0], fault)
				}
			}
		}
	}
}
