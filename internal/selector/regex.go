package selector

import (
	"errors"
	"regexp"
	"regexp/syntax"
)

// maxRegexSize bounds all the REGEX patterns of a selector together, in characters, with their counted
// repetitions written out. That is what the memory of the compiled form and the time for a match follow.
const maxRegexSize = 10_000

// regex reads the arguments of ActiveMQ's REGEX(pattern, operand), which looks for the pattern anywhere.
func (p *parser) regex() expression {
	compiled := p.regexLiteral()
	operand := p.enclosed(",")
	if compiled == nil {
		return nil
	}
	return &stringTest{operand.expression, compiled.MatchString, boolean(false)}
}

func (p *parser) regexLiteral() *regexp.Regexp {
	start := p.token.start
	pattern := p.stringLiteral()
	size := len(pattern)
	if size <= maxRegexSize {
		tree, err := syntax.Parse(pattern, syntax.Perl)
		if invalid, ok := errors.AsType[*syntax.Error](err); ok {
			p.fail(start, "expected a regular expression in RE2 syntax: %s: %s", invalid.Code, quote(invalid.Expr))
			return nil
		}
		size = max(size, expandedSize(tree))
	}
	p.regexSize += size
	if p.regexSize > maxRegexSize {
		p.fail(start, "the REGEX patterns come to more than %d characters with their repetitions; use IN or LIKE",
			maxRegexSize)
		return nil
	}
	return regexp.MustCompile(pattern) // it fails only where syntax.Parse does
}

func expandedSize(tree *syntax.Regexp) int {
	size := 0
	for _, sub := range tree.Sub {
		size += expandedSize(sub)
	}
	if tree.Op == syntax.OpLiteral {
		size = len(tree.Rune)
	}
	if tree.Op == syntax.OpRepeat {
		size *= max(tree.Min, tree.Max, 1)
	}
	return max(size, 1)
}
