package images

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Default names the toolkit that is used when none is asked for.
const Default = "recon"

const (
	recipeVersion = 1
	maxRecipeSize = 1 << 20
)

// A Recipe says what a toolkit holds.
type Recipe struct {
	Version     int    `yaml:"version"`
	Name        string `yaml:"name"`
	Description string `yaml:"description"`
	// Extends names a built-in toolkit to start from.
	Extends string `yaml:"extends"`
	// Packages are names in Debian 12's main component.
	Packages []string `yaml:"packages"`
	Files    []File   `yaml:"files"`
	// Programs are the commands that people and agents are told of. They change nothing in an image.
	Programs []string `yaml:"programs"`
	// Setup holds shell commands. They run in a guest, never on the host.
	Setup []string `yaml:"setup"`
	// Imported names a root disk that Import has put in the cache, in place of all the above.
	Imported string `yaml:"imported"`
}

// A File is added to a toolkit from either a local Path or a URL.
type File struct {
	Path string `yaml:"path"`
	URL  string `yaml:"url"`
	// SHA256 pins the contents. A URL needs it.
	SHA256 string `yaml:"sha256"`
	// To is the file's absolute path in the guest.
	To         string `yaml:"to"`
	Executable bool   `yaml:"executable"`
}

//go:embed toolkits/*.yaml
var builtins embed.FS

// Builtin returns the recipe of a toolkit that comes with engage.
func Builtin(name string) (Recipe, bool) {
	data, err := builtins.ReadFile("toolkits/" + name + ".yaml")
	if err != nil {
		return Recipe{}, false
	}
	r, err := ParseRecipe(data)
	return r, err == nil
}

// Find returns the recipe in dir/NAME.yaml, or else the built-in one of that
// name. An empty name means Default. The name may come from an untrusted
// client: it cannot lead outside dir. If there is no such toolkit, the error
// matches fs.ErrNotExist.
func Find(dir, name string) (Recipe, error) {
	if name == "" {
		name = Default
	}
	if err := checkName(name); err != nil {
		return Recipe{}, err
	}
	file := filepath.Join(dir, name+".yaml")
	if dir != "" && exists(file) {
		r, err := ReadRecipe(file)
		if err == nil && r.Name != name {
			return Recipe{}, fmt.Errorf("%s: the recipe is named %q; rename it or the file", file, r.Name)
		}
		return r, err
	}
	// Passing over it would run the built-in toolkit in place of the team's own.
	if misnamed := filepath.Join(dir, name+".yml"); dir != "" && exists(misnamed) {
		return Recipe{}, fmt.Errorf("rename %s to %s", misnamed, filepath.Base(file))
	}
	if r, ok := Builtin(name); ok {
		return r, nil
	}
	return Recipe{}, unknownToolkitError(fmt.Sprintf("there is no toolkit %q; choose from %s, or write %s",
		name, strings.Join(Names(dir), ", "), file))
}

// exists is also true of a file that cannot be examined, so that reading it
// reports why.
func exists(file string) bool {
	_, err := os.Lstat(file)
	return !errors.Is(err, fs.ErrNotExist)
}

type unknownToolkitError string

func (e unknownToolkitError) Error() string { return string(e) }
func (e unknownToolkitError) Unwrap() error { return fs.ErrNotExist }

// Names returns the sorted names of the built-in toolkits and those in dir.
func Names(dir string) []string {
	own, _ := os.ReadDir(dir) // most hosts have no such folder
	builtin, _ := builtins.ReadDir("toolkits")
	var names []string
	for _, entry := range slices.Concat(own, builtin) {
		if name, ok := strings.CutSuffix(entry.Name(), ".yaml"); ok && checkName(name) == nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// ReadRecipe reads a recipe file. Its local paths are relative to its folder.
func ReadRecipe(file string) (Recipe, error) {
	f, err := os.Open(file)
	if err != nil {
		return Recipe{}, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxRecipeSize+1))
	if err != nil {
		return Recipe{}, err
	}
	r, err := ParseRecipe(data)
	if err != nil {
		return Recipe{}, fmt.Errorf("%s: %w", file, err)
	}
	for i, f := range r.Files {
		if f.Path != "" && !filepath.IsAbs(f.Path) {
			r.Files[i].Path = filepath.Join(filepath.Dir(file), f.Path)
		}
	}
	return r, nil
}

var (
	namePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,62}$`)
	// Debian's own rule, except that apt reads a final hyphen as "remove". It
	// keeps options, paths and search patterns away from apt.
	packagePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9+.-]*[a-z0-9+]$`)
)

func checkName(name string) error {
	if !namePattern.MatchString(name) {
		return fmt.Errorf("%q is not a toolkit name: use up to 63 lowercase letters, digits, hyphens and underscores", name)
	}
	return nil
}

func (r Recipe) check() error {
	errs := []error{checkName(r.Name)}
	if r.Imported != "" && (!sha256Pattern.MatchString(r.Imported) || r.Extends != "" || len(r.Packages)+len(r.Files)+len(r.Setup) > 0) {
		errs = append(errs, errors.New("imported: `engage image import` writes this key, and nothing can be added to such a toolkit; change the container image"))
	}
	if r.Extends != "" {
		if _, ok := Builtin(r.Extends); !ok {
			errs = append(errs, fmt.Errorf("extends: %q is not a built-in toolkit; choose from %s", r.Extends, strings.Join(Names(""), ", ")))
		}
	}
	for _, name := range r.Packages {
		if !packagePattern.MatchString(name) {
			errs = append(errs, fmt.Errorf("packages: %q is not a Debian package name; list one name an item, without a version", name))
		}
	}
	taken := map[string]bool{}
	for i, f := range r.Files {
		if err := f.check(); err != nil {
			errs = append(errs, fmt.Errorf("files, item %d: %w", i+1, err))
		} else if taken[f.To] {
			errs = append(errs, fmt.Errorf("files, item %d: an earlier file already goes to %s", i+1, f.To))
		}
		taken[f.To] = true
	}
	for i, command := range r.Setup {
		if strings.TrimSpace(command) == "" || strings.ContainsRune(command, 0) {
			errs = append(errs, fmt.Errorf("setup, item %d: the command is empty or holds a NUL byte", i+1))
		}
	}
	return errors.Join(errs...)
}

// volatileDirs are mounted over in a guest, which would hide a file put there.
var volatileDirs = []string{"/dev/", "/proc/", "/run/", "/sys/", "/tmp/", "/engage/"}

func (f File) check() error {
	switch {
	case (f.Path == "") == (f.URL == ""):
		return errors.New("give either path or url")
	case f.URL != "" && !isWebURL(f.URL):
		return errors.New("url must begin with https:// or http://, and hold no spaces")
	case f.URL != "" && f.SHA256 == "":
		return errors.New("a url needs a sha256, so that its server cannot change the toolkit")
	case f.SHA256 != "" && !sha256Pattern.MatchString(f.SHA256):
		return errors.New("sha256 must be 64 hex digits")
	case !path.IsAbs(f.To) || path.Clean(f.To) != f.To || f.To == "/" || strings.ContainsFunc(f.To, unicode.IsControl):
		return fmt.Errorf("to: %q must be the file's full path in the guest, such as /usr/local/bin/tool", f.To)
	case slices.ContainsFunc(volatileDirs, func(dir string) bool { return strings.HasPrefix(f.To+"/", dir) }):
		return fmt.Errorf("to: %s is in a folder that a guest makes anew when it boots; use /opt or /usr/local", f.To)
	}
	return nil
}

// Contents returns the programs that r and its bases name or add as files, and their packages.
func (r Recipe) Contents() (programs, packages []string) {
	for ok := true; ok; r, ok = Builtin(r.Extends) {
		own := slices.Clone(r.Programs)
		for _, f := range r.Files {
			if f.Executable && !slices.Contains(own, path.Base(f.To)) {
				own = append(own, f.To)
			}
		}
		programs, packages = slices.Concat(own, programs), slices.Concat(r.Packages, packages)
	}
	return programs, packages
}

// resolve returns a copy of r with its base merged in and every file pinned.
func (r Recipe) resolve() (Recipe, error) {
	if err := r.check(); err != nil {
		return Recipe{}, err
	}
	r.Files = slices.Clone(r.Files)
	for base, ok := Builtin(r.Extends); ok; base, ok = Builtin(base.Extends) {
		r.Packages = slices.Concat(base.Packages, r.Packages)
		r.Files = slices.Concat(base.Files, r.Files)
		r.Setup = slices.Concat(base.Setup, r.Setup)
	}
	for i, f := range r.Files {
		var err error
		if r.Files[i].SHA256, err = f.pin(); err != nil {
			return Recipe{}, fmt.Errorf("toolkit %s: %w", r.Name, err)
		}
	}
	return r, nil
}
