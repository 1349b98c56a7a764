// Package flowtest makes random flows for the tests of their encodings.
package flowtest

import (
	"net/netip"
	"reflect"
	"strings"
	"time"

	"pgregory.net/rapid"

	"engage/engagement"
)

// Flow draws flows that Postgres can hold. It finds their fields by reflection,
// so an encoding that misses a new field fails its test.
func Flow() *rapid.Generator[engagement.Flow] {
	return rapid.Custom(func(t *rapid.T) (f engagement.Flow) {
		for field, v := range reflect.ValueOf(&f).Elem().Fields() {
			// Senders is no part of the record.
			if field.Name != "Senders" && rapid.IntRange(0, 3).Draw(t, "leave "+field.Name) < 3 {
				v.Set(reflect.ValueOf(draw(t, field)).Convert(field.Type))
			}
		}
		return f
	})
}

func draw(t *rapid.T, field reflect.StructField) any {
	switch kind := field.Type.Kind(); {
	case field.Type == reflect.TypeFor[time.Time]():
		return time.UnixMicro(rapid.Int64Range(0, 1<<52).Draw(t, field.Name)).UTC()
	case field.Type == reflect.TypeFor[netip.Addr]():
		return netip.MustParseAddr(rapid.SampledFrom([]string{"203.0.113.7", "2001:db8::1", "::ffff:192.0.2.1", "0.0.0.0", "::"}).Draw(t, field.Name))
	case kind == reflect.String:
		return strings.ReplaceAll(rapid.OneOf(rapid.StringMatching(`[ -\x7f]{0,4}`), rapid.String()).Draw(t, field.Name), "\x00", "")
	case kind == reflect.Bool:
		return true
	case kind == reflect.Int:
		return rapid.Int32().Draw(t, field.Name)
	case kind == reflect.Int64:
		return rapid.Int64Range(-1<<40, 1<<40).Draw(t, field.Name)
	}
	panic("flowtest cannot draw the field " + field.Name)
}
