package bridge

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"sync"
)

// Manager runs a broker's bridges. It is safe for concurrent use.
type Manager struct {
	// Connect returns a connection to the broker's server of a protocol, with every permission.
	Connect func(bridge string, p Protocol) net.Conn
	Logger  *slog.Logger

	applying sync.Mutex
	mu       sync.Mutex
	bridges  []*running
}

type running struct {
	*flow
	stop context.CancelFunc
	done chan struct{}
}

// Apply makes these the bridges, and leaves those alone that have not changed. With none, it stops all.
func (m *Manager) Apply(specs []Spec) {
	m.applying.Lock()
	defer m.applying.Unlock()
	gone := slices.DeleteFunc(slices.Clone(m.bridges), func(r *running) bool { return slices.Contains(specs, r.Spec) })
	for _, r := range gone {
		r.stop()
	}
	for _, r := range gone {
		<-r.done
	}
	var next []*running
	for _, s := range specs {
		if i := slices.IndexFunc(m.bridges, func(r *running) bool { return r.Spec == s }); i >= 0 {
			next = append(next, m.bridges[i])
		} else {
			next = append(next, m.start(s))
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.bridges = next
}

func (m *Manager) start(s Spec) *running {
	meter := newMeter(s, func(now Status) {
		if now.State == Running {
			m.Logger.Info("a bridge is running", "bridge", s.Name, "from", now.From, "to", now.To)
		} else {
			m.Logger.Warn("a bridge is "+string(now.State)+", and its messages wait", "bridge", s.Name, "reason", now.LastError)
		}
	})
	inside := func() net.Conn { return m.Connect(s.Name, s.protocol()) }
	ctx, stop := context.WithCancel(context.Background())
	r := &running{&flow{Spec: s, meter: meter, dialler: dialler{inside: inside, onBlocked: meter.block}}, stop, make(chan struct{})}
	go func() {
		defer close(r.done)
		_ = r.run(ctx, func(error) bool { return true }) // only a stop ends it
	}()
	return r
}

// Status returns the bridges, in the order of the file.
func (m *Manager) Status() (list []Status) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range m.bridges {
		list = append(list, r.status())
	}
	return list
}
