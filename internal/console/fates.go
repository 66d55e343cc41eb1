package console

import (
	"github.com/pabal-mq/pabal/internal/fate"
	"github.com/pabal-mq/pabal/internal/phrase"
)

// describeFate says what happened to the messages that had a fate.
func describeFate(l phrase.Language, f fate.Fate) string {
	switch f {
	case fate.Acknowledged:
		return l.Say("A consumer took them.")
	case fate.Expired:
		return l.Say("Their time ran out, and they were not dead-lettered.")
	case fate.Overflowed:
		return l.Say("The queue's limit pushed them out, and they were not dead-lettered.")
	case fate.Rejected:
		return l.Say("They were rejected or failed too often, and were not dead-lettered.")
	case fate.DeadLettered:
		return l.Say("They went on as dead letters.")
	case fate.Unroutable:
		return l.Say("They reached no queue.")
	case fate.Duplicate:
		return l.Say("They repeated an earlier message.")
	case fate.Replaced:
		return l.Say("A later value took their place.")
	case fate.Purged:
		return l.Say("The queue was purged.")
	case fate.Deleted:
		return l.Say("An administrator deleted them.")
	case fate.Moved:
		return l.Say("An administrator or the scheduler moved them to another queue.")
	case fate.Forwarded:
		return l.Say("They went to a linked broker.")
	}
	return f.String()
}
