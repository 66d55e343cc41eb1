package shell

import (
	"errors"
	"strings"
)

// split cuts a line into words as a POSIX shell does, and expands nothing. In JBoss's commands a single quote is an
// ordinary character, because selectors are written there without double quotes around them.
func split(line string) (words []string, err error) {
	quotes := `"'`
	if strings.HasPrefix(line, "jms-") {
		quotes = `"`
	}
	var word strings.Builder
	var quote byte
	inWord := false
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '\\' && i+1 < len(line) && (quote == 0 || quote == '"' && strings.IndexByte(`"\`, line[i+1]) >= 0):
			i++
			word.WriteByte(line[i])
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && strings.IndexByte(quotes, c) >= 0:
			quote = c
		case quote == 0 && (c == ' ' || c == '\t'):
			if inWord {
				words = append(words, word.String())
			}
			word.Reset()
			inWord = false
			continue
		default:
			word.WriteByte(c)
		}
		inWord = true
	}
	if inWord {
		words = append(words, word.String())
	}
	if quote != 0 {
		err = errors.New("a quote is not closed")
	}
	return words, err
}

// quote is the reverse, for one word.
func quote(word string) string {
	if word != "" && !strings.ContainsAny(word, " \t\"'\\") {
		return word
	}
	return `"` + strings.NewReplacer(`"`, `\"`, `\`, `\\`).Replace(word) + `"`
}
