package hornetq

import (
	"regexp"
	"strings"

	"github.com/pabal-mq/pabal/internal/access"
)

// headers holds what JMS, Artemis and HornetQ call each header in a selector.
var headers = [][3]string{
	{"JMSPriority", "AMQPriority", "HQPriority"},
	{"JMSTimestamp", "AMQTimestamp", "HQTimestamp"},
	{"JMSExpiration", "AMQExpiration", "HQExpiration"},
	{"JMSMessageID", "AMQUserID", "HQUserID"},
	{"JMSDeliveryMode", "AMQDurable", "HQDurable"},
	{"JMSXGroupID", "AMQGroupID", "JMSXGroupID"},
	{"JMS_Pabal_Size", "AMQSize", "HQSize"},
	{"JMS_Pabal_Address", "AMQAddress", "AMQAddress"},
	{senderProperty, senderProperty, "__HQ_CID"},
}

// dialect is a column of headers.
type dialect int

const (
	jms dialect = iota
	artemis
	hornetQ
)

var (
	token = regexp.MustCompile(`'[^']*'|[\pL\pN_$]+`)
	// noLocal is what a client adds to a selector to leave out its own messages.
	noLocal = regexp.MustCompile(senderProperty + `<>'[^']*'$`)

	modesInJMS  = map[string]string{"'DURABLE'": "'PERSISTENT'", "'NON_DURABLE'": "'NON_PERSISTENT'"}
	modesInCore = map[string]string{"'PERSISTENT'": "'DURABLE'", "'NON_PERSISTENT'": "'NON_DURABLE'"}
)

// rename rewrites the headers that a filter names in one dialect.
func rename(filter string, from, to dialect) string {
	return token.ReplaceAllStringFunc(filter, func(word string) string {
		for _, names := range headers {
			if word == names[from] && (from != hornetQ || word != names[jms]) {
				return names[to]
			}
		}
		return word
	})
}

func replaceModes(filter string, modes map[string]string) string {
	return token.ReplaceAllStringFunc(filter, func(word string) string {
		if mode, ok := modes[word]; ok {
			return mode
		}
		return word
	})
}

// selectorOf translates a filter to a JMS selector. A message from another protocol names no sender, and is not local.
// selector.CutNoLocal knows that clause.
func selectorOf(filter string) string {
	selector := rename(rename(filter, artemis, jms), hornetQ, jms)
	if strings.Contains(selector, "JMSDeliveryMode") {
		selector = replaceModes(selector, modesInJMS)
	}
	return noLocal.ReplaceAllString(selector, "("+senderProperty+" IS NULL OR $0)")
}

// filterOf returns the filter that a client sends for a subscription. It has to be exact: a client that finds another
// one deletes the subscription with its messages.
func filterOf(s access.SubscriptionSpec, client dialect) string {
	if s.Spelling.Selector != "" {
		return rename(s.Spelling.Selector, artemis+hornetQ-client, client)
	}
	selector := s.Selector
	if s.NoLocal {
		selector = strings.TrimPrefix(selector+" AND "+senderProperty+"<>'"+s.ID.ClientID+"'", " AND ")
	}
	return replaceModes(rename(selector, jms, client), modesInCore)
}
