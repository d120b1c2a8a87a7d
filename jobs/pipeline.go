package jobs

import (
	"cmp"
	"context"

	"github.com/redis/go-redis/v9"

	"github.com/oar-relay/oar/internal/batch"
	"github.com/oar-relay/oar/internal/store"
)

const maxPipeline = 256

// shareRoundTrips makes a client send the scripts that wait at the same time as one pipeline. Asynq
// runs one to enqueue a task and one to finish it.
func shareRoundTrips(client *redis.Client) {
	client.AddHook(pipelining{&batch.Queue[redis.Cmder]{
		MaxSize: maxPipeline, Patience: store.Timeout,
		Run: func(scripts []redis.Cmder) error {
			ctx, pipe := context.Background(), client.Pipeline()
			err := pipe.BatchProcess(ctx, scripts...)
			_, _ = pipe.Exec(ctx) // each script has its own error
			return err
		},
	}})
}

type pipelining struct{ scripts *batch.Queue[redis.Cmder] }

func (pipelining) DialHook(next redis.DialHook) redis.DialHook { return next }

func (pipelining) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (p pipelining) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if cmd.Name() != "evalsha" {
			return next(ctx, cmd)
		}
		err := p.scripts.Add(cmd, 1).Wait()
		return cmp.Or(err, cmd.Err())
	}
}
