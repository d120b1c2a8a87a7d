package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/oar-relay/oar/internal/harness/process"
)

// A program is measured through /proc, so the benchmark needs Linux.
type program struct {
	t    *trial
	proc procfs.Proc
	// stop shuts it down in good order, and returns once it is gone.
	stop func()
}

// command prepares a program that sees nothing of the user's environment or home.
func (t *trial) command(env []string, path string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.ctx, path, args...)
	cmd.Env = append([]string{"HOME=" + t.dir, "TMPDIR=" + t.dir}, env...)
	cmd.Stderr = os.Stderr
	return cmd
}

// output runs a program to its end.
func (t *trial) output(cmd *exec.Cmd) []byte {
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	output, err := cmd.Output()
	t.expect(err == nil, "%.200s: %v: %s", cmd, err, &complaint)
	return output
}

// adopt takes on a program that has just started. It ends with the trial, and fails it by ending sooner.
func (t *trial) adopt(p *process.Process, err error) *program {
	t.check(err)
	context.AfterFunc(t.ctx, p.Kill)
	wanted, unwant := context.WithCancel(t.ctx)
	t.running.Go(func() {
		if state := p.Wait(); wanted.Err() == nil {
			t.fail(fmt.Errorf("a program ended with %s:\n%s", state, p.Output()))
		}
	})
	stop := func() {
		unwant()
		p.Signal(syscall.SIGTERM)
		p.Wait()
	}
	return &program{t: t, proc: t.proc(p.PID()), stop: stop}
}

func (t *trial) proc(pid int) procfs.Proc {
	proc, err := procfs.NewProc(pid)
	t.check(err)
	return proc
}

// cpu adds up the threads, whose time is exact, and the children that have ended, such as the one
// in which Redis rewrites its log.
func (p *program) cpu() time.Duration {
	const tick = 10 * time.Millisecond
	stat, err := p.proc.Stat()
	p.t.check(err)
	total := time.Duration(stat.CUTime+stat.CSTime) * tick
	threads, err := procfs.AllThreads(p.proc.PID)
	p.t.check(err)
	for _, thread := range threads {
		times, err := thread.Schedstat()
		p.t.check(err)
		total += time.Duration(times.RunningNanoseconds) //nolint:gosec // it fits for 292 years
	}
	return total
}

// megabytes returns the resident size, now and at its peak.
func (p *program) megabytes() (now, peak float64) {
	status, err := p.proc.NewStatus()
	p.t.check(err)
	return float64(status.VmRSS) / 1e6, float64(status.VmHWM) / 1e6
}

// A cost is the time that some work took, and the CPU that each party spent on it.
type cost struct{ took, server, redis, driver time.Duration }

func (c cost) cpu() time.Duration { return c.server + c.redis }

func (r *relay) measure(work func()) cost {
	driver, began := program{t: r.trial, proc: r.proc(os.Getpid())}, time.Now()
	read := func() cost {
		c := cost{took: time.Since(began), server: r.server.cpu(), driver: driver.cpu()}
		if r.redis != nil {
			c.redis = r.redis.cpu()
		}
		return c
	}
	before := read()
	work()
	after := read()
	return cost{after.took - before.took, after.server - before.server, after.redis - before.redis, after.driver - before.driver}
}

// reportLoad reports what each of n pieces of work cost, and the server's peak size.
func (r *relay) reportLoad(c cost, piece string, n int) {
	r.report("CPU per "+piece, "µs", microseconds(c.cpu())/float64(n))
	if r.redis != nil {
		r.report("  of which in Redis", "µs", microseconds(c.redis)/float64(n))
	}
	r.report("the driver's own CPU per "+piece, "µs", microseconds(c.driver)/float64(n))
	_, peak := r.server.megabytes()
	r.report("peak memory", "MB", peak)
}
