package scope

import _ "embed" // for the schema

//go:embed scope.schema.json
var schema string

// Schema returns a JSON Schema of the file, for editors. [Parse] checks more.
func Schema() string { return schema }
