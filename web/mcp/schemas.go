package mcp

import (
	"context"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// listSingleTypes lists each optional argument under its one type, and not as
// ["null", "array"]. Gemini refuses every tool of a server for one such list.
// Calls are still checked against the schemas as they were, so null is taken.
func listSingleTypes(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
		result, err := next(ctx, method, req)
		list, ok := result.(*sdk.ListToolsResult)
		if !ok || err != nil {
			return result, err
		}
		for i, tool := range list.Tools {
			schema := tool.InputSchema.(*jsonschema.Schema).CloneSchemas()
			dropNull(schema)
			listed := *tool
			listed.InputSchema, list.Tools[i] = schema, &listed
		}
		return list, nil
	}
}

func dropNull(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	if i := slices.Index(s.Types, "null"); i >= 0 && len(s.Types) == 2 {
		s.Type, s.Types = s.Types[1-i], nil
	}
	for _, property := range s.Properties {
		dropNull(property)
	}
	dropNull(s.Items)
	dropNull(s.AdditionalProperties)
}
