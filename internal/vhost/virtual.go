package vhost

import (
	"slices"
	"strings"

	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/route"
)

// virtualRule is a virtual topic, compiled.
type virtualRule struct {
	define.VirtualTopic
	topics route.Pattern
	prefix []string
}

func compileVirtualTopics(list []define.VirtualTopic) (compiled []virtualRule) {
	for _, t := range list {
		t = t.Complete()
		words := strings.Split(strings.TrimSuffix(t.Prefix, "."), ".")
		compiled = append(compiled, virtualRule{VirtualTopic: t, topics: route.ParsePattern(t.Topics, route.Either), prefix: words})
	}
	return compiled
}

// topicOf returns the topic, or wildcard of topics, for which a queue is a consumer group under the rule.
func (r *virtualRule) topicOf(queue string) (string, bool) {
	rest := queue
	for _, want := range r.prefix {
		word, after, ok := strings.Cut(rest, ".")
		if !ok || word == "*" || word == ">" || want != "*" && word != want {
			return "", false
		}
		rest = after
	}
	rest, ok := strings.CutSuffix(rest, r.Postfix)
	return rest, ok && r.topics.Match(rest)
}

// IsVirtualQueue says whether a name is that of a consumer group, and so no wildcard even if its topic is one.
func (v *VHost) IsVirtualQueue(name string) bool {
	return isConsumerGroup(v.rules.Load().virtualTopics, name)
}

func isConsumerGroup(rules []virtualRule, name string) bool {
	for i := range rules {
		if _, ok := rules[i].topicOf(name); ok {
			return true
		}
	}
	return false
}

// NearMiss returns the right name for a queue that looks meant for a virtual topic, but fits no rule.
func (v *VHost) NearMiss(name string) (suggestion string) {
	if v.IsVirtualQueue(name) {
		return ""
	}
	for _, rule := range slices.Backward(v.rules.Load().virtualTopics) {
		if right, sameStart := rule.nearMiss(name); right != "" && (suggestion == "" || sameStart) {
			suggestion = right
		}
	}
	return suggestion
}

// WarnOfNearMiss logs the right name for a queue, if it seems to have missed one.
func (v *VHost) WarnOfNearMiss(name string) {
	if suggestion := v.NearMiss(name); suggestion != "" {
		v.Log.Warn("this queue gets nothing from a virtual topic: to join a consumer group, use the suggested name",
			"queue", name, "suggested", suggestion)
	}
}

// nearMiss returns the name that a queue would need under the rule, if it ends in one of the rule's topics or
// starts as the rule's queues do; and whether it does start so.
func (r *virtualRule) nearMiss(queue string) (right string, sameStart bool) {
	words := strings.Split(strings.TrimSuffix(queue, r.Postfix), ".")
	sameStart = strings.EqualFold(words[0], r.prefix[0])
	if !sameStart && r.topics.Match("") {
		return "", false // every name ends in a topic of this rule
	}
	for i := range words {
		topic := strings.Join(words[i:], ".")
		if (i == 0 && sameStart) || !r.topics.Match(topic) {
			continue
		}
		group := "<group>"
		if i == len(r.prefix) && i > 1 {
			group = words[i-1]
		}
		return strings.Replace(r.Prefix, "*", group, 1) + topic + r.Postfix, sameStart
	}
	return "", false
}
