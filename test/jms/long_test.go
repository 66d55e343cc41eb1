//go:build interop && long

package jms

import "testing"

func TestTransactionOf960Seconds(t *testing.T) { maven(t, "-Dgroups=long", "-DexcludedGroups=") }
