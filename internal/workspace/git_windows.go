package workspace

import (
	"context"
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// detach keeps git and ssh from asking on the relay's console.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW}
}

// runHolding only runs git: on Windows a child does not inherit a lock.
func (g git) runHolding(ctx context.Context, _ string, args ...string) error {
	_, err := g.run(ctx, args...)
	return err
}
