package main

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/harness/process"
)

const firstToken = "Aye."

// claude times the first token through the relay, against the same program driven directly.
func claude(t *trial) {
	// The program tidies up for a while after a turn, which must not fall into the other's sample.
	const warmUp, samples, settle = 5, 30, 100 * time.Millisecond
	test := &asTest{trial: t}
	defer test.cleanUp()
	path := agenttest.Program(test, "claude")
	model := mockmodel.Start(test, func(mockmodel.Request) mockmodel.Reply { return mockmodel.Say(firstToken) })
	env := []string{"ANTHROPIC_BASE_URL=" + model.URL, "ANTHROPIC_API_KEY=dummy-key", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"}
	for name, value := range agenttest.Machine(test).Env {
		env = append(env, name+"="+value)
	}
	r := t.serve(append(env, "OAR_CLAUDE_PATH="+path)...)
	converse := func(folder string) *conversation {
		return r.converse(fmt.Sprintf(`{"provider":"claude-api","workspace":%q}`, folder))
	}

	for _, place := range []struct{ name, folder string }{{"plain folder", t.folder()}, {"git, 3,000 files", t.repository(3000)}} {
		direct, relayed := t.driveDirectly(env, path, place.folder), converse(place.folder)
		both := [2]func() float64{direct.firstToken, relayed.firstToken}
		t.alternate(warmUp, settle, both)
		times := t.alternate(samples, settle, both)
		t.report(place.name+": first token, direct", "ms", times[0])
		t.report(place.name+": the relay adds", "ms", times[1]-times[0])
		direct.stop()
		relayed.post(relayed.path+"/kill", "")
	}
	for _, wait := range []time.Duration{0, 3 * time.Second} {
		for range 3 {
			c := converse(t.folder())
			t.sleep(wait)
			t.report(fmt.Sprintf("new conversation, sent after %v: first token", wait), "ms", c.firstToken())
			c.post(c.path+"/kill", "")
		}
	}
	r.server.stop()
}

func (c *conversation) firstToken() float64 {
	defer c.watch(done)
	return timed(func() {
		c.send(prompt("hi"))
		c.watch(containing("delta", firstToken))
	})
}

// A directAgent is Claude Code without a relay.
type directAgent struct {
	*program
	input  io.Writer
	output *bufio.Scanner
}

func (t *trial) driveDirectly(env []string, path, folder string) *directAgent {
	cmd := t.command(env, path, "--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json",
		"--include-partial-messages", "--permission-prompt-tool=stdio", "--permission-mode=default")
	cmd.Dir = folder
	input, err := cmd.StdinPipe()
	t.check(err)
	output, err := cmd.StdoutPipe()
	t.check(err)
	return &directAgent{program: t.adopt(process.Start(cmd, nil)), input: input, output: lines(output)}
}

func (d *directAgent) firstToken() float64 {
	defer d.readUntil(`"type":"result"`)
	return timed(func() {
		_, err := io.WriteString(d.input, `{"type":"user","message":{"role":"user","content":[{"type":"text","text":"hi"}]}}`+"\n")
		d.t.check(err)
		d.readUntil(firstToken)
	})
}

func (d *directAgent) readUntil(piece string) {
	for d.output.Scan() {
		if bytes.Contains(d.output.Bytes(), []byte(piece)) {
			return
		}
	}
	d.t.check(cmp.Or(d.output.Err(), io.ErrUnexpectedEOF))
}

// repository returns a git repository with one commit of so many files.
func (t *trial) repository(files int) string {
	dir := t.folder()
	old := time.Now().Add(-time.Hour) // git reads a file again and again if it is as new as the index
	for i := range files {
		path := filepath.Join(dir, fmt.Sprint("folder", i/30), fmt.Sprint(i, ".txt"))
		t.check(os.MkdirAll(filepath.Dir(path), 0o700))
		t.check(os.WriteFile(path, fmt.Append(nil, i, filler(2000)), 0o600))
		t.check(os.Chtimes(path, old, old))
	}
	git := []string{"-C", dir, "-c", "user.name=Bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"}
	for _, args := range [][]string{{"init"}, {"add", "."}, {"commit", "-m", "Start"}} {
		t.output(t.command(nil, "git", append(git, args...)...))
	}
	return dir
}
