package message

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Take removes a field from a list, and returns its value.
func Take(fields *[]Field, name string) (any, bool) {
	i := slices.IndexFunc(*fields, func(f Field) bool { return f.Name == name })
	if i < 0 {
		return nil, false
	}
	value := (*fields)[i].Value
	*fields = slices.Delete(*fields, i, i+1)
	return value, true
}

// Put adds a field to a list, in place of any of its name.
func Put(fields *[]Field, name string, value any) {
	Take(fields, name)
	*fields = append(*fields, Field{Name: name, Value: value})
}

// TakeString is Take for a field that holds text. One of another type is given as Go prints it.
func TakeString(fields *[]Field, name string) string {
	if value, _ := Take(fields, name); value != nil {
		return fmt.Sprint(value)
	}
	return ""
}

// PutString is Put, unless the value is empty.
func PutString(fields *[]Field, name, value string) {
	if value != "" {
		Put(fields, name, value)
	}
}

// WholeNumber converts a property as JMS's getLongProperty does.
func WholeNumber(value any) (int64, bool) {
	switch v := value.(type) {
	case int8:
		return int64(v), true
	case int16:
		return int64(v), true
	case int32:
		return int64(v), true
	case int64:
		return v, true
	case string:
		number, err := strconv.ParseInt(strings.TrimSpace(v), 10, 64)
		return number, err == nil
	}
	return 0, false
}

// TypeName names the type of a neutral value, which JSON does not show. Where Java has a primitive type, it is that.
func TypeName(value any) string {
	switch value.(type) {
	case nil:
		return "null"
	case bool:
		return "boolean"
	case int8:
		return "byte"
	case int16:
		return "short"
	case int32:
		return "int"
	case int64:
		return "long"
	case float32:
		return "float"
	case float64:
		return "double"
	case Char:
		return "char"
	case []byte:
		return "bytes"
	case Time:
		return "timestamp"
	case []any:
		return "list"
	case []Field:
		return "map"
	}
	return "string"
}
