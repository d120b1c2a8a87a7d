//go:build linux

package faults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/oar-relay/oar/internal/harness/faults/history"
	"github.com/oar-relay/oar/internal/harness/process"
)

// checkLeaks looks at a relay whose conversations have all been deleted, and ends its processes.
func (r *run) checkLeaks(ctx context.Context) error {
	if err := r.removeStragglers(ctx); err != nil {
		return err
	}
	r.eventually(ctx, history.CountsReturn, patience, func() (left []string) {
		var counts struct{ Pending, Processing, Parked int }
		if err := r.get(ctx, "/v1/queue", &counts); err != nil || counts.Pending != 0 || counts.Processing != 0 || counts.Parked != 0 {
			left = append(left, fmt.Sprintf("%+v (%v)", counts, err))
		}
		return left
	})
	r.eventually(ctx, history.NothingLeaks, patience, func() (left []string) {
		for _, d := range r.descendants() {
			left = append(left, fmt.Sprintf("process %d, %s", d.pid, d.command))
		}
		return left
	})
	if r.redis != nil {
		r.eventually(ctx, history.NothingLeaks, cmp.Or(r.Drain, patience), func() []string { return r.strayKeys(ctx) })
	}
	r.http.CloseIdleConnections()
	process.Sleep(ctx, 2*time.Second) // a dump cannot be repeated, so what is ending gets time to end
	for _, n := range r.nodes {
		if err := r.end(ctx, n, syscall.SIGQUIT); err != nil {
			return err
		}
		for _, leak := range strayGoroutines(n.Output()) {
			r.violate(history.NothingLeaks, "%s: %s", n.name, leak)
		}
	}
	return ctx.Err()
}

// eventually waits until look finds nothing left.
func (r *run) eventually(ctx context.Context, claim history.Claim, limit time.Duration, look func() []string) {
	var left []string
	if process.Await(ctx, limit, "nothing is left", func() bool { left = look(); return len(left) == 0 }) != nil {
		r.violate(claim, "%d left: %s", len(left), strings.Join(left[:min(len(left), 20)], "; "))
	}
}

// removeStragglers deletes what a stalled request created again, and what Redis forgot was deleted.
func (r *run) removeStragglers(ctx context.Context) error {
	var list struct{ Items []struct{ ID string } }
	err := r.get(ctx, conversations+"?limit=500", &list)
	for _, item := range list.Items {
		path := conversations + "/" + item.ID
		var page history.Page
		if err = errors.Join(err, r.get(ctx, transcriptOf(path), &page), r.remove(ctx, path)); len(page.Items) > 0 && !r.Forgetful {
			r.violate(history.NothingLeaks, "%s outlived its deletion", path)
		}
	}
	return err
}

var (
	// fixedKey matches the keys of a relay without conversations, whose number never grows.
	fixedKey = regexp.MustCompile(`^(oar:(format|settings|counts|pool-load|relay|workers|gaps|metrics)|asynq:(queues|servers|workers|schedulers))$`)
	queueKey = regexp.MustCompile(`^asynq:\{([^}]+)\}:(.+)$`)
)

// strayKeys lists the keys and queues that an idle relay has no use for, and that would never expire.
func (r *run) strayKeys(ctx context.Context) (stray []string) {
	client := r.redis.primary.client
	keys, err := client.Keys(ctx, "*").Result()
	if err != nil {
		return []string{err.Error()}
	}
	queues := []string{"janitor", "pool:faults"}
	for _, worker := range client.HKeys(ctx, "oar:workers").Val() {
		queues = append(queues, "worker:"+worker)
	}
	for _, queue := range client.SMembers(ctx, "asynq:queues").Val() {
		if !slices.Contains(queues, queue) {
			stray = append(stray, "queue "+queue)
		}
	}
	for _, key := range keys {
		if match := queueKey.FindStringSubmatch(key); match != nil {
			if !slices.Contains(queues, match[1]) || !r.queueNeeds(ctx, match[1], match[2]) {
				stray = append(stray, key)
			}
		} else if !fixedKey.MatchString(key) && client.TTL(ctx, key).Val() == -1 {
			stray = append(stray, key)
		}
	}
	for pool, load := range client.HGetAll(ctx, "oar:pool-load").Val() {
		if load != "0" {
			stray = append(stray, fmt.Sprintf("a load of %s in pool %q", load, pool))
		}
	}
	return stray
}

// queueNeeds reports whether a live queue has a use for one of its keys.
func (r *run) queueNeeds(ctx context.Context, queue, name string) bool {
	kind, task, _ := strings.Cut(name, ":")
	switch kind {
	case "processed", "failed", "unique", "archived": // Asynq trims its archive
		return true
	case "active", "lease", "retry":
		return r.Drain == 0
	case "t":
		listedIn := func(set string) bool {
			return r.redis.primary.client.ZScore(ctx, "asynq:{"+queue+"}:"+set, task).Err() == nil
		}
		return listedIn("archived") || r.Drain == 0 && (listedIn("lease") || listedIn("retry"))
	}
	return false
}

// idleGoroutines is about twice what an idle oar serve runs, less the bounded ones.
const idleGoroutines = 120

// bounded matches the goroutines that come with each core, and with each pooled connection to the embedded store.
var bounded = regexp.MustCompile(`created by (runtime\.|\S+/miniredis/v2/server\.)`)

// conversationFrame matches code that only runs for a conversation.
var conversationFrame = regexp.MustCompile(`oar/(internal/session\.\(\*(session|liveAgent|attempt)\)|internal/agent/claude\.\(\*session\)|functions\.\(\*API\)\.(follow|await))\S*`)

// strayGoroutines reads the dump that SIGQUIT makes an idle process print.
func strayGoroutines(output string) (stray []string) {
	_, dump, _ := strings.Cut(output, "SIGQUIT: quit")
	count := 0
	for stack := range strings.SplitSeq(dump, "\n\n") {
		if strings.HasPrefix(stack, "goroutine ") && !bounded.MatchString(stack) {
			count++
		}
		if frame := conversationFrame.FindString(stack); frame != "" {
			stray = append(stray, "a goroutine in "+frame)
		}
	}
	if count == 0 || count > idleGoroutines {
		stray = append(stray, fmt.Sprintf("its dump has %d goroutines", count))
	}
	return stray
}
