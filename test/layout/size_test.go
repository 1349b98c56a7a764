package layout_test

import (
	"bytes"
	"go/ast"
	"go/types"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
)

// Past these sizes a package or a type has taken on a second job, and is to be split.
const (
	mostLines   = 2500
	mostMethods = 40
)

func TestEngagementsPartsStaySmall(t *testing.T) {
	lines, methods := map[string]int{}, map[string]int{}
	for name, file := range sources(t) {
		if !strings.HasPrefix(name, "engagement/") {
			continue
		}
		text, err := os.ReadFile(filepath.Join(root, name))
		if err != nil {
			t.Fatal(err)
		}
		dir := path.Dir(name)
		lines[dir] += bytes.Count(text, []byte("\n"))
		for _, decl := range file.Decls {
			if f, ok := decl.(*ast.FuncDecl); ok && f.Recv != nil {
				methods[dir+"."+strings.TrimPrefix(types.ExprString(f.Recv.List[0].Type), "*")]++
			}
		}
	}
	for dir, n := range lines {
		if n > mostLines {
			t.Errorf("%s has %d lines, which is over %d", dir, n, mostLines)
		}
	}
	for name, n := range methods {
		if n > mostMethods {
			t.Errorf("%s has %d methods, which is over %d", name, n, mostMethods)
		}
	}
}
