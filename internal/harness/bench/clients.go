package main

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strconv"
)

// A site is a relay as its clients find it, at some multiple of the usual size.
type site struct {
	*relay
	// backup holds the conversations that the first chore imports.
	backup string
	// long is a conversation for tail.
	long string
}

// A chore is timed at a usual size and at ten times that.
type chore struct {
	name  string
	usual int
	run   func(s site, n int) (milliseconds float64)
}

const usualConversations, usualTranscript, usualQueue = 100, 50, 200

var chores = []chore{
	{"oar import, %d conversations of 20 messages", usualConversations, func(s site, _ int) float64 { return s.timeCLI("", 0, "import", s.backup) }},
	{"oar export, %d conversations of 20 messages", usualConversations, func(s site, _ int) float64 {
		return s.timeCLI("", 0, "export", filepath.Join(s.folder(), "backup.jsonl"))
	}},
	{"oar ls, the first 20 of %d conversations", usualConversations, func(s site, _ int) float64 { return s.timeCLI("Seeded", 20, "ls") }},
	{"oar ls, all %d conversations", usualConversations, func(s site, n int) float64 { return s.timeCLI("Seeded", n, "ls", "--limit=0") }},
	{"oar tail, %d turns", usualTranscript, func(s site, n int) float64 {
		return s.timeCLI(filler(900), n, "tail", "--no-follow", fmt.Sprint("--last=", n), s.long)
	}},
	{"oar send, %d kB each way", 10, func(s site, n int) float64 { return s.timeSend("play.", n*40, filler(n*1000)) }},
	{"oar send, a reply of %d chunks", 1000, func(s site, n int) float64 { return s.timeSend(" ", n-1, streamScript(n)) }},
	{"oar queue empty, %d messages, 10 a conversation", usualQueue, site.emptyQueue},
	{"Go SDK: %d turns", 20, goTurns},
	{"Go SDK: follow %d chunks", 1000, goFollow},
	{"Go SDK: list %d conversations", usualConversations, goList},
	{"TypeScript SDK: %d turns", 20, typeScript("turns")},
	{"TypeScript SDK: follow %d chunks", 1000, typeScript("follow")},
	{"TypeScript SDK: list %d conversations", usualConversations, typeScript("list")},
}

func clients(t *trial) {
	factors, sites := []int{1, 10}, map[int]site{}
	for _, factor := range factors {
		s := site{relay: t.serve()}
		s.long = s.seed(batch{conversations: 1, finished: usualTranscript * factor, size: 2000})[0][0]
		s.backup, _ = t.writeExport(batch{conversations: usualConversations * factor, finished: 20, size: 2000})
		sites[factor] = s
	}
	for _, chore := range chores {
		for _, factor := range factors {
			n := chore.usual * factor
			t.report(fmt.Sprintf(chore.name, n), "ms", chore.run(sites[factor], n))
		}
	}
}

// timeCLI times a command, from its start to its exit, that must print a piece at least so many times.
func (s site) timeCLI(piece string, times int, args ...string) float64 {
	var output []byte
	took := timed(func() { output = s.cli(args...) })
	s.expect(bytes.Count(output, []byte(piece)) >= times, "oar %s printed too little: %.300s", args[0], output)
	return took
}

func (s site) timeSend(piece string, times int, text string) float64 {
	return s.timeCLI(piece, times, "send", "--provider=demo", "--workspace=", "--stream", text)
}

func streamScript(chunks int) string { return fmt.Sprintf("/stream %d 0s", chunks) }

func (s site) emptyQueue(n int) float64 {
	s.seed(batch{conversations: n / 10, queued: 10})
	return s.timeCLI(strconv.Itoa(n), 1, "queue", "empty", "--yes", "--json")
}

// typeScript runs a chore of baseline/src/sdk.ts, which times itself so as to leave out Node's start.
func typeScript(name string) func(site, int) float64 {
	return func(s site, n int) float64 {
		return decode[float64](s.trial, s.output(s.remote("node", nodePrograms+"sdk.js", name, strconv.Itoa(n))))
	}
}
