package api

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/danielgtaylor/huma/v2"
)

const (
	documentPath = "/v1/openapi.json"
	schemaPrefix = "#/components/schemas/"
)

type object = map[string]any

// document returns the API's description. A request with an unknown field is
// refused, but an answer may gain fields and its fields values, and a client that
// is generated from the document must go on working then. So the schemas of
// answers are opened, and one that requests use too gets an open twin.
func document(api *huma.OpenAPI) ([]byte, error) {
	var doc, twins object
	text, err := json.Marshal(api)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(json.Unmarshal(text, &doc), json.Unmarshal(text, &twins)); err != nil {
		return nil, err
	}
	schemasOf := func(doc object) object { return doc["components"].(object)["schemas"].(object) }
	schemas := schemasOf(doc)

	asked := map[string]bool{}
	var markAsked func(object)
	markAsked = func(o object) {
		if name, ok := refersTo(o); ok && !asked[name] {
			asked[name] = true
			walk(schemas[name], markAsked)
		}
	}
	eachOperation(doc, func(op object) { walk(op["requestBody"], markAsked) })

	opened := map[string]bool{}
	var open func(object)
	open = func(o object) {
		if o["additionalProperties"] == false {
			delete(o, "additionalProperties")
		}
		if values, ok := o["enum"].([]any); ok {
			o["examples"] = values
			delete(o, "enum")
		}
		name, ok := refersTo(o)
		if !ok {
			return
		}
		target := name
		if asked[name] {
			target += "Answer"
			o["$ref"], schemas[target] = schemaPrefix+target, schemasOf(twins)[name]
		}
		if !opened[target] {
			opened[target] = true
			walk(schemas[target], open)
		}
	}
	eachOperation(doc, func(op object) { walk(op["responses"], open) })
	return json.Marshal(doc)
}

func refersTo(o object) (name string, ok bool) {
	ref, _ := o["$ref"].(string)
	return strings.CutPrefix(ref, schemaPrefix)
}

func eachOperation(doc object, visit func(object)) {
	for _, path := range doc["paths"].(object) {
		for _, op := range path.(object) {
			visit(op.(object))
		}
	}
}

// walk visits every object in a JSON value.
func walk(value any, visit func(object)) {
	switch v := value.(type) {
	case object:
		visit(v)
		for _, child := range v {
			walk(child, visit)
		}
	case []any:
		for _, child := range v {
			walk(child, visit)
		}
	}
}
