package session

import (
	"context"
	"time"
)

// A job is slow work, such as git's, that runs beside the session's loop. There is one at a time.
type job struct {
	cancel context.CancelFunc
	done   chan func()
	// stopAt is when a job that goes on after a Stop has had its time.
	stopAt time.Duration
}

// startJob runs work, which must not touch the session. The function that it returns then runs in
// the loop, unless the job was cancelled.
func (s *session) startJob(work func(ctx context.Context) (then func())) {
	s.cancelJob()
	ctx, cancel := context.WithCancel(s.m.ctx)
	done := make(chan func(), 1)
	s.job = &job{cancel: cancel, done: done}
	s.m.running.Go(func() { done <- work(ctx) })
}

func (s *session) cancelJob() {
	if s.job != nil {
		s.job.cancel()
		s.job = nil
	}
}
