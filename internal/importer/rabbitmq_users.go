package importer

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/pabal-mq/pabal/internal/auth"
)

const hashingPrefix = "rabbit_password_hashing_"

func (r *rabbit) account(n *node) {
	name, hash := n.need("name").text(), n.get("password_hash")
	algorithm := n.get("hashing_algorithm").choice(hashingPrefix+"sha256", hashingPrefix+"sha512", hashingPrefix+"md5")
	password := n.get("password")
	if hash.plain() != "" {
		password.needless("password_hash counts")
		password = nil
	}
	t := r.user(n, name, password, nil)
	if t == nil {
		return
	}
	if limits := n.get("limits"); limits != nil && limits.kids != nil {
		limits.unsupported("use a listener's max_connections; there are no limits for one user")
	}
	if hash.plain() != "" {
		// Without an algorithm the length tells: exports before RabbitMQ 3.6 have MD5.
		algorithm = cmp.Or(strings.TrimPrefix(algorithm, hashingPrefix), map[int]string{28: "md5", 92: "sha512"}[len(hash.plain())], "sha256")
		if text := algorithm + ":" + hash.plain(); (auth.Definitions{}).CheckUser(auth.User{PasswordHash: text}) == nil {
			t.set("password_hash", text, hash)
		} else {
			hash.unsupported("this is no %s hash of RabbitMQ's, so the user cannot log in: give it a password", algorithm)
		}
	} else if password == nil {
		r.warn(n, "the user %.80q has no password, and cannot log in until it has one or a certificate", name)
	}
	if name == "guest" {
		t.fallback("loopback_only", true, "RabbitMQ's default")
		r.warn(n, "guest may connect from loopback only, as in RabbitMQ by default: take out loopback_only if yours allowed more, as its Docker image does")
	}
	for _, tags := range n.each("tags") {
		for _, tag := range tags.list() {
			r.tag(tags, strings.ToLower(tag), t)
		}
	}
}

func (r *rabbit) tag(n *node, tag string, user *table) {
	switch tag {
	case "administrator":
		user.set("access", "admin", n)
		r.warn(n, `a user with access = "admin" may do everything in every virtual host, whatever its permissions`)
	case "monitoring":
		if user.get("access") == nil {
			user.set("access", "monitor", n)
		}
	case "management", "policymaker", "impersonator":
		if !strings.Contains(n.plain(), "administrator") {
			n.unsupported(`Pabal has no access like the tag %s: give the user access = "monitor" or "admin" if it is to see all`, tag)
		}
	default:
		if near := nearest(tag, []string{"administrator", "monitoring", "management", "policymaker"}); near != "" {
			n.mistake("there is no tag %.64q; did you mean %q?", tag, near)
		} else if n.verdict == 0 {
			n.needless("the tag means nothing to a broker")
		}
	}
}

var anyName = regexp.MustCompile(`^\^?\.[*+]\$?$`)

// permission follows RabbitMQ, where the default exchange and amq.topic are checked by their names; Pabal checks the
// queue or the topic that a message is for.
func (r *rabbit) permission(n *node) {
	vhost, name := r.vhost(n), n.need("user").text()
	user := r.byName[claim{"user", name}]
	if user == nil {
		n.unsupported("the files do not define this user: add a [[user]] with these permissions")
		return
	}
	n.carried("permissions")
	var everywhere []string
	for _, kind := range [][]string{{"configure", "create", "manage"}, {"write", "send"}, {"read", "consume"}} {
		source, actions := n.get(kind[0]), kind[1:]
		grant := func(applyTo, key, text string) {
			user.push("permissions", inline("vhost", vhostKey(vhost), key, text, "apply_to", applyTo, "allow", actions))
		}
		text := source.text()
		if text == "" || text == "^$" {
			source.carried("nothing is allowed")
			continue
		}
		compiled := pattern(source, text)
		if source.carried("allow %s", literal(actions)); anyName.MatchString(text) {
			everywhere = append(everywhere, actions...)
		} else if compiled != nil {
			grant("exchanges", "regexp", text)
			if kind[0] == "write" && compiled.MatchString("amq.default") {
				grant("queues", "pattern", "#")
			} else {
				grant("queues", "regexp", text)
			}
			if kind[0] != "configure" && compiled.MatchString("amq.topic") {
				grant("topics", "pattern", "#")
			}
		}
	}
	if len(everywhere) == 4 {
		everywhere = []string{"all"}
	}
	if everywhere != nil {
		user.push("permissions", inline("vhost", vhostKey(vhost), "pattern", "#", "allow", everywhere))
	}
}

// topicPermission narrows what a user's permissions in a virtual host allow on amq.topic.
func (r *rabbit) topicPermission(n *node) {
	vhost, name, exchange := r.vhost(n), n.need("user").text(), n.get("exchange").text()
	sources := map[string]*node{"send": n.get("write"), "consume": n.get("read")}
	user := r.byName[claim{"user", name}]
	switch {
	case anyName.MatchString(sources["send"].text()) && anyName.MatchString(sources["consume"].text()):
		n.needless("it allows every key")
		return
	case exchange != "amq.topic" || user == nil:
		n.unsupported("Pabal checks routing keys on amq.topic only, so here the user may use every key: give it an exchange of its own")
		return
	}
	n.carried("permissions on topics")
	var list []*table
	before, _ := user.get("permissions").([]*table)
	for _, p := range before {
		scope := p.get("apply_to")
		if p.get("vhost") != vhostKey(vhost) || scope != nil && scope != "topics" {
			list = append(list, p)
			continue
		}
		allow := p.get("allow").([]string)
		for _, kind := range []string{"queues", "exchanges"} {
			if scope == nil {
				list = append(list, inline("vhost", vhostKey(vhost), "pattern", "#", "apply_to", kind, "allow", allow))
			}
		}
		for _, action := range []string{"send", "consume"} {
			text := strings.NewReplacer("{username}", regexp.QuoteMeta(name), "{vhost}", regexp.QuoteMeta(vhost)).Replace(sources[action].text())
			if (allow[0] == "all" || slices.Contains(allow, action)) && text != "" && pattern(sources[action], text) != nil {
				list = append(list, inline("vhost", vhostKey(vhost), "regexp", text, "apply_to", "topics", "allow", []string{action}))
			}
		}
	}
	user.put("permissions", list)
}
