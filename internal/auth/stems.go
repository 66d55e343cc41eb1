package auth

import (
	"regexp"
	"regexp/syntax"
	"slices"
)

// compileStems returns an expression that matches a text only if the given one matches it however it goes on. That
// is how a regular expression can allow a wildcard: ^eu\. and ^eu\..*$ allow eu.*, and ^eu\.\w+$ does not.
func compileStems(expression string) *regexp.Regexp {
	tree, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil
	}
	stems, _ := regexp.Compile(openEnded(tree, false).String())
	return stems
}

// openEnded keeps the branches of an expression that do not care what follows them. With atEnd, a $ followed it.
func openEnded(e *syntax.Regexp, atEnd bool) *syntax.Regexp {
	never := &syntax.Regexp{Op: syntax.OpNoMatch}
	switch last := len(e.Sub) - 1; {
	case e.Op == syntax.OpCapture || e.Op == syntax.OpAlternate:
		for i, branch := range e.Sub {
			e.Sub[i] = openEnded(branch, atEnd)
		}
	case e.Op == syntax.OpConcat:
		if e.Sub[last].Op == syntax.OpEndText {
			e.Sub, last, atEnd = e.Sub[:last], last-1, true
		}
		if e.Sub[last] = openEnded(e.Sub[last], atEnd); slices.ContainsFunc(e.Sub, looksAhead) {
			return never
		}
	case (e.Op == syntax.OpStar || e.Op == syntax.OpPlus) && (e.Sub[0].Op == syntax.OpAnyCharNotNL || e.Sub[0].Op == syntax.OpAnyChar):
	case atEnd || looksAhead(e):
		return never
	}
	return e
}

func looksAhead(e *syntax.Regexp) bool {
	return e.Op == syntax.OpEndText || e.Op == syntax.OpEndLine || e.Op == syntax.OpWordBoundary ||
		e.Op == syntax.OpNoWordBoundary || slices.ContainsFunc(e.Sub, looksAhead)
}
