package dialect

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/pabal-mq/pabal/internal/cli/ui"
	"github.com/pabal-mq/pabal/internal/message"
)

// record is a value of JBoss's model that has fields. The other values are nil, bool, int, int64, string, json.Number
// and []any.
type record = []message.Field

// recordOf takes names and values, which alternate.
func recordOf(pairs ...any) record {
	r := record{}
	for i := 0; i < len(pairs); i += 2 {
		r = append(r, message.Field{Name: pairs[i].(string), Value: pairs[i+1]})
	}
	return r
}

func listOf[T any](items []T, convert func(T) any) []any {
	list := make([]any, len(items))
	for i, item := range items {
		list[i] = convert(item)
	}
	return list
}

func texts(items []string) []any { return listOf(items, func(text string) any { return text }) }

// defined makes an empty text undefined.
func defined(text string) any {
	if text == "" {
		return nil
	}
	return text
}

// braces writes a value as the path form's answers do. Only a record makes more than one line.
func braces(value any, indent string) string {
	var lines []string
	inner, brackets := indent+"    ", "[]"
	switch v := value.(type) {
	case nil:
		return "undefined"
	case string:
		return ui.Cell(strconv.Quote(v))
	case int64:
		return fmt.Sprint(v) + "L"
	case bool, int, json.Number:
		return fmt.Sprint(v)
	case record:
		for _, f := range v {
			lines = append(lines, braces(f.Name, "")+" => "+braces(f.Value, inner))
		}
		if brackets = "{}"; len(lines) == 0 || len(lines) == 1 && !strings.Contains(lines[0], "\n") {
			return "{" + strings.Join(lines, "") + "}"
		}
	case []any:
		for _, item := range v {
			lines = append(lines, braces(item, inner))
		}
		if flat := strings.Join(lines, ", "); !strings.Contains(flat, "\n") {
			return "[" + flat + "]"
		}
	default:
		return braces(string(message.AppendJSON(nil, v)), indent)
	}
	return brackets[:1] + "\n" + inner + strings.Join(lines, ",\n"+inner) + "\n" + indent + brackets[1:]
}

// plain writes a value as the short form's answers do.
func plain(value any, indent string) (lines []string) {
	switch v := value.(type) {
	case nil:
		return []string{indent + "n/a"}
	case record:
		for _, f := range v {
			switch f.Value.(type) {
			case record, []any:
				lines = append(append(lines, indent+ui.Cell(f.Name)), plain(f.Value, indent+"   ")...)
			default:
				lines = append(lines, indent+ui.Cell(f.Name)+"="+plain(f.Value, "")[0])
			}
		}
		return lines
	case []any:
		for i, item := range v {
			if _, isRecord := item.(record); isRecord && i > 0 {
				lines = append(lines, "")
			}
			lines = append(lines, plain(item, indent)...)
		}
		return lines
	}
	return []string{indent + ui.Cell(fmt.Sprint(value))}
}
