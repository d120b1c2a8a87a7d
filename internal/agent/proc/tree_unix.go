//go:build unix

package proc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/creack/pty"
)

// A tree is the worker's hold on a keeper.
type tree struct {
	id     string
	pid    int
	keeper *exec.Cmd
	// link.in is the lifeline: the keeper acts when it closes. link.out carries its reports.
	link    ends
	reports *json.Decoder
}

func startTree(ctx context.Context, cmd *exec.Cmd, terminal bool) (*tree, error) {
	if !canKeep.Load() {
		return nil, errors.New("this executable does not call proc.Main")
	}
	self, err := executable()
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(cmd.Dir); cmd.Dir != "" && err != nil {
		return nil, err // or the error would blame the keeper's executable
	}
	ours, theirs, err := openPipes()
	if err != nil {
		return nil, err
	}
	wiring := onPipes
	if terminal {
		wiring = onTerminal
	}
	cmd.Path, cmd.Args = self, append([]string{keeperName, wiring}, cmd.Args...)
	cmd.ExtraFiles = []*os.File{theirs.in, theirs.out}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of reach of the terminal's Ctrl-C
	err = cmd.Start()
	theirs.close()
	if err != nil {
		ours.close()
		return nil, err
	}

	t := &tree{id: idOf(cmd.Process.Pid), keeper: cmd, link: ours, reports: json.NewDecoder(ours.out)}
	defer context.AfterFunc(ctx, t.end)()
	var started report
	if err = t.reports.Decode(&started); err != nil {
		err = fmt.Errorf("the keeper did not start: %w", err)
	}
	if err = errors.Join(ctx.Err(), err, started.err()); err != nil {
		t.end()
		_ = t.wait()
		return nil, err
	}
	t.pid = started.PID
	return t, nil
}

func (t *tree) end() {
	_ = t.link.in.Close()
	_ = t.keeper.Process.Signal(syscall.SIGCONT)
}

func (t *tree) wait() error {
	defer t.link.close()
	var ended report
	if t.reports.Decode(&ended) == nil {
		_ = t.keeper.Wait()
		return ended.err()
	}
	if t.pid != 0 {
		// Somebody killed the keeper, so its work falls to us, as far as the tree can still be traced.
		sweep(&family{group: t.pid}, nil, nil)
	}
	return fmt.Errorf("its keeper ended: %w", t.keeper.Wait())
}

func openTerminal() (ours, theirs ends, err error) {
	master, slave, err := pty.Open()
	if err != nil {
		return ours, theirs, err
	}
	ours, theirs = ends{master, master}, ends{slave, slave}
	if err = pty.Setsize(slave, &pty.Winsize{Rows: 40, Cols: 120}); err != nil {
		ours.close()
		theirs.close()
	}
	return ours, theirs, err
}

func (p identity) gone() bool {
	found, err := inspect(p.pid)
	if err != nil {
		// It may only be hidden from us.
		return errors.Is(syscall.Kill(p.pid, 0), syscall.ESRCH)
	}
	return found.dead || found.start != p.start
}

func (p identity) askToEnd() error { return p.signal(syscall.SIGTERM, syscall.SIGCONT) }

func (p identity) signal(signals ...os.Signal) error {
	// On Linux the handle pins the process, so its pid cannot be reused after the check below.
	process, err := os.FindProcess(p.pid)
	if err != nil {
		return err
	}
	defer func() { _ = process.Release() }()
	if start, err := startTime(p.pid); err != nil || start != p.start {
		return err
	}
	for _, signal := range signals {
		if err := process.Signal(signal); err != nil {
			return err
		}
	}
	return nil
}

func startTime(pid int) (uint64, error) {
	found, err := inspect(pid)
	return found.start, err
}
