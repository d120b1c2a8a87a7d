//go:build !linux

package process

import "syscall"

var attributes *syscall.SysProcAttr
