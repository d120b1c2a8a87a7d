package process

import "syscall"

// Ctrl-C reaches only the harness, and no process outlives it.
var attributes = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
