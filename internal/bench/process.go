package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/prometheus/procfs"
)

// A process is measured through /proc, so the benchmark needs Linux.
type process struct {
	t    *trial
	proc procfs.Proc
	// kill returns once the process is gone.
	kill func()
}

// command prepares a program that sees nothing of the user's environment or home.
func (t *trial) command(env []string, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.ctx, program, args...)
	cmd.Env = append([]string{"HOME=" + t.dir}, env...)
	cmd.Stderr = os.Stderr
	return cmd
}

// start runs a server, whose end before its time fails the trial.
func (t *trial) start(cmd *exec.Cmd) *process {
	t.check(cmd.Start())
	wanted, unwant := context.WithCancel(t.ctx)
	gone := make(chan struct{})
	t.running.Go(func() {
		defer close(gone)
		if err := cmd.Wait(); wanted.Err() == nil {
			t.fail(errors.Join(fmt.Errorf("%s ended", cmd), err))
		}
	})
	kill := func() {
		unwant()
		t.check(cmd.Process.Kill())
		<-gone
	}
	return &process{t: t, proc: t.proc(cmd.Process.Pid), kill: kill}
}

func (t *trial) proc(pid int) procfs.Proc {
	proc, err := procfs.NewProc(pid)
	t.check(err)
	return proc
}

func (p *process) cpu() time.Duration {
	stat, err := p.proc.Stat()
	p.t.check(err)
	return time.Duration(stat.CPUTime() * float64(time.Second))
}

// megabytes returns the resident size, now and at its peak.
func (p *process) megabytes() (now, peak float64) {
	status, err := p.proc.NewStatus()
	p.t.check(err)
	return float64(status.VmRSS) / 1e6, float64(status.VmHWM) / 1e6
}

// A cost is the time that some work took, and the CPU that each party spent on it.
type cost struct{ took, server, redis, driver time.Duration }

func (c cost) percentOfCore() float64 { return 100 * (c.server + c.redis).Seconds() / c.took.Seconds() }

func (r *relay) measure(work func()) cost {
	driver, began := process{t: r.trial, proc: r.proc(os.Getpid())}, time.Now()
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
	r.report("CPU per "+piece+", Redis included", "µs", microseconds(c.server+c.redis)/float64(n))
	if r.redis != nil {
		r.report("  of which Redis", "µs", microseconds(c.redis)/float64(n))
	}
	r.report("the driver's own CPU per "+piece, "µs", microseconds(c.driver)/float64(n))
	_, peak := r.server.megabytes()
	r.report("peak memory", "MB", peak)
}
