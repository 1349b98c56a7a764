package docker

import (
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// filters narrow a listing: for each key, the values of which one must match.
type filters map[string][]string

// readFilters refuses a key that is not known, since to pass over it would list, and
// perhaps have removed, more than was meant.
func readFilters(r *http.Request, known ...string) (filters, error) {
	f, text := filters{}, r.URL.Query().Get("filters")
	if text != "" && json.Unmarshal([]byte(text), &f) != nil { // Python's form; Go's has sets
		var sets map[string]map[string]bool
		if err := json.Unmarshal([]byte(text), &sets); err != nil {
			return nil, invalid("invalid filter: %v", err)
		}
		for key, set := range sets {
			f[key] = slices.Collect(maps.Keys(set))
		}
	}
	for key := range f {
		if !slices.Contains(known, key) {
			return nil, invalid("invalid filter %.40q; this listing has %s", key, strings.Join(known, ", "))
		}
	}
	return f, nil
}

func (f filters) match(key string, matches func(string) bool) bool {
	return len(f[key]) == 0 || slices.ContainsFunc(f[key], matches)
}

// named reports whether a name matches, as a regular expression does anywhere in it.
func (f filters) named(names ...string) bool {
	return f.match("name", func(pattern string) bool {
		re, err := regexp.Compile(pattern)
		return err == nil && slices.ContainsFunc(names, re.MatchString)
	})
}

func (f filters) identified(id string) bool {
	return f.match("id", func(prefix string) bool { return strings.HasPrefix(id, prefix) })
}

// labelled reports whether the labels match. Here every value must.
func (f filters) labelled(labels map[string]string) bool {
	for _, filter := range f["label"] {
		key, want, exact := strings.Cut(filter, "=")
		if value, ok := labels[key]; !ok || exact && value != want {
			return false
		}
	}
	return true
}
