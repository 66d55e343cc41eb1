package config

import (
	"errors"
	"regexp"
	"strings"
)

// The dialects of STOMP.
const (
	RabbitMQ = "rabbitmq"
	ActiveMQ = "activemq"
)

func setStompDialect(c *Config, text string) error {
	if c.StompDialect = strings.ToLower(text); c.StompDialect != RabbitMQ && c.StompDialect != ActiveMQ {
		return errors.New(`"rabbitmq" or "activemq"`)
	}
	return nil
}

var origin = regexp.MustCompile(`^(\*|[a-z][a-z0-9+.-]*://((\*\.)?[a-z0-9_.-]+|\[[0-9a-f:.]+\])(:(\d+|\*))?)$`)

func setOrigins(c *Config, text string) error {
	c.WebSocketOrigins = nil
	for _, o := range items(strings.ToLower(text)) {
		if o = strings.TrimSuffix(o, "/"); !origin.MatchString(o) || strings.Count(o, "*") > 1 {
			return errors.New(`origins such as "https://shop.example.com", "https://*.example.com" or "http://localhost:*", or "*"`)
		}
		if strings.HasPrefix(o, "https:") { // a browser leaves out the default port
			o = strings.TrimSuffix(o, ":443")
		} else if strings.HasPrefix(o, "http:") {
			o = strings.TrimSuffix(o, ":80")
		}
		c.WebSocketOrigins = append(c.WebSocketOrigins, o)
	}
	return nil
}
