//go:build interop && long

package jms

import "testing"

func TestTransactionOf960Seconds(t *testing.T) {
	for _, profile := range []string{"!javax", "artemis"} {
		t.Run(profile, func(t *testing.T) {
			t.Parallel()
			maven(t, "-P"+profile, "-Dgroups=long", "-DexcludedGroups=")
		})
	}
}
