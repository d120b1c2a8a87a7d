//go:build !linux && !windows

package main

import (
	"os"

	"golang.org/x/sys/unix"
)

func flushInput(terminal *os.File) error {
	return unix.IoctlSetPointerInt(int(terminal.Fd()), unix.TIOCFLUSH, unix.TCIFLUSH)
}
