//go:build !linux

package socket

import "net"

func streamOf(conn net.Conn) stream { return ordinary{conn} }
