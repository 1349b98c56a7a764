package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"

	"github.com/labstack/echo/v4"

	"engage/internal/safe"
)

//go:embed templates static
var files embed.FS

// parseTemplates returns each page by its name. A page defines "title" and
// "content", and may use all that is defined in templates/shared.
func parseTemplates(a assets) (map[string]*template.Template, error) {
	shared, err := template.New("").Funcs(functions).Funcs(template.FuncMap{"asset": a.url}).ParseFS(files, "templates/shared/*.html")
	if err != nil {
		return nil, err
	}
	names, err := fs.Glob(files, "templates/*.html")
	pages := map[string]*template.Template{}
	for _, name := range names {
		t, err := shared.Clone()
		if err == nil {
			pages[strings.TrimSuffix(path.Base(name), ".html")], err = t.ParseFS(files, name)
		}
		if err != nil {
			return nil, err
		}
	}
	return pages, err
}

// render writes a page. Its template finds the frame in .Page.
func (r *request) render(status int, name string, v view) error {
	f, err := r.frame()
	if err != nil && status == http.StatusOK && r.Request().Method == http.MethodGet {
		return err // other pages have something to say that a bare frame should not lose
	}
	if status != http.StatusOK || v["Still"] == true {
		f.hold()
	}
	v["Page"], v["Name"] = f, name
	var page bytes.Buffer
	if err := r.templates[name].ExecuteTemplate(&page, "layout", v); err != nil {
		return err
	}
	// The templates keep text from becoming markup. This keeps it from
	// disguising itself, and no page can forget it.
	return r.HTML(status, safe.Text(page.String()))
}

// assets holds the files below static by their name, without its folder.
type assets map[string]asset

type asset struct {
	data    []byte
	version string
}

var assetTypes = map[string]string{".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml"}

func loadAssets() (assets, error) {
	a := assets{}
	return a, fs.WalkDir(files, "static", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || assetTypes[path.Ext(name)] == "" {
			return err
		}
		data, err := files.ReadFile(name)
		a[entry.Name()] = asset{data, fmt.Sprintf("%.6x", sha256.Sum256(data))}
		return err
	})
}

// url changes with the file, so that a browser can keep what it has fetched.
func (a assets) url(name string) (string, error) {
	file, ok := a[name]
	if !ok {
		return "", fmt.Errorf("there is no asset %s", name)
	}
	return "/static/" + name + "?v=" + file.version, nil
}

func (a assets) serve(c echo.Context) error {
	file, ok := a[c.Param("file")]
	if !ok {
		return echo.ErrNotFound
	}
	if c.QueryParam("v") == file.version {
		c.Response().Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	return c.Blob(http.StatusOK, assetTypes[path.Ext(c.Param("file"))], file.data)
}
