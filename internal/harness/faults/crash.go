//go:build linux

package faults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/oar-relay/oar/internal/harness/faults/gate"
	"github.com/oar-relay/oar/internal/harness/faults/history"
	"github.com/oar-relay/oar/internal/harness/process"
)

// killWorkerIn kills a worker, one of whose turns is held in a phase.
func killWorkerIn(phase history.Phase) func(*run, context.Context, blow) error {
	return func(r *run, ctx context.Context, b blow) error {
		var worker *node
		var killing error
		err := r.crashIn(ctx, phase, "worker", func(held gate.Visitor) bool {
			if worker = r.workerAbove(held.PID); worker != nil {
				killing = r.end(ctx, worker, syscall.SIGKILL)
			}
			return worker != nil
		})
		if err = errors.Join(err, killing); err != nil {
			return err
		}
		process.Sleep(ctx, b.duration/4)
		return r.start(ctx, worker)
	}
}

// killAgentIn kills the agent of a turn that is held in a phase.
func killAgentIn(phase history.Phase) func(*run, context.Context, blow) error {
	return func(r *run, ctx context.Context, b blow) error {
		return r.crashIn(ctx, phase, "agent", func(held gate.Visitor) bool {
			agents := r.promptedAgents()
			i := slices.IndexFunc(agents, func(pid int) bool { return folderOf(pid) == held.Workspace })
			if i < 0 || syscall.Kill(agents[i], syscall.SIGKILL) != nil {
				return false
			}
			process.Sleep(ctx, b.duration/10) // so that the worker learns of it while git is still held
			return true
		})
	}
}

// crashIn holds one turn after another until the API shows one in the phase, and kill finds its victim.
func (r *run) crashIn(ctx context.Context, phase history.Phase, victim string, kill func(held gate.Visitor) bool) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errors.New("no turn came to that phase"))
	defer cancel()
	at := gate.Git
	if phase == history.Run {
		at = gate.Agent
	}
	return at.Hold(ctx, r.records(), func(held gate.Visitor) bool {
		found, _ := r.inGit.Load(held.Workspace)
		c, ok := found.(*client)
		if !ok {
			return false
		}
		message, ok := r.turnIn(ctx, phase, c.path)
		if !ok || !kill(held) {
			return false
		}
		r.logf("killed the %s in %s of %s %s", victim, phase, c.Name, message.ID)
		r.tally(func(report *Report) {
			report.Crashes[victim+" in "+string(phase)]++
			r.crashes[c.Name] = append(r.crashes[c.Name], history.Crash{Phase: phase, Message: message})
		})
		return true
	})
}

// turnIn returns the message whose turn is in the phase, unless a Stop is about to end that. It asks
// only once, as the turn is kept waiting.
func (r *run) turnIn(ctx context.Context, phase history.Phase, path string) (message history.Message, ok bool) {
	get := func(path string, result any) bool {
		return r.try(ctx, request{method: http.MethodGet, path: path}, result, time.Second) == nil
	}
	var before, after struct {
		Phase history.Phase
		Turn  string
	}
	if !get(path, &before) || cmp.Or(before.Phase, history.LateFinalize) != phase {
		return message, false
	}
	ok = before.Turn == "" || get(path+"/messages/"+before.Turn, &message) && get(path, &after) && after == before
	return message, ok && !message.Stopping
}

// workerAbove returns the worker from which a process descends, or nil if the process has ended.
func (r *run) workerAbove(pid int) *node {
	if i := slices.IndexFunc(r.workers, func(n *node) bool { return n.PID() == pid }); i >= 0 {
		return r.workers[i]
	}
	p, err := procfs.NewProc(pid)
	if err != nil {
		return nil
	}
	stat, _ := p.Stat() // its parent is 0 once it has ended, and that is no process
	return r.workerAbove(stat.PPID)
}

func folderOf(pid int) string {
	folder, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid)) // empty once it has ended
	return folder
}
