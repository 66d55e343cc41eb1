package auth

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
)

// attributeNames are those that keytool and OpenSSL print, by object identifier.
var attributeNames = map[string]string{
	"2.5.4.3": "CN", "2.5.4.5": "SERIALNUMBER", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET",
	"2.5.4.10": "O", "2.5.4.11": "OU", "0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.25": "DC",
	"1.2.840.113549.1.9.1": "EMAILADDRESS",
}

var escaper = strings.NewReplacer(`\`, `\\`, `,`, `\,`, `"`, `\"`)

// Subject returns the distinguished name of a certificate, as a user's definition may give it.
func Subject(c *x509.Certificate) string {
	var parts []string
	for _, a := range slices.Backward(c.Subject.Names) {
		oid := a.Type.String()
		parts = append(parts, cmp.Or(attributeNames[oid], oid)+"="+escaper.Replace(fmt.Sprint(a.Value)))
	}
	return strings.Join(parts, ",")
}

// subjectKey returns what all the spellings of a distinguished name have in common. Tools differ in the order of its
// parts, the spaces between them and the way to quote a comma.
func subjectKey(subject string) (key string, ok bool) {
	parts := splitSubject(subject)
	for i, part := range parts {
		name, value, found := strings.Cut(part, "=")
		if name = strings.ToUpper(strings.TrimSpace(name)); !found || name == "" {
			return "", false
		}
		parts[i] = fmt.Sprintf("%q=%q", name, strings.TrimSpace(value))
	}
	slices.Sort(parts)
	return strings.Join(parts, ","), true
}

func splitSubject(subject string) (parts []string) {
	var part []byte
	var quoted, escaped bool
	for _, b := range []byte(subject) {
		switch {
		case escaped:
			part, escaped = append(part, b), false
		case b == '\\':
			escaped = true
		case b == '"':
			quoted = !quoted
		case b == ',' && !quoted:
			parts, part = append(parts, string(part)), nil
		default:
			part = append(part, b)
		}
	}
	return append(parts, string(part))
}
