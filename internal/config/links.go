package config

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pabal-mq/pabal/internal/link"
	"github.com/pabal-mq/pabal/internal/mtls"
	"github.com/pabal-mq/pabal/internal/store/replicated"
)

var linkSetting = Setting{
	Name: "link", List: true, Usage: "share queues and topics with the broker at `HOST:PORT`; may be repeated",
	set: func(c *Config, text string) error {
		c.Links = nil
		for _, word := range items(text) {
			if err := c.addLink(link.Target{Address: word}); err != nil {
				return err
			}
		}
		return nil
	},
}

// addLink's error says what is allowed.
func (c *Config) addLink(t link.Target) (err error) {
	if t.Address, err = replicated.ParseAddress(t.Address); err != nil {
		return errors.New(`the HOST:PORT of another broker's listener, such as "mq2.example.com:5672"`)
	}
	if slices.ContainsFunc(c.Links, func(other link.Target) bool { return other.Address == t.Address }) {
		return errors.New("a broker that no other link names")
	}
	c.Links = append(c.Links, t)
	return nil
}

// readLinks reads the tables that a file may have in place of the setting's list.
func readLinks(top *table, c *Config) {
	top.each("link", func(t *table) {
		target := link.Target{Address: t.required("address")}
		for key, patterns := range map[string]*[]string{"queues": &target.Sharing.Queues, "topics": &target.Sharing.Topics} {
			if _, given := t.get(key); given {
				*patterns = append([]string{}, t.list(key)...)
			}
		}
		if err := c.addLink(target); err != nil {
			t.failf("address", "address cannot be %.64q: it must be %v", target.Address, err)
		}
	})
}

func (s *Server) checkLinks() error {
	if err := mtls.CheckSecret(s.Secret); err != nil && len(s.Links) > 0 {
		return fmt.Errorf("a link needs a secret: %w", err)
	}
	return nil
}
