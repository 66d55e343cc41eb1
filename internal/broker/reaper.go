package broker

import (
	"errors"
	"time"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/policy"
	"github.com/pabal-mq/pabal/internal/queue"
)

// reaper is the timer that removes a destination which nobody uses. The virtual host's lock guards it.
type reaper struct{ timer *time.Timer }

func (r *reaper) stop() {
	if r.timer != nil {
		r.timer.Stop()
		r.timer = nil
	}
}

// set calls check, under the lock, after some time; or never, if that is Unlimited.
func (r *reaper) set(v *vhost, after time.Duration, check func()) {
	r.stop()
	if after == policy.Unlimited || v.stopped {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(after, func() {
		v.mu.Lock()
		defer v.unlock()
		if r.timer == timer && !v.broker.stopped() {
			check()
		}
	})
	r.timer = timer
}

// timeLeft returns how long a queue has at the least before it is removed, or Unlimited. A subscription is not idle
// for being empty: the topic's next message is meant for it.
func (q *Queue) timeLeft(stats queue.Stats) time.Duration {
	s, left := q.Settings(), time.Duration(policy.Unlimited)
	if q.def.FromFile {
		return left
	}
	if q.def.Trash != nil {
		return max(q.def.Trash.Until.Sub(message.Now()), 0)
	}
	if s.RemoveUnusedAfter != policy.Unlimited {
		left = max(s.RemoveUnusedAfter-stats.Unused, 0)
	}
	if s.RemoveIdleAfter != policy.Unlimited && !q.subscription {
		if idle := max(s.RemoveIdleAfter-stats.Idle, 0); left == policy.Unlimited || idle < left {
			left = idle
		}
	}
	return left
}

// startReapers begins to watch the queues, which now know their backlog.
func (b *Broker) startReapers() {
	b.recovered.Store(true)
	for _, v := range b.allVHosts() {
		v.mu.Lock()
		for q := range v.allQueues() {
			q.watchUse()
		}
		v.unlock()
	}
}

var errStillUsed = errors.New("the queue is in use")

func (q *Queue) watchUse() {
	v := q.vhost
	if !v.broker.recovered.Load() {
		return
	}
	q.reaper.set(v, q.timeLeft(q.Stats()), func() {
		messages, err := v.deleteQueueIf(q, func(stats queue.Stats) error {
			if q.timeLeft(stats) != 0 {
				return errStillUsed
			}
			return nil
		})
		if err != nil {
			q.watchUse()
			return
		}
		if q.def.Trash == nil {
			v.broker.log.Info("removed a queue that nobody uses", "vhost", v.name, "queue", q.name, "messages", messages)
		}
	})
}

// watchTopic takes a topic off the list when it has had no sends and no subscribers for remove_idle_after.
func (v *vhost) watchTopic(t *topic) {
	after := v.rules.Load().policies.Resolve(t.destination, nil, nil).RemoveIdleAfter
	if _, undefined := v.definedTopics.Get(t.destination.Name); after == policy.Unlimited || t.owner != nil || undefined == nil {
		t.reaper.stop()
		return
	}
	now := message.Now()
	if v.consumerCounts[t.destination] > 0 {
		t.usedAt.Store(int64(now))
	}
	if left := after - now.Sub(message.Time(t.usedAt.Load())); left > 0 {
		t.reaper.set(v, left, func() { v.watchTopic(t) })
	} else {
		v.removeTopic(t)
	}
}
