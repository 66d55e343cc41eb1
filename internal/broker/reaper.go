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

// removal says after how long a queue is removed for lack of use. Either time may be Unlimited.
type removal struct{ unused, idle time.Duration }

// currentRemoval spares what the file defines. A subscription is not idle for being empty: the topic's next message is
// meant for it.
func (q *Queue) currentRemoval() removal {
	s := q.Settings()
	switch {
	case q.def.FromFile:
		return removal{policy.Unlimited, policy.Unlimited}
	case q.isSubscription():
		return removal{s.RemoveUnusedAfter, policy.Unlimited}
	}
	return removal{s.RemoveUnusedAfter, s.RemoveIdleAfter}
}

// timeLeft returns how long a queue has at the least before it is removed, or Unlimited.
func (r removal) timeLeft(stats queue.Stats) time.Duration {
	left := time.Duration(policy.Unlimited)
	if r.unused != policy.Unlimited {
		left = max(r.unused-stats.Unused, 0)
	}
	if idle := max(r.idle-stats.Idle, 0); r.idle != policy.Unlimited && (left == policy.Unlimited || idle < left) {
		left = idle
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
		for _, t := range v.allTrash() {
			v.watchTrash(t)
		}
		v.unlock()
	}
}

var errStillUsed = errors.New("the queue is in use")

// watchUse sets the queue's reaper. Its times count from when they came into force: neither a new policy nor a reload
// removes a queue at once.
func (q *Queue) watchUse() {
	if !q.vhost.broker.recovered.Load() {
		return
	}
	if current := q.currentRemoval(); current != q.removal {
		q.removal = current
		q.Touch()
	}
	q.reaper.set(q.vhost, q.removal.timeLeft(q.Stats()), q.reap)
}

func (q *Queue) reap() {
	v, reprieved := q.vhost, false
	result, err := v.carryOutDeletion(q, deletion{allow: func(stats queue.Stats) error {
		if q.removal.timeLeft(stats) != 0 {
			return errStillUsed
		}
		if reprieved = q.reprieve(); reprieved {
			return errStillUsed
		}
		return nil
	}})
	if err == nil {
		v.broker.log.Info("removed a queue that nobody uses", "vhost", v.name, "queue", q.name, "messages", result.messages)
		return
	}
	if reprieved {
		q.Touch()
	}
	q.watchUse()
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
