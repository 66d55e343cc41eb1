package selector

import (
	"regexp"
	"strings"
)

// noLocal is the clause by which a Core client's subscription leaves out that client's own messages, as it is stored.
var noLocal = regexp.MustCompile(`(?:^| AND )\(__AMQ_CID IS NULL OR __AMQ_CID<>'([^']*)'\)$`)

// CutNoLocal returns a selector without the no-local clause at its end, and the client id that the clause names. It
// names none if there is no such clause.
func CutNoLocal(text string) (rest, clientID string) {
	if at := noLocal.FindStringSubmatchIndex(text); at != nil {
		return text[:at[0]], text[at[2]:at[3]]
	}
	return text, ""
}

// CutLenient returns a selector without the prefix that has it read strings as numbers, and whether it had that.
func CutLenient(text string) (rest string, lenient bool) {
	rest, lenient = strings.CutPrefix(strings.TrimLeftFunc(text, isSpace), lenientPrefix)
	if lenient {
		return rest, true
	}
	return text, false
}

// Same reports whether two texts are one selector. White space, comments and the case of keywords do not count. Nor
// does the prefix convert_string_expressions:, which the broker adds to whatever a STOMP client gives.
func Same(a, b string) bool {
	a, _ = CutLenient(a)
	b, _ = CutLenient(b)
	if a == b {
		return true
	}
	left, right := scanner{source: a}, scanner{source: b}
	for {
		left.take()
		right.take()
		if left.err != nil || right.err != nil || left.token.kind != right.token.kind || left.token.text != right.token.text {
			return false
		}
		if left.token.kind == endToken {
			return true
		}
	}
}
