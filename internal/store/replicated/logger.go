package replicated

import (
	"context"
	"fmt"
	"log/slog"
)

// raftLogger implements raft.Logger. The node says itself what an operator needs, so the rest is for debugging.
type raftLogger struct{ logger *slog.Logger }

func (l raftLogger) Infof(format string, v ...any) {
	if l.logger.Enabled(context.Background(), slog.LevelDebug) {
		l.logger.Debug("raft: " + fmt.Sprintf(format, v...))
	}
}

func (raftLogger) Debug(...any)                       {}
func (raftLogger) Debugf(string, ...any)              {}
func (l raftLogger) Info(v ...any)                    { l.Infof("%s", fmt.Sprint(v...)) }
func (l raftLogger) Warning(v ...any)                 { l.Info(v...) }
func (l raftLogger) Warningf(format string, v ...any) { l.Infof(format, v...) }
func (l raftLogger) Error(v ...any)                   { l.logger.Error("raft: " + fmt.Sprint(v...)) }
func (l raftLogger) Errorf(format string, v ...any)   { l.Error(fmt.Sprintf(format, v...)) }
func (l raftLogger) Fatal(v ...any)                   { l.Panic(v...) }
func (l raftLogger) Fatalf(format string, v ...any)   { l.Panicf(format, v...) }
func (raftLogger) Panic(v ...any)                     { panic(fmt.Sprint(v...)) }
func (raftLogger) Panicf(format string, v ...any)     { panic(fmt.Sprintf(format, v...)) }
