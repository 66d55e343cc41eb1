// Package spelling finds the name that someone meant to type.
package spelling

import "strings"

// maxBytes keeps the comparison quick, whatever was typed.
const maxBytes = 300

// Nearest returns the name that takes the fewest edits to become word, and how many those are. Letter case does not
// count. With no names it returns the length of word.
func Nearest(word string, names []string) (nearest string, edits int) {
	typed := []rune(strings.ToLower(word[:min(len(word), maxBytes)]))
	edits = len(typed)
	for i, name := range names {
		if d := distance(typed, []rune(strings.ToLower(name))); i == 0 || d < edits {
			nearest, edits = name, d
		}
	}
	return nearest, edits
}

// Suggest returns the nearest name if word looks like a slip for it, and otherwise nothing.
func Suggest(word string, names []string) string {
	name, edits := Nearest(word, names)
	if length := len([]rune(name)); edits > max(2, length/3) || edits >= length {
		return ""
	}
	return name
}

// distance is Levenshtein's.
func distance(a, b []rune) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		diagonal := row[0]
		row[0] = i + 1
		for j := range b {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
