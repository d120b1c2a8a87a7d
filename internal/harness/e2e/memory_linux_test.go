package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

// A relay that kept what these tests send would not fit under their caps.
const (
	smallCap = 384 << 20
	// replyCap has room for the copies that the embedded store makes of a reply of 16 MiB.
	replyCap = 1 << 30
)

// flooder plays Claude Code at its worst. Its prompt says how.
const flooder = `#!/bin/sh
filler() { head -c "$1" /dev/zero | tr '\0' x; }
read -r line
echo '{"type":"control_response","response":{"request_id":"initialize","response":{"claude_code_version":"2.1.328"}}}'
read -r line
echo '{"type":"control_response","response":{"request_id":"get_settings","response":{}}}'
while read -r line; do
	case $line in *'"control_request"'*) continue;; esac
	id=$(echo "$line" | sed 's/.*"uuid":"\([^"]*\)".*/\1/')
	echo '{"type":"command_lifecycle","command_uuid":"'$id'","state":"started"}'
	case $line in
	*'Call tools.'*)
		filler 2097152 > output
		for n in $(seq 50); do
			echo '{"type":"assistant","message":{"content":[{"type":"tool_use","id":"t'$n'","name":"Bash"}]}}'
			printf '{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t%s","content":"' $n
			cat output
			echo '"}]}}'
		done;;
	*'Print one line.'*) filler 536870912; echo;;
	*'Complain.'*) filler 536870912 >&2;;
	*'Never stop.'*)
		text='{"type":"stream_event","event":{"type":"content_block_delta","delta":{"type":"text_delta","text":"'$(filler 65536)'"}}}'
		for n in $(seq 4096); do echo "$text"; done
		touch flooded
		while :; do echo "$text"; done;;
	esac
	echo '{"type":"result","user_message_uuids":["'$id'"]}'
done
`

// capped serves a machine whose relay the kernel gives no more than so many bytes. RLIMIT_DATA
// covers the heap and the stacks, and takes no privilege.
func capped(t *testing.T, bytes uint64) *rig {
	t.Helper()
	r := prepare(t, provider{id: claudeAPI.id, install: func(r *rig) {
		program := filepath.Join(r.host.Home(), "flooder")
		require.NoError(t, os.WriteFile(program, []byte(flooder), 0o700))
		r.with(relaytest.Env{"OAR_CLAUDE_PATH": program, "ANTHROPIC_BASE_URL": r.model.URL, "ANTHROPIC_API_KEY": dummyKey})
	}}, play{}.Script)
	r.host.Plain = true
	r.with(relaytest.Env{"GOMAXPROCS": "2"}).serve().limitMemory(bytes) // each core has caches of its own
	return r
}

func (r *rig) limitMemory(bytes uint64) {
	r.t.Helper()
	require.NoError(r.t, unix.Prlimit(r.PID(), unix.RLIMIT_DATA, &unix.Rlimit{Cur: bytes, Max: bytes}, nil))
}

func (r *rig) stillServes() {
	r.t.Helper()
	assert.Equal(r.t, "echo: hi", say(r.Create(nil), "hi").Reply)
	r.t.Log(regexp.MustCompile(`VmData:.*`).FindString(read(r.t, fmt.Sprintf("/proc/%d/status", r.PID()))))
}

// begin starts a request on a connection of its own, and leaves its headers open.
func (r *rig) begin(method, path string) net.Conn {
	r.t.Helper()
	conn, err := new(net.Dialer).DialContext(r.t.Context(), "tcp", strings.TrimPrefix(r.URL, "http://"))
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() }) // it may be closed already
	_, err = fmt.Fprintf(conn, "%s %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\n", method, path, conn.RemoteAddr(), relaytest.Token)
	require.NoError(r.t, err)
	return conn
}

// answer sends head, then body over and over if there is one, and reads only the answer's status.
func (r *rig) answer(conn net.Conn, head, body string) int {
	r.t.Helper()
	go func() {
		for _, err := io.WriteString(conn, head); err == nil && body != ""; {
			_, err = io.WriteString(conn, body)
		}
	}()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // that would read it
	require.NoError(r.t, err)
	return response.StatusCode
}

// stall opens event streams that are never read.
func (r *rig) stall(c *relaytest.Conversation, streams int) {
	r.t.Helper()
	for range streams {
		require.Equal(r.t, http.StatusOK, r.answer(r.begin(http.MethodGet, c.Path+"/events"), "\r\n", ""))
	}
}

func TestTheMemoryCapEndsARelayThatNeedsMore(t *testing.T) {
	r := capped(t, smallCap)
	r.open(turn.ModeAgent).Queue("Never stop.")
	r.limitMemory(1 << 20)

	assert.NotZero(t, r.ExitCode())
	assert.Regexp(t, "out of memory|cannot allocate memory", r.Output())
	r.awaitOnly() // the keeper needs a moment to notice
}

func TestUnderAMemoryCapEndlessRequestsAreRefused(t *testing.T) {
	r := capped(t, smallCap)
	c := r.Create(nil)
	padding := strings.Repeat(" ", 0x10000)
	chunk := "10000\r\n" + padding + "\r\n"
	for _, path := range []string{c.Path + "/messages", "/v1/conversations", "/v1/session"} {
		for _, request := range []struct {
			head, body string
			status     int
		}{
			{"Transfer-Encoding: chunked\r\n\r\n", chunk, http.StatusRequestEntityTooLarge},
			{"Content-Length: 1099511627776\r\n\r\n", padding, http.StatusRequestEntityTooLarge},
			{"X-Padding: x", padding, http.StatusRequestHeaderFieldsTooLarge},
			{"", "X-Padding: x\r\n", http.StatusRequestHeaderFieldsTooLarge},
		} {
			assert.Equal(t, request.status, r.answer(r.begin(http.MethodPost, path), request.head, request.body), "%s %q", path, request.head)
		}
	}
	r.stillServes()
}

func TestUnderAMemoryCapThousandsOfStreamsStayOpen(t *testing.T) {
	r := capped(t, smallCap)
	c := r.Create(nil)
	r.stall(c, 3000)
	assert.Equal(t, "echo: hi", say(c, "hi").Reply)
	r.stillServes()
}

func TestUnderAMemoryCapAnAgentsOutputIsClipped(t *testing.T) {
	r := capped(t, smallCap)
	c := r.open(turn.ModeAgent)
	say(c, "Print one line.")
	say(c, "Complain.")
	for range 4 {
		calls := c.Activity(say(c, "Call tools."))
		require.Len(t, calls, 50)
		for _, call := range calls {
			assert.InDelta(t, 15<<10, len(call.Output), 1<<10)
		}
	}
	r.stillServes()
}

func TestUnderAMemoryCapAFloodThatNobodyReadsHoldsUpNobodyAndCanBeStopped(t *testing.T) {
	r := capped(t, replyCap)
	c := r.open(turn.ModeAgent)
	r.stall(c, 50)
	flood := c.Queue("Never stop.")
	relaytest.Eventually(t, "the agent has written 16 times what a reply holds", func() bool {
		say(r.Create(nil), "hi")
		_, err := os.Stat(r.path("flooded"))
		return err == nil
	})
	c.Act("stop", flood)

	assert.Contains(t, c.Reach(flood, turn.Stopped).Reply[16<<20-100:], "clipped this reply at 16 MiB")
	r.awaitOnly(r.PID())
	r.stillServes()
}
