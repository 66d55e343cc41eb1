package selector

import "strings"

var namedConstants = map[string]term{
	"TRUE":  {expression: constant(boolean(true)), class: booleans},
	"FALSE": {expression: constant(boolean(false)), class: booleans},
	"NULL":  {expression: constant(unknown), class: anything},
}

func (p *parser) sum() term     { return p.calculation(p.product, "+", "-") }
func (p *parser) product() term { return p.calculation(p.unary, "*", "/", "%") }

func (p *parser) calculation(operand func() term, operators ...string) term {
	result := operand()
	if !p.at(operators...) {
		return result
	}
	c := &calculation{first: p.as(numbers|texts, result)}
	result.expression, result.class = c, result.class&^booleans
	for p.at(operators...) {
		operator := p.take().text[0]
		if operator != '+' {
			p.as(numbers, result)
			result.class = numbers
		}
		right := operand()
		if result.class == numbers { // anything may be appended to a string
			p.as(numbers, right)
		}
		c.steps = append(c.steps, step{operator, right.expression})
	}
	return result
}

func (p *parser) unary() term {
	start := p.token.start
	if !p.at("+", "-", "NOT") {
		return p.primary()
	}
	p.descend()
	defer func() { p.depth-- }()
	switch operator := p.take().text; {
	case operator == "NOT":
		return term{&negation{p.as(booleans, p.equality())}, booleans, start}
	case p.token.kind == numberToken:
		return term{p.number(operator), numbers, start}
	default:
		return term{signed(operator, p.as(numbers, p.unary())), numbers, start}
	}
}

func (p *parser) primary() term {
	start := p.token.start
	switch {
	case p.token.kind == numberToken:
		return term{p.number(""), numbers, start}
	case p.token.kind == stringToken:
		return term{constant(text(p.take().text)), texts, start}
	case p.token.kind == nameToken:
		return p.named(p.take())
	case p.at("TRUE", "FALSE", "NULL"):
		t := namedConstants[p.take().text]
		t.start = start
		return t
	case p.at("("):
		return p.enclosed("(")
	}
	p.expected("a name, a literal or (")
	return term{class: anything}
}

// enclosed reads an expression between the given symbol and a closing parenthesis.
func (p *parser) enclosed(opening string) term {
	p.descend()
	p.expect(opening)
	inner := p.or()
	p.expect(")")
	p.depth--
	return inner
}

func (p *parser) number(sign string) expression {
	literal := p.token
	v, err := parseNumber(sign, literal.text)
	if err != nil {
		p.fail(literal.start, "%s %v", quote(literal.text), err)
	}
	p.take()
	return constant(v)
}

// named reads what begins with a name: a property, or one of ActiveMQ's extensions.
func (p *parser) named(name token) term {
	switch upper := strings.ToUpper(name.text); {
	case (upper == "XPATH" || upper == "XQUERY") && p.token.kind == stringToken:
		p.fail(name.start, "%s is not supported, as selectors do not read the body; "+
			"have the sender put the value in a property", upper)
	case upper == "REGEX" && p.accept("("):
		return term{p.regex(), booleans, name.start}
	case p.at("("):
		p.fail(name.start, "the function %s is not supported; the only one is REGEX", quote(name.text))
	}
	return term{property(name.text), anything, name.start}
}
