package proc

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

// brood starts a plain child, one in a session of its own, and a double-forked one that ignores
// SIGTERM. Each prints its pid.
const (
	brood = `sh -c 'echo $$; exec sleep 600' &
setsid sh -c 'echo $$; exec sleep 600' &
(setsid sh -c 'trap "" TERM; echo $$; exec sleep 600' &)
`
	broodSize = 3
	patient   = 30 * time.Second
)

func TestMain(m *testing.M) {
	Main()
	if os.Args[0] == "worker" {
		runWorker()
	}
	goleak.VerifyTestMain(m)
}

// runWorker stands in for a protected worker whose executable has been removed.
func runWorker() {
	Protect()
	_ = os.Remove(os.Args[1])
	p, err := Start(context.Background(), shell(brood+"wait"))
	if err != nil {
		panic(err)
	}
	fmt.Println(p.ID())
	_, _ = io.Copy(os.Stdout, p.Stdout)
	p.Close()
	os.Exit(0)
}

func shell(script string) Command {
	return Command{Path: "/bin/sh", Args: []string{"-c", script}, Env: []string{"PATH=/usr/bin:/bin"}}
}

func start(t *testing.T, command Command) (*Process, *bufio.Reader) {
	t.Helper()
	p, err := Start(t.Context(), command)
	require.NoError(t, err)
	t.Cleanup(p.Close)
	return p, bufio.NewReader(p.Stdout)
}

func readLine(t *testing.T, r *bufio.Reader) string {
	t.Helper()
	line, err := r.ReadString('\n')
	require.NoError(t, err)
	return strings.TrimSpace(line)
}

func readIDs(t *testing.T, r *bufio.Reader, count int) (ids []string) {
	t.Helper()
	for range count {
		pid, err := strconv.Atoi(readLine(t, r))
		require.NoError(t, err)
		require.False(t, Gone(idOf(pid)))
		ids = append(ids, idOf(pid))
	}
	return ids
}

func TestTheWholeTreeEnds(t *testing.T) {
	for name, end := range map[string]func(*testing.T, *Process){
		"on Close": func(_ *testing.T, p *Process) { p.Close() },
		"on End":   func(t *testing.T, p *Process) { require.NoError(t, End(t.Context(), p.ID())) },
		"on End of a frozen keeper": func(t *testing.T, p *Process) {
			require.NoError(t, p.tree.keeper.Process.Signal(syscall.SIGSTOP))
			require.NoError(t, End(t.Context(), p.ID()))
		},
		"when the program exits": func(t *testing.T, p *Process) {
			require.NoError(t, p.Stdin.Close())
			require.EqualError(t, p.Err(), "exit status 7")
		},
		"when the program is killed": func(t *testing.T, p *Process) {
			require.NoError(t, syscall.Kill(p.PID(), syscall.SIGKILL))
			require.EqualError(t, p.Err(), "signal: killed")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, out := start(t, shell(brood+"read line; exit 7"))
			ids := append(readIDs(t, out, broodSize), idOf(p.PID()), p.ID())
			end(t, p)
			for _, id := range ids {
				assert.True(t, Gone(id), id)
			}
		})
	}
}

func TestNothingOutlivesAKilledWorker(t *testing.T) {
	t.Parallel()
	copied := filepath.Join(t.TempDir(), "worker")
	require.NoError(t, exec.CommandContext(t.Context(), "cp", os.Args[0], copied).Run())
	worker := exec.CommandContext(t.Context(), copied, copied)
	worker.Args[0] = "worker"
	stdout, err := worker.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, worker.Start())
	defer func() { _ = worker.Wait() }()
	defer func() { _ = worker.Process.Kill() }()
	out := bufio.NewReader(stdout)
	ids := []string{idOf(worker.Process.Pid), readLine(t, out)}
	ids = append(ids, readIDs(t, out, broodSize)...)

	require.NoError(t, worker.Process.Kill()) // and it stays a zombie
	for _, id := range ids {
		assert.Eventually(t, func() bool { return Gone(id) }, patient, pollInterval, id)
	}
}

func TestAKilledKeeperTakesItsProgramAlong(t *testing.T) {
	t.Parallel()
	p, out := start(t, shell(`trap "" TERM; sleep 600 & echo $!; wait`))
	ids := append(readIDs(t, out, 1), idOf(p.PID()))
	require.NoError(t, p.tree.keeper.Process.Kill())
	require.ErrorContains(t, p.Err(), "keeper")
	for _, id := range ids {
		assert.True(t, Gone(id), id)
	}
}

func TestTheProgramMayCleanUpFirst(t *testing.T) {
	p, out := start(t, shell(`trap "echo tidied >&2; exit 0" TERM; echo ready; while :; do sleep 1; done`))
	readLine(t, out)
	p.Close()
	p.Close()
	require.NoError(t, p.Err())
	assert.Contains(t, p.Stderr(), "tidied")
}

func TestTheProgramGetsOnlyWhatItIsGiven(t *testing.T) {
	t.Setenv("SECRET", "of the worker")
	command := shell(`pwd; tr '\0' '\n' </proc/$PPID/environ; for n in 3 4; do [ -e /proc/$$/fd/$n ] && echo leaked; done; :`)
	command.Dir = "/usr"
	printed, err := Output(t.Context(), command)
	require.NoError(t, err)
	assert.Equal(t, "/usr\nPATH=/usr/bin:/bin\n", string(printed))

	printed, err = Output(t.Context(), Command{Path: "/usr/bin/env"})
	require.NoError(t, err)
	assert.Empty(t, printed)
}

func TestStderrKeepsOnlyItsEnd(t *testing.T) {
	_, err := Output(t.Context(), shell(`seq 100000 >&2; exit 1`))
	require.ErrorContains(t, err, "99999\n100000")
	assert.Less(t, len(err.Error()), tailBytes+100)
}

func TestOutputEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err := Output(ctx, shell("sleep 600"))
	require.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestAFailedStartNamesItsCause(t *testing.T) {
	_, err := Start(t.Context(), Command{Path: "/no/such/program"})
	require.EqualError(t, err, "start /no/such/program: no such file or directory")
	_, err = Start(t.Context(), Command{Path: "/bin/sh", Dir: "/no/such/folder"})
	require.ErrorContains(t, err, "/no/such/folder")
}

func TestAProgramCanRunOnATerminal(t *testing.T) {
	command := shell(`read word </dev/tty; stty size; echo "got $word" >&2`)
	command.Terminal = true
	p, out := start(t, command)
	_, err := io.WriteString(p.Stdin, "hello\n")
	require.NoError(t, err)
	screen, err := io.ReadAll(out)
	require.NoError(t, err)
	assert.Contains(t, string(screen), "40 120\r\ngot hello")
	require.NoError(t, p.Err())
}

func TestOnlyACertainDeathCountsAsGone(t *testing.T) {
	self, ok := local(Self())
	require.True(t, ok)
	assert.False(t, Gone(Self()))

	predecessor := fmt.Sprintf(idFormat, machine(), self.pid, self.start-1)
	assert.True(t, Gone(predecessor), "its pid has been reused")
	require.NoError(t, End(t.Context(), predecessor), "and the new owner is left alone")

	for _, id := range []string{"", "garbage", "elsewhere:4194305:1", "unknown:4194305:0", machine() + ":-1:0", machine() + ":0:0"} {
		assert.False(t, Gone(id), id)
		require.NoError(t, End(t.Context(), id))
	}
}
