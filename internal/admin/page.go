package admin

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strings"
)

// The sizes of a page.
const (
	DefaultLimit = 100
	MaxLimit     = 10_000
)

// Paging asks for a part of a list.
type Paging struct {
	Match  string `json:"match,omitempty" maxLength:"1000" doc:"Only those whose name contains this, in any letter case"`
	Offset int    `json:"offset,omitempty" minimum:"0"`
	Limit  int    `json:"limit,omitempty" minimum:"1" maximum:"10000" doc:"100 if left out"`
}

// Listing asks for a part of a list of things that are in virtual hosts.
type Listing struct {
	VHost     string `json:"vhost,omitempty" doc:"The virtual host; / if left out"`
	AllVHosts bool   `json:"all_vhosts,omitempty"`
	Paging
}

// Page is a part of a list.
type Page[T any] struct {
	Items []T `json:"items"`
	Total int `json:"total" doc:"How many match, on all pages"`
	Next  int `json:"next,omitempty" doc:"The offset of the next page, if there is one"`
}

func matching[T any](items []T, match string, name func(T) string) []T {
	if match = strings.ToLower(match); match == "" {
		return items
	}
	return slices.DeleteFunc(items, func(item T) bool { return !strings.Contains(strings.ToLower(name(item)), match) })
}

func pageOf[T any](items []T, p Paging, name func(T) string) Page[T] {
	items = matching(items, p.Match, name)
	from := min(p.Offset, len(items))
	to := min(from+cmp.Or(p.Limit, DefaultLimit), len(items))
	page := Page[T]{Items: append([]T{}, items[from:to]...), Total: len(items)}
	if to < len(items) {
		page.Next = to
	}
	return page
}

// lister returns the operation that pages through what list gives for each virtual host.
func lister[T any](list func(*call) []T, name func(T) string) func(*call, Listing) (Page[T], error) {
	return func(c *call, l Listing) (Page[T], error) {
		return pageOf(inEach(c, l.AllVHosts, list), l.Paging, name), nil
	}
}

// All returns every page of a list, whose request is or embeds a Paging.
func All[Request, T any](ctx context.Context, c Caller, op Op[Request, Page[T]], request Request) ([]T, error) {
	fields, items := reflect.ValueOf(&request).Elem(), []T{}
	fields.FieldByName("Limit").SetInt(MaxLimit)
	for {
		page, err := op.Do(ctx, c, request)
		if items = append(items, page.Items...); err != nil || page.Next == 0 {
			return items, err
		}
		fields.FieldByName("Offset").SetInt(int64(page.Next))
	}
}
