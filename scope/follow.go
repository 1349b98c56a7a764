package scope

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
)

// A Sequel is what a follow-on engagement has of its own.
type Sequel struct {
	Name, Reference string
	// Start and End are as a scope file has them, and may be empty.
	Start, End string
	NoPlan     bool
}

// FollowOn turns a scope file into that of an engagement which follows it. The
// authorisation and the dates were for the earlier test, and are never kept. All else is, with its comments.
func FollowOn(source []byte, next Sequel) ([]byte, error) {
	earlier, err := Parse(source)
	if err != nil {
		return nil, err
	}
	var doc yaml.Node
	if err := yaml.Unmarshal(source, &doc); err != nil {
		return nil, fmt.Errorf("reading the scope of %s: %w", earlier.Name, err)
	}
	top := mapping{doc.Content[0]}
	top.set("name", next.Name)
	top.set("follows", earlier.Name)
	top.child("authorization").set("reference", cmp.Or(next.Reference, NoReference))
	window := top.child("window")
	window.set("start", next.Start)
	if window.set("end", next.End); len(window.Content) == 0 {
		top.set("window", "")
	}
	if next.NoPlan {
		top.set("plan", "")
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err = encoder.Encode(&doc)
	return out.Bytes(), err
}

type mapping struct{ *yaml.Node }

// index returns the place of a key, which is added if it is missing: after the name, where there is one.
func (m mapping) index(key string) int {
	at := len(m.Content)
	for i := 0; i < len(m.Content); i += 2 {
		switch m.Content[i].Value {
		case key:
			return i
		case "name":
			at = i + 2
		}
	}
	m.Content = slices.Insert(m.Content, at, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, &yaml.Node{})
	return at
}

// set gives a key a text, or removes it if that is empty.
func (m mapping) set(key, text string) {
	if i := m.index(key); text == "" {
		m.Content = slices.Delete(m.Content, i, i+2)
	} else {
		m.Content[i+1] = &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	}
}

func (m mapping) child(key string) mapping {
	i := m.index(key)
	if m.Content[i+1].Kind != yaml.MappingNode {
		m.Content[i+1] = &yaml.Node{Kind: yaml.MappingNode}
	}
	return mapping{m.Content[i+1]}
}
