//go:build linux

package faults

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/oar-relay/oar/internal/harness/faults/history"
	"github.com/oar-relay/oar/internal/harness/process"
)

const token = "token-for-the-fault-harness"

// brisk shortens the relay's waits, so that a fault plays out in seconds.
var brisk = []string{
	"OAR_HEARTBEAT_INTERVAL=1s", "OAR_JANITOR_INTERVAL=1s", "OAR_OFFLINE_TIMEOUT=3s",
	"OAR_RETRY_DIED=200ms", "OAR_SHUTDOWN_GRACE=300ms", "OAR_CONCURRENCY=32",
}

// A node is an oar api, worker or serve, through all its restarts.
type node struct {
	name, role string
	// front is how clients reach it. A worker has none.
	front *proxy
	// shift is how far its clock is off.
	shift time.Duration
	*process.Process
}

func (r *run) recordsSetting() string { return history.RecordsVariable + "=" + r.records() }

func (r *run) environ(n *node) []string {
	env := []string{
		"HOME=" + filepath.Join(r.Dir, "home"), "TMPDIR=" + filepath.Join(r.Dir, "tmp"), "PATH=" + r.bin(), r.recordsSetting(),
		"OAR_ADDR=127.0.0.1:0", "OAR_TOKEN=" + token, "OAR_POOL=faults", "OAR_DATA_DIR=" + filepath.Join(r.Dir, n.name),
		"OAR_CLAUDE_PATH=" + r.recorder(), "ANTHROPIC_API_KEY=dummy", "ANTHROPIC_BASE_URL=http://127.0.0.1:0",
		shiftVariable + "=" + n.shift.String(), "GORACE=atexit_sleep_ms=0 log_path='" + filepath.Join(r.Dir, "races", n.name) + "'",
	}
	if r.redis != nil {
		env = append(env, "OAR_REDIS_URL="+r.redis.url(n.name))
	}
	return append(env, r.settings...)
}

// startNodes starts the arrangement that the store calls for.
func (r *run) startNodes(ctx context.Context) (err error) {
	roles := []string{"api", "api", "worker", "worker", "worker"}
	if r.Store == Embedded {
		roles = []string{"serve"}
	}
	for i, role := range roles {
		n := &node{name: fmt.Sprintf("%s-%d", role, i+1), role: role}
		if role != "api" {
			r.workers = append(r.workers, n)
		}
		if role != "worker" {
			if n.front, err = newProxy("tcp", ""); err != nil {
				return err
			}
			r.apis = append(r.apis, n)
		}
		r.nodes = append(r.nodes, n)
		if err := r.start(ctx, n); err != nil {
			return err
		}
	}
	return r.awaitWorkers(ctx, len(r.workers))
}

var crashed = regexp.MustCompile(`panic:|panic serving`)

// start tries until the node is up, as a service manager would: it refuses to start without Redis.
func (r *run) start(ctx context.Context, n *node) (err error) {
	program := r.Relay
	if n.shift != 0 {
		program = r.ShiftedRelay
	}
	var addr string
	gaveUp := await(ctx, n.name+" starts", func() bool {
		n.Process, addr, err = process.StartRelay(ctx, r.command(r.environ(n), program, n.role), r.logOf(n.name))
		return err == nil
	})
	if err = errors.Join(gaveUp, err); err == nil && n.front != nil {
		n.front.aim(addr)
	}
	return err
}

// end sends a signal that ends the node, which must have lived until now.
func (r *run) end(ctx context.Context, n *node, signal syscall.Signal) error {
	if n.Exited() {
		r.violate(history.KeepsServing, "%s ended by itself: %s", n.name, n.Wait())
	}
	if n.front != nil {
		n.front.aim("") // another program may get its port
	}
	n.Signal(signal)
	err := await(ctx, n.name+" exits", n.Exited)
	if crashed.MatchString(n.Output()) {
		r.violate(history.KeepsServing, "%s panicked; see its log", n.name)
	}
	return err
}

// checkRaces looks for the reports of a race build. They are in files, so that a keeper's count too.
func (r *run) checkRaces() error {
	reports, err := os.ReadDir(filepath.Join(r.Dir, "races"))
	for _, report := range reports {
		r.violate(history.KeepsServing, "a process found a race; see races/%s", report.Name())
	}
	return err
}

func (r *run) restart(ctx context.Context, n *node, signal syscall.Signal, downtime time.Duration) error {
	if err := r.end(ctx, n, signal); err != nil {
		return err
	}
	process.Sleep(ctx, downtime)
	return r.start(ctx, n)
}

// awaitWorkers waits until the relay lists n workers, all ready.
func (r *run) awaitWorkers(ctx context.Context, n int) error {
	type worker struct{ Providers []string }
	return await(ctx, fmt.Sprintf("the relay lists %d workers", n), func() bool {
		var list struct{ Items []worker }
		return r.get(ctx, "/v1/workers", &list) == nil && len(list.Items) == n &&
			!slices.ContainsFunc(list.Items, func(w worker) bool { return !slices.Contains(w.Providers, provider) })
	})
}
