package replicated

import (
	"errors"
	"net"
	"regexp"
	"strconv"
	"strings"
)

// ErrAddress says what a node's address must be.
var ErrAddress = errors.New(`a HOST:PORT at which other machines reach a node, such as "mq1.example.com:7400"`)

var plainHost = regexp.MustCompile(`^[a-z0-9._:%-]+$`)

// ParseAddress returns the one way in which a node's address is written, or ErrAddress.
func ParseAddress(text string) (string, error) {
	host, port, _ := net.SplitHostPort(strings.ToLower(strings.TrimSpace(text)))
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 || len(host) > 253 || !plainHost.MatchString(host) || net.ParseIP(host).IsUnspecified() {
		return "", ErrAddress
	}
	return net.JoinHostPort(host, strconv.FormatUint(number, 10)), nil
}
