package dialect

import (
	"fmt"
	"strings"
	"testing"
)

var paths = map[string]string{
	"":                                   "/a=b  map[]",
	"/":                                  "/  map[]",
	"../..":                              "/  map[]",
	"./c=d/../e/f:op":                    "/a=b/e=f op map[]",
	`/c="x/y:z":op()`:                    "/c=x/y:z op map[]",
	`:op( flag , n = 1 )`:                "/a=b op map[flag:[true] n:[1]]",
	`:op(l=["a,b", c:/d], e=[])`:         "/a=b op map[e:[] l:[a,b c:/d]]",
	`:op(f=a IN ('x)', 'y') AND b=1, g)`: "/a=b op map[f:[a IN ('x)', 'y') AND b=1] g:[true]]",
	`:op(f="say \"hi\"")`:                `/a=b op map[f:[say "hi"]]`,
	":":                                  "name an operation",
	":op(a=1":                            "a comma or a )",
	":op(":                               "closing )",
	":op(a=[1":                           "closing ]",
	`:op(a="1)`:                          "not closed",
	":op(){rollout}":                     `cannot read "{rollout}"`,
	"/=x":                                "an address is written",
}

func TestThePathFormIsRead(t *testing.T) {
	for line, want := range paths {
		c, err := parsePath(line, address{{"a", "b"}})
		if got := fmt.Sprint(c.address, " ", c.operation, " ", c.parameters); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %s, %v; want %s", line, got, err, want)
		}
	}
}

func FuzzPathForm(f *testing.F) {
	for line := range paths {
		f.Add(line)
	}
	f.Add("/subsystem=messaging/server=default/jms-queue=q:")
	f.Fuzz(func(t *testing.T, line string) {
		for _, completion := range new(Session).Complete(line, func(string) []string { return []string{"q"} }) {
			if !strings.HasPrefix(completion, line) {
				t.Errorf("%q is completed to %q", line, completion)
			}
		}
		if c, err := parsePath(line, nil); err == nil && !strings.HasPrefix(c.address.String(), "/") {
			t.Errorf("%q has the address %q", line, c.address)
		}
	})
}
