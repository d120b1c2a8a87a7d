package agenttest

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
)

// markVariable is inherited by all that starts on a test's machine, even by what detaches itself.
const markVariable = "AGENTTEST_MACHINE"

// A Process is one that was started with a test machine's environment.
type Process struct {
	PID, Parent int
	Command     string
}

// Kill ends the process at once, if it is still there.
func (p Process) Kill() {
	if process, err := os.FindProcess(p.PID); err == nil {
		_ = process.Kill()
		_ = process.Release()
	}
}

func processesVisible() bool { return exists("/proc/self/environ") }

// Processes lists the live processes of a machine that Machine made.
func Processes(tb testing.TB, machine agent.Machine) []Process {
	tb.Helper()
	if !processesVisible() {
		Missing(tb, "/proc, to list an agent's processes")
	}
	require.NotEmpty(tb, machine.Env[markVariable], "the machine does not come from agenttest.Machine")
	mark := []byte(markVariable + "=" + machine.Env[markVariable])

	folders, err := filepath.Glob("/proc/[0-9]*")
	require.NoError(tb, err)
	var processes []Process
	for _, folder := range folders {
		pid, _ := strconv.Atoi(filepath.Base(folder))
		if bytes.Contains(procFile(pid, "environ"), mark) {
			command := strings.TrimSpace(strings.ReplaceAll(string(procFile(pid, "cmdline")), "\x00", " "))
			processes = append(processes, Process{PID: pid, Parent: parent(pid), Command: command})
		}
	}
	return processes
}

// AssertNoProcesses fails the test if a process of the machine is alive, and ends that process.
func AssertNoProcesses(tb testing.TB, machine agent.Machine) {
	tb.Helper()
	for _, process := range Processes(tb, machine) {
		tb.Errorf("process %d was left behind: %s", process.PID, process.Command)
		process.Kill()
	}
}

// KillProgram kills the agent's own program, as the kernel does when memory runs out. It spares
// the keeper, which is the test's child and the program's parent, and what the program started.
func KillProgram(tb testing.TB, machine agent.Machine) {
	tb.Helper()
	killed := false
	for _, process := range Processes(tb, machine) {
		if parent(process.Parent) == os.Getpid() {
			process.Kill()
			killed = true
		}
	}
	require.True(tb, killed, "no program runs under a keeper")
}

func parent(pid int) (ppid int) {
	_, field, _ := strings.Cut(string(procFile(pid, "status")), "\nPPid:")
	_, _ = fmt.Sscan(field, &ppid)
	return ppid
}

// procFile is empty for a process that has ended or is another user's.
func procFile(pid int, name string) []byte {
	data, _ := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), name))
	return data
}
