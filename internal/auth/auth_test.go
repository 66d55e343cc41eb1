package auth

import (
	"errors"
	"net"
	"strings"
	"testing"
)

func TestGuest(t *testing.T) {
	from := func(ip string) net.Addr { return &net.TCPAddr{IP: net.ParseIP(ip), Port: 40000} }
	pipe, _ := net.Pipe()
	for _, c := range []struct {
		user, password string
		remote         net.Addr
		refusal        string
	}{
		{"guest", "guest", from("127.0.0.1"), ""},
		{"guest", "guest", from("::1"), ""},
		{"guest", "guest", from("::ffff:127.0.0.2"), ""},
		{"", "", from("127.0.0.1"), ""},
		{"", "", pipe.RemoteAddr(), ""},
		{"guest", "guest", from("192.0.2.1"), "loopback only"},
		{"", "", from("2001:db8::1"), "loopback only"},
		{"", "", nil, "loopback only"},
		{"guest", "s3cret", from("127.0.0.1"), `user "guest"`},
		{"", "s3cret", from("127.0.0.1"), `user ""`},
		{"ad\nmin", "guest", from("127.0.0.1"), `user "ad\nmin"`},
	} {
		id, err := Guest{}.Login(c.user, c.password, c.remote)
		switch {
		case c.refusal == "":
			if err != nil || id.User != "guest" {
				t.Errorf("%v: got %v, %v; want guest", c, id, err)
			}
		case !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), c.refusal):
			t.Errorf("%v: got %v; want a refusal with %q", c, err, c.refusal)
		case strings.Contains(err.Error(), "s3cret"):
			t.Errorf("the password is in %q", err)
		}
	}
}
