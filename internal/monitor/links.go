package monitor

import (
	"github.com/pabal-mq/pabal/internal/bridge"
	"github.com/pabal-mq/pabal/internal/link"
)

func (s Scrape) collectLinks(out output) {
	labels := []string{"vhost", "link", "peer"}
	up := out.gauge("link_up", "1 while the link is connected and not held back.", labels...)
	waiting := out.gauge("link_messages_waiting", "Messages that the other broker has yet to confirm.", labels...)
	oldest := out.gauge("link_oldest_seconds", "The age of the oldest that is yet to be sent.", labels...)
	sent := out.family(counter, "link_sent_total", "Messages that the other broker has confirmed.", labels...)
	for _, l := range s.Links {
		values := []string{l.VHost, l.Name(), l.ID}
		up(truth(l.State == link.Up), values...)
		waiting(float64(l.Waiting), values...)
		oldest(age(l.Oldest), values...)
		sent(float64(l.Sent), values...)
	}
}

func (s Scrape) collectBridges(out output) {
	up := out.gauge("bridge_up", "1 while the bridge is running.", "vhost", "bridge")
	waiting := out.gauge("bridge_messages_waiting", "Messages at the source, if it tells.", "vhost", "bridge")
	inFlight := out.gauge("bridge_messages_in_flight", "Messages that await the target's confirm.", "vhost", "bridge")
	moved := out.family(counter, "bridge_moved_total", "Messages that the target has confirmed.", "vhost", "bridge")
	for _, b := range s.Bridges {
		up(truth(b.State == bridge.Running), b.VHost, b.Name)
		inFlight(float64(b.InFlight), b.VHost, b.Name)
		if moved(float64(b.Moved), b.VHost, b.Name); b.Waiting != nil {
			waiting(float64(*b.Waiting), b.VHost, b.Name)
		}
	}
}
