package process

import (
	"context"
	"fmt"
	"time"
)

// Await polls until a condition holds. It looks often at first, so that a short wait can be timed.
func Await(ctx context.Context, limit time.Duration, what string, holds func() bool) error {
	for began := time.Now(); !holds(); Sleep(ctx, min(time.Millisecond+time.Since(began)/20, 50*time.Millisecond)) {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if time.Since(began) > limit {
			return fmt.Errorf("gave up waiting until %s", what)
		}
	}
	return nil
}

// Sleep returns early if ctx ends.
func Sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
}
