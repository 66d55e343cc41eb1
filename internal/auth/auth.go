// Package auth decides who may connect. An Authenticator is safe for concurrent use, and its errors are fit
// to send to the client: they never hold a password.
package auth

import (
	"errors"
	"fmt"
	"net"
)

// Identity is who a client has proved to be.
type Identity struct {
	User string
}

// Authenticator checks credentials. An anonymous client gives an empty user and password.
type Authenticator interface {
	Login(user, password string, remote net.Addr) (Identity, error)
}

// ErrRefused is wrapped by the error of every refused login.
var ErrRefused = errors.New("login refused")

const guest = "guest"

// Guest is the Authenticator of a broker without users. It lets in guest/guest and anonymous clients, both as
// the user guest, and only from this machine.
type Guest struct{}

// Login implements Authenticator.
func (Guest) Login(user, password string, remote net.Addr) (Identity, error) {
	anonymous := user == "" && password == ""
	if !anonymous && (user != guest || password != guest) {
		return Identity{}, fmt.Errorf("%w for user %.64q: this broker has no users; log in as guest/guest", ErrRefused, user)
	}
	if !Local(remote) {
		return Identity{}, fmt.Errorf("%w: guest and anonymous clients may connect from loopback only", ErrRefused)
	}
	return Identity{User: guest}, nil
}

// Local reports whether only this machine can be at the address: it is on loopback, or the end of a net.Pipe.
func Local(address net.Addr) bool {
	if tcp, ok := address.(*net.TCPAddr); ok {
		return tcp.IP.IsLoopback()
	}
	return address != nil && address.Network() == "pipe"
}
