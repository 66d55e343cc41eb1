package console

import (
	"slices"

	"github.com/pabal-mq/pabal/internal/phrase"
	"github.com/pabal-mq/pabal/internal/policy"
)

// settingGroup is a part of the form for a queue or a policy.
type settingGroup struct {
	Title    string
	Settings []setting
	Open     bool
}

type setting struct {
	Name, Hint string
	Value      string
	Inherited  string // what is in force if it stays empty
}

// emptyName is how the form writes a setting whose value is the empty name, as that of the default exchange is.
const emptyName = `""`

func describeSettings(l phrase.Language) (groups []settingGroup) {
	for i, group := range policy.Groups {
		described := settingGroup{Title: l.Say(group.Title), Open: i == 0}
		for _, s := range group.Settings {
			described.Settings = append(described.Settings, setting{Name: s.Name, Hint: l.Say(s.Help)})
		}
		groups = append(groups, described)
	}
	return groups
}

// settingGroups returns the form, filled with some settings or with what was just posted.
func (v *visit) settingGroups(own policy.Layer, inForce []policy.Source) []settingGroup {
	groups := describeSettings(v.Language)
	for g := range groups {
		for i := range groups[g].Settings {
			s := &groups[g].Settings[i]
			if value, set := own[s.Name]; set && value == "" {
				s.Value = emptyName
			} else if set {
				s.Value = value
			} else if at := slices.IndexFunc(inForce, func(source policy.Source) bool { return source.Name == s.Name }); at >= 0 {
				s.Inherited = inForce[at].Value
			}
			s.Value = v.Typed(s.Name, s.Value)
			groups[g].Open = groups[g].Open || s.Value+s.Inherited != ""
		}
	}
	return groups
}

// settings returns those that the form has filled in, and those of the old ones for which it had no field.
func (v *visit) settings(old policy.Layer) policy.Layer {
	settings := policy.Layer{}
	for _, name := range policy.Names() {
		oldValue, wasSet := old[name]
		switch value := v.field(name); {
		case !v.r.Form.Has(name) && wasSet:
			settings[name] = oldValue
		case value == emptyName:
			settings[name] = ""
		case value != "":
			settings[name] = value
		}
	}
	return settings
}
