package mask

import (
	"reflect"
	"slices"
	"strings"
)

// naming are the fields that say which thing a record is about. A password
// such as "admin" must not turn one host into another.
var naming = []string{"ID", "Asset", "Address", "Hostname", "Names", "Name", "Tool", "Check"}

// Texts rewrites the free text in all that the pointers lead to: each plain
// string in an exported field, but for those that name something. So a field
// that is added later is covered without anybody's thinking of it.
func Texts(rewrite func(string) string, pointers ...any) {
	for _, p := range pointers {
		walk(reflect.ValueOf(p).Elem(), rewrite)
	}
}

func walk(v reflect.Value, rewrite func(string) string) {
	switch p := v.Addr().Interface().(type) {
	case *string:
		*p = rewrite(*p)
		return
	case *[]string:
		// As one text, since an option says what the next argument is.
		if len(*p) > 0 {
			*p = strings.Split(rewrite(strings.Join(*p, "\x00")), "\x00")
		}
		return
	case *map[string]string:
		for key, value := range *p {
			_, (*p)[key], _ = strings.Cut(rewrite(strings.ReplaceAll(key, "=", "")+"="+value), "=")
		}
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			walk(v.Elem(), rewrite)
		}
	case reflect.Slice:
		for i := range v.Len() {
			walk(v.Index(i), rewrite)
		}
	case reflect.Map:
		for _, key := range v.MapKeys() {
			value := reflect.New(v.Type().Elem()).Elem()
			value.Set(v.MapIndex(key))
			walk(value, rewrite)
			v.SetMapIndex(key, value)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if f := v.Type().Field(i); f.IsExported() && !slices.Contains(naming, f.Name) {
				walk(v.Field(i), rewrite)
			}
		}
	}
}
