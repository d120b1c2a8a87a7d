//go:build linux

package faults

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/oar-relay/oar/internal/harness/faults/history"
	"github.com/oar-relay/oar/internal/harness/process"
)

func (r *run) killAPI(ctx context.Context, b blow) error {
	return r.restart(ctx, pick(b, r.apis), syscall.SIGKILL, b.duration/4)
}

func (r *run) killWorker(ctx context.Context, b blow) error {
	return r.restart(ctx, pick(b, r.workers), syscall.SIGKILL, b.duration/4)
}

// killAgents kills every third agent.
func (r *run) killAgents(ctx context.Context, b blow) error {
	return await(ctx, "an agent is killed", func() (killed bool) {
		agents := r.promptedAgents()
		for i, pid := range agents {
			if i%3 == b.choice%min(3, len(agents)) {
				killed = syscall.Kill(pid, syscall.SIGKILL) == nil || killed
			}
		}
		return killed
	})
}

// freezeWorker stops a worker, but not its agents, until the others have taken over its turns.
func (r *run) freezeWorker(ctx context.Context, b blow) error {
	worker := pick(b, r.workers)
	worker.Signal(syscall.SIGSTOP)
	defer worker.Signal(syscall.SIGCONT)
	err := r.awaitWorkers(ctx, len(r.workers)-1)
	process.Sleep(ctx, b.duration/3)
	return err
}

func (r *run) rollRestart(ctx context.Context, _ blow) error {
	for _, n := range r.nodes {
		if err := r.restart(ctx, n, syscall.SIGTERM, 0); err != nil {
			return err
		}
	}
	return nil
}

// shiftClock restarts the first worker with its clock ahead or behind. It stays so through later faults.
func (r *run) shiftClock(ctx context.Context, b blow) error {
	worker := r.workers[0]
	if worker.shift = -worker.shift; worker.shift == 0 {
		worker.shift = pick(b, []time.Duration{-3 * time.Minute, 3 * time.Minute})
	}
	return r.restart(ctx, worker, syscall.SIGTERM, 0)
}

// troubleRedis troubles one node's connections, or everyone's.
func troubleRedis(t trouble) func(*run, context.Context, blow) error {
	return func(r *run, ctx context.Context, b blow) error {
		victims := []string{"worker-", "api-"}
		for _, n := range r.nodes {
			victims = append(victims, n.name)
		}
		troubleFor(ctx, b.duration, r.redis.fronts, t, pick(b, victims))
		return nil
	}
}

func troubleClients(t trouble) func(*run, context.Context, blow) error {
	return func(r *run, ctx context.Context, b blow) error {
		troubleFor(ctx, b.duration, []*proxy{pick(b, r.apis).front}, t, "")
		return nil
	}
}

func troubleFor(ctx context.Context, duration time.Duration, proxies []*proxy, t trouble, victim string) {
	for _, p := range proxies {
		p.set(t, victim)
		defer p.set(healthy, "")
	}
	process.Sleep(ctx, duration)
}

func (r *run) killRedis(ctx context.Context, b blow) error {
	r.redis.primary.Kill()
	process.Sleep(ctx, b.duration/2)
	return r.redis.launch(ctx, r.redis.primary)
}

// failOver kills the primary at a moment when the replica has every write.
func (r *run) failOver(ctx context.Context, _ blow) error {
	s := r.redis
	if err := s.awaitCandidate(ctx); err != nil {
		return err
	}
	if err := errors.Join(s.primary.client.Do(ctx, "CLIENT", "PAUSE", patience.Milliseconds(), "WRITE").Err(), s.awaitReplica(ctx)); err != nil {
		return err
	}
	s.primary.Kill()
	return s.failOver(ctx)
}

// failOverBehind kills the primary after the replica has missed its last writes.
func (r *run) failOverBehind(ctx context.Context, _ blow) error {
	s := r.redis
	if err := s.awaitCandidate(ctx); err != nil {
		return err
	}
	err := r.forget(ctx, func() error {
		if err := s.awaitReplica(ctx); err != nil {
			return err
		}
		s.replica.Kill()
		return nil
	})
	if err == nil {
		err = s.launch(ctx, s.replica)
	}
	if err != nil {
		return err
	}
	return s.failOver(ctx)
}

// losePower kills Redis and takes from its append-only file what a disk might not have had yet.
func (r *run) losePower(ctx context.Context, _ blow) error {
	s := r.redis
	var (
		path string
		size int64
	)
	err := r.forget(ctx, func() (err error) {
		path, size, err = s.newestLog()
		return err
	})
	if err != nil {
		return err
	}
	if newest, _, _ := s.newestLog(); newest == path { // a rewrite may have moved on to another file
		err = os.Truncate(path, size)
	}
	return errors.Join(err, s.launch(ctx, s.primary))
}

// forget kills the primary a while after mark has fixed what will be left, and notes the span between.
func (r *run) forget(ctx context.Context, mark func() error) error {
	r.mu.Lock()
	r.forgotten = append(r.forgotten, history.Span{From: time.Now(), To: time.Now().Add(patience)})
	r.mu.Unlock()
	if err := mark(); err != nil {
		return err
	}
	process.Sleep(ctx, forgetFor)
	r.redis.primary.Kill()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.forgotten[len(r.forgotten)-1].To = time.Now()
	return nil
}

// exhaustMemory first leaves Redis no room to grow, so that some writes pass, and then none at all.
func (r *run) exhaustMemory(ctx context.Context, b blow) error {
	client := r.redis.primary.client
	for _, limit := range []string{client.InfoMap(ctx, "memory").Item("Memory", "used_memory"), "1"} {
		if err := client.ConfigSet(ctx, "maxmemory", limit).Err(); err != nil {
			return err
		}
		process.Sleep(ctx, b.duration/2)
	}
	return client.ConfigSet(ctx, "maxmemory", "0").Err()
}

func (r *run) deleteAsynqKeys(ctx context.Context, _ blow) error {
	const script = `for _, key in ipairs(redis.call('KEYS', 'asynq:*')) do redis.call('DEL', key) end return 0`
	return r.redis.primary.client.Eval(ctx, script, nil).Err()
}

// fillDisk makes the kernel refuse writes to the upper half of the store's file, and then to all
// but its first pages. Unlike a small file system, that needs no privilege.
func (r *run) fillDisk(ctx context.Context, b blow) error {
	n := r.nodes[0]
	file, err := os.Stat(filepath.Join(r.Dir, n.name, "oar.db"))
	if err != nil {
		return err
	}
	var original unix.Rlimit
	if err := unix.Prlimit(n.PID(), unix.RLIMIT_FSIZE, nil, &original); err != nil {
		return err
	}
	for _, size := range []int64{file.Size() / 2, 16 << 10} {
		if err := unix.Prlimit(n.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: uint64(size), Max: original.Max}, nil); err != nil { //nolint:gosec // a size is not negative
			return err
		}
		process.Sleep(ctx, b.duration/2)
	}
	return unix.Prlimit(n.PID(), unix.RLIMIT_FSIZE, &original, nil)
}
