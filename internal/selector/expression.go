package selector

import "github.com/pabal-mq/pabal/internal/message"

// subject is the message that a selector is asked about.
type subject struct {
	message *message.Message
	codecs  message.Codecs
}

// expression is a node of a compiled selector.
type expression interface {
	eval(s subject) value
}

type constant value

func (c constant) eval(subject) value { return value(c) }

type property string

func (p property) eval(s subject) value {
	if v, ok := s.codecs.Property(s.message, string(p)); ok {
		return valueOf(v)
	}
	return unknown
}

// junction is a list of conditions joined by OR, which one true term decides, or by AND, which one false term
// decides. Here and for NOT, a property that is not a boolean counts as false.
type junction struct {
	decisive bool
	terms    []expression
}

func (j *junction) eval(s subject) value {
	result := boolean(!j.decisive)
	for _, term := range j.terms {
		if v := term.eval(s); v.isUnknown() {
			result = unknown
		} else if v.isTrue() == j.decisive {
			return boolean(j.decisive)
		}
	}
	return result
}

type negation struct{ operand expression }

func (n *negation) eval(s subject) value {
	v := n.operand.eval(s)
	if v.isUnknown() {
		return unknown
	}
	return boolean(!v.isTrue())
}

type nullTest struct{ operand expression }

func (n *nullTest) eval(s subject) value { return boolean(n.operand.eval(s).isUnknown()) }

// stringTest is IN, LIKE or REGEX.
type stringTest struct {
	operand   expression
	accepts   func(string) bool
	otherwise value // the result for an operand that is there, but is not a string
}

func (t *stringTest) eval(s subject) value {
	v := t.operand.eval(s)
	if v.kind == stringKind {
		return boolean(t.accepts(v.text))
	}
	if v.isUnknown() {
		return unknown
	}
	return t.otherwise
}
