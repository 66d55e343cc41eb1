package console

import (
	"github.com/pabal-mq/pabal/internal/phrase"
	"github.com/pabal-mq/pabal/internal/queue"
)

// describeFate says what happened to the messages that had a fate.
func describeFate(l phrase.Language, fate queue.Fate) string {
	switch fate {
	case queue.FateAcknowledged:
		return l.Say("A consumer took them.")
	case queue.FateExpired:
		return l.Say("Their time ran out, and they were not dead-lettered.")
	case queue.FateOverflowed:
		return l.Say("The queue's limit pushed them out, and they were not dead-lettered.")
	case queue.FateRejected:
		return l.Say("They were rejected or failed too often, and were not dead-lettered.")
	case queue.FateDeadLettered:
		return l.Say("They went on as dead letters.")
	case queue.FateUnroutable:
		return l.Say("They reached no queue.")
	case queue.FateDuplicate:
		return l.Say("They repeated an earlier message.")
	case queue.FateReplaced:
		return l.Say("A later value took their place.")
	case queue.FatePurged:
		return l.Say("The queue was purged.")
	case queue.FateDeleted:
		return l.Say("An administrator deleted them.")
	case queue.FateMoved:
		return l.Say("An administrator or the scheduler moved them to another queue.")
	case queue.FateForwarded:
		return l.Say("They went to a linked broker.")
	}
	return fate.String()
}
