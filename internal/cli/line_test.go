package cli

import (
	"strings"
	"testing"
)

func TestAWrongJSONMessageNamesItsFieldAndWhatIsAllowed(t *testing.T) {
	for line, want := range map[string]string{
		`{"priority": "3"}`:                     `priority cannot be a JSON string: it must be a whole number from 0 to 255`,
		`{"body": {"a": 1}}`:                    `body cannot be a JSON object: it must be a string`,
		`{"timestamp": "2030-01-02 03:04:05Z"}`: `timestamp cannot be "2030-01-02 03:04:05Z": write it like`,
		`[{"body": "a"}]`:                       `each line is one message`,
	} {
		if err := new(messageLine).parse([]byte(line)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v; want %s", line, err, want)
		}
	}
}
