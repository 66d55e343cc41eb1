package server

import (
	"runtime/debug"
	"strings"
)

const module = "github.com/pabal-mq/pabal"

// Version returns the version that the go command recorded for Pabal, whether it is the program or a part of one.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if version, tagged := strings.CutPrefix(m.Version, "v"); tagged && m.Path == module {
				return version
			}
		}
	}
	return "0.0.0-devel"
}
