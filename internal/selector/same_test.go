package selector

import "testing"

func TestSame(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"", " \n"}: true,
		{"a > 1", " convert_string_expressions: a>1"}:     true,
		{"a = 1 AND b", "a = 1\n and /* also */ b"}:       true,
		{"a = 1", "A = 1"}:                                false,
		{"a = 1", "a = '1'"}:                              false,
		{"a = 'x y'", "a = 'x  y'"}:                       false,
		{"a = 1", "a = 1 OR b"}:                           false,
		{"a = 1", ""}:                                     false,
		{"a != 1", "a != 2"}:                              false,
		{"a = 'convert_string_expressions:x'", "a = 'x'"}: false,
	} {
		if Same(pair[0], pair[1]) != want || Same(pair[1], pair[0]) != want {
			t.Errorf("Same(%q) is not %v", pair, want)
		}
	}
}
