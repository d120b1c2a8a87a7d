package proc

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Protect keeps other processes of this user, such as agents, from reading this one's environment
// and memory. It does not hold against root, and does nothing on other systems than Linux.
func Protect() {
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) // fails only for an invalid argument
}

// executable still names this program after an upgrade has replaced its file.
func executable() (string, error) { return "/proc/self/exe", nil }

func adoptOrphans(program *syscall.SysProcAttr) error {
	program.Pdeathsig = syscall.SIGTERM // in case the keeper is killed together with its worker
	return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

func pidSpace() (string, error) {
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return "", errors.New("/proc belongs to another pid namespace")
	}
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	pids, pidsErr := os.Readlink("/proc/self/ns/pid")
	clock, _ := os.Readlink("/proc/self/ns/time") // shifts start times; older kernels have none
	return string(boot) + pids + clock, errors.Join(bootErr, pidsErr)
}

func inspect(pid int) (entry, error) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return entry{}, err
	}
	// The name comes first, in parentheses, and may hold anything. Then see proc_pid_stat(5).
	const state, parent, group, threads, start = 0, 1, 2, 17, 19
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= start {
		return entry{}, fmt.Errorf("short stat for process %d", pid)
	}
	e := entry{identity: identity{pid: pid}}
	var running int
	_, err = fmt.Sscan(fields[parent]+" "+fields[group]+" "+fields[threads]+" "+fields[start], &e.parent, &e.group, &running, &e.start)
	// A process whose first thread has exited shows as a zombie while its other threads run.
	e.dead = strings.ContainsAny(fields[state], "ZX") && running <= 1
	return e, err
}

func processTable() []entry {
	files, _ := os.ReadDir("/proc") // a keeper that finds nothing goes on looking while it has children
	var table []entry
	for _, file := range files {
		if pid, err := strconv.Atoi(file.Name()); err == nil {
			if e, err := inspect(pid); err == nil {
				table = append(table, e)
			}
		}
	}
	return table
}
