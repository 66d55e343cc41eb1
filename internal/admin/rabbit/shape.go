package rabbit

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pabal-mq/pabal/internal/admin"
)

const (
	defaultPageSize = 100
	maxPageSize     = 500
)

// shape applies the query's name, use_regex, sort, sort_reverse, page, page_size and columns to a result.
func shape(result any, query url.Values) (any, error) {
	if o, single := result.(Object); single {
		return project([]Object{o}, query)[0], nil
	}
	all, isList := result.([]Object)
	if !isList {
		return result, nil
	}
	items, err := filter(all, query)
	if err != nil {
		return nil, err
	}
	if field := query.Get("sort"); field != "" {
		slices.SortStableFunc(items, func(a, b Object) int { return compare(Field(a, field), Field(b, field)) })
	}
	if query.Get("sort_reverse") == "true" {
		slices.Reverse(items)
	}
	if !query.Has("page") {
		return project(items, query), nil
	}
	return paged(items, len(all), query)
}

func filter(all []Object, query url.Values) ([]Object, error) {
	text := query.Get("name")
	if query.Get("use_regex") != "true" {
		text = regexp.QuoteMeta(text)
	}
	pattern, err := regexp.Compile("(?i)" + text)
	if err != nil {
		return nil, admin.Invalid("name", "%v", err)
	}
	return slices.DeleteFunc(append([]Object{}, all...), func(o Object) bool {
		name, _ := o["name"].(string)
		return !pattern.MatchString(name)
	}), nil
}

func paged(items []Object, total int, query url.Values) (Object, error) {
	page, _ := strconv.Atoi(query.Get("page"))
	size, _ := strconv.Atoi(cmp.Or(query.Get("page_size"), strconv.Itoa(defaultPageSize)))
	if size < 1 || size > maxPageSize {
		return nil, admin.Invalid("page_size", "it must be from 1 to %d", maxPageSize)
	}
	pages := (len(items) + size - 1) / size
	if page < 1 || page > max(pages, 1) {
		return nil, admin.Invalid("page", "it must be from 1 to %d", max(pages, 1))
	}
	shown := items[(page-1)*size : min(page*size, len(items))]
	return Object{
		"page": page, "page_size": size, "page_count": pages, "total_count": total, "filtered_count": len(items),
		"item_count": len(shown), "items": project(shown, query),
	}, nil
}

// Field returns a field of an object, or with dots one inside it.
func Field(o Object, path string) any {
	name, rest, nested := strings.Cut(path, ".")
	if inner, _ := o[name].(Object); nested {
		return Field(inner, rest)
	}
	return o[name]
}

func compare(a, b any) int {
	switch x, y := reflect.ValueOf(a), reflect.ValueOf(b); {
	case x.CanInt() && y.CanInt():
		return cmp.Compare(x.Int(), y.Int())
	case x.CanFloat() && y.CanFloat():
		return cmp.Compare(x.Float(), y.Float())
	}
	return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b))
}

// project keeps the fields that the columns start with, and the verdict of a health check.
func project(items []Object, query url.Values) []Object {
	if query.Get("columns") == "" {
		return items
	}
	wanted := map[string]bool{"status": true}
	for column := range strings.SplitSeq(query.Get("columns"), ",") {
		name, _, _ := strings.Cut(column, ".")
		wanted[name] = true
	}
	for _, o := range items {
		maps.DeleteFunc(o, func(name string, _ any) bool { return !wanted[name] })
	}
	return items
}
