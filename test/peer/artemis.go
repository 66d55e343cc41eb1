//go:build long

package peer

import "testing"

// Artemis starts one, without logins or STOMP, from the classpath that the Maven project test/versus/java builds.
func Artemis(t testing.TB, classpath string) *Broker {
	t.Helper()
	b, _ := newBroker(t, "Artemis", 2)
	b.URL, b.STOMP = "tcp://"+b.Addr, ""
	b.command = []string{"java", "-Xmx2G", "-XX:+UseG1GC", "-cp", classpath, "Artemis", b.dir, b.Addr}
	b.Start()
	return b
}
