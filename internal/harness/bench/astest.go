package main

import (
	"context"
	"fmt"
	"slices"
	"testing"
)

// asTest lets a trial use the tests' mock model and pinned agents.
type asTest struct {
	testing.TB // nil: they call only the methods below
	trial      *trial
	cleanups   []func()
}

func (*asTest) Helper()                    {}
func (*asTest) Name() string               { return "bench" }
func (a *asTest) Context() context.Context { return a.trial.ctx }
func (a *asTest) Cleanup(cleanup func())   { a.cleanups = append(a.cleanups, cleanup) }
func (a *asTest) FailNow()                 { a.Fatalf("a check failed") }

func (a *asTest) Errorf(format string, args ...any) { a.trial.fail(fmt.Errorf(format, args...)) }
func (a *asTest) Fatalf(format string, args ...any) { a.trial.check(fmt.Errorf(format, args...)) }
func (a *asTest) Skipf(format string, args ...any)  { a.Fatalf(format, args...) }

func (a *asTest) cleanUp() {
	for _, cleanup := range slices.Backward(a.cleanups) {
		cleanup()
	}
}
