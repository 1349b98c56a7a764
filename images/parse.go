package images

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// ParseRecipe reads a recipe from YAML. It refuses unknown and repeated keys.
func ParseRecipe(data []byte) (Recipe, error) {
	if len(data) > maxRecipeSize {
		return Recipe{}, errors.New("a recipe holds at most 1 MiB")
	}
	dec := yaml.NewDecoder(bytes.NewReader(data))
	dec.KnownFields(true)
	var r Recipe
	var mistyped *yaml.TypeError
	switch err := dec.Decode(&r); {
	case r.Version > recipeVersion:
		return Recipe{}, fmt.Errorf("the recipe has version %d, and this engage reads version %d; upgrade engage", r.Version, recipeVersion)
	case errors.Is(err, io.EOF):
		return Recipe{}, errors.New("the recipe is empty; it needs at least a version and a name")
	case errors.As(err, &mistyped):
		return Recipe{}, errors.Join(pasted(data), explain(mistyped))
	case err != nil:
		return Recipe{}, errors.Join(pasted(data), err)
	}
	var more any
	if err := dec.Decode(&more); more != nil || err != nil && !errors.Is(err, io.EOF) {
		return Recipe{}, errors.New("the file holds a second YAML document; give each recipe a file of its own")
	}
	if r.Version != recipeVersion {
		return Recipe{}, fmt.Errorf("the recipe needs the line \"version: %d\"", recipeVersion)
	}
	for i, f := range r.Files {
		r.Files[i].SHA256 = strings.ToLower(strings.TrimPrefix(f.SHA256, digestPrefix))
	}
	return r, r.check()
}

// pasteMarks are what a web page or an editor leaves in a file. They are hard
// to see, and YAML's own complaint names another cause, often on another line.
var pasteMarks = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile("^```"), "remove the Markdown fence"},
	{regexp.MustCompile(`^ *\t\s*[^\s#]`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`^[ -]*(\w+:)?\x{a0}`), "replace the no-break space with a plain one"},
}

// pasted returns the first line with a paste mark. Such a line can be sound,
// inside a script, so it is asked only about a file that YAML has refused.
func pasted(data []byte) error {
	for i, line := range bytes.Split(data, []byte("\n")) {
		for _, mark := range pasteMarks {
			if mark.pattern.Match(line) {
				return fmt.Errorf("line %d: %s", i+1, mark.advice)
			}
		}
	}
	return nil
}

var (
	unknownKey = regexp.MustCompile(`(?s)^(line \d+): field (.*) not found in type \S+$`)
	wrongType  = regexp.MustCompile(`(?s)^(line \d+): cannot unmarshal .* into (\S+)$`)

	wanted = map[string]string{
		"int":           "want a number, without quotes",
		"bool":          "want true or false",
		"string":        `want text; put quotes around any that holds ": " or begins with a bracket`,
		"[]string":      `want a list, with "- " before each item`,
		"[]images.File": `want a list, with "- " before each file`,
		"images.File":   "a file needs the keys path or url, and to",
		"images.Recipe": "a recipe needs the keys version and name",
	}
)

// explain puts the decoder's complaints in a recipe's terms instead of Go's.
func explain(mistyped *yaml.TypeError) error {
	const most = 10
	var errs []error
	for _, text := range mistyped.Errors[:min(most, len(mistyped.Errors))] {
		if m := unknownKey.FindStringSubmatch(text); m != nil {
			text = fmt.Sprintf("%s: unknown key %.64q", m[1], m[2])
		} else if m := wrongType.FindStringSubmatch(text); m != nil && wanted[m[2]] != "" {
			text = m[1] + ": " + wanted[m[2]]
		}
		errs = append(errs, errors.New(text))
	}
	return errors.Join(errs...)
}
