package httpapi

import (
	"net/http"
	"net/url"
	"strings"
)

// Match compares a request's path with a pattern, in which {word} stands for one segment, and returns those segments.
// http.ServeMux will not do: it takes the segment %2F for the end of the path, and that is the usual virtual host.
func Match(pattern string, r *http.Request) (values map[string]string, ok bool) {
	wanted, given := strings.Split(pattern, "/"), strings.Split(strings.TrimSuffix(r.URL.EscapedPath(), "/"), "/")
	if len(wanted) != len(given) {
		return nil, false
	}
	values = map[string]string{}
	for i, segment := range wanted {
		if name, variable := placeholder(segment); variable {
			values[name], _ = url.PathUnescape(given[i]) // EscapedPath is well formed
		} else if segment != given[i] {
			return nil, false
		}
	}
	return values, true
}

func placeholder(segment string) (name string, ok bool) {
	name, ok = strings.CutPrefix(segment, "{")
	return strings.TrimSuffix(name, "}"), ok
}

// escape makes one segment of a name. Dots are escaped where they would mean a directory.
func escape(name string) string {
	if strings.Trim(name, ".") == "" {
		return strings.ReplaceAll(name, ".", "%2E")
	}
	return url.PathEscape(name)
}
