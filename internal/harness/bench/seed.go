package main

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
)

// A batch is a number of conversations alike. Those with queued messages arrive paused.
type batch struct {
	conversations, finished, queued int
	// size is that of a finished message in bytes, half prompt and half reply.
	size int
}

// seed fills the store through an import, and returns each batch's ids.
func (r *relay) seed(batches ...batch) [][]string {
	file, ids := r.writeExport(batches...)
	r.cli("import", file)
	return ids
}

func (t *trial) writeExport(batches ...batch) (path string, ids [][]string) {
	file, err := os.CreateTemp(t.dir, "")
	t.check(err)
	defer file.Close()
	out := bufio.NewWriter(file)
	fmt.Fprintf(out, `{"oar_export":{"format":1,"exported_at":%s,"settings":{}}}`+"\n", longAgo)
	var conversations, messages int
	ids = make([][]string, len(batches))
	for i, b := range batches {
		for range b.conversations {
			ids[i] = append(ids[i], b.write(out))
		}
		conversations += b.conversations
		messages += b.conversations * (b.finished + b.queued)
	}
	fmt.Fprintf(out, `{"end":{"conversations":%d,"messages":%d}}`+"\n", conversations, messages)
	t.check(out.Flush())
	return file.Name(), ids
}

const longAgo = `"2025-01-01T00:00:00Z"`

// write adds one conversation to an export.
func (b batch) write(out *bufio.Writer) (id string) {
	id = fmt.Sprintf("c%020x", rand.Uint64()) //nolint:gosec // the id is no secret
	last := b.finished + b.queued
	var queue []string
	for seq := b.finished + 1; seq <= last; seq++ {
		queue = append(queue, fmt.Sprint("q", seq))
	}
	fmt.Fprintf(out, `{"conversation":{"id":%q,"home":"20250101-%[1]s","provider":"demo","title":"Seeded","pool":%[2]q,"mode":"agent","delivery":"auto",`+
		`"created_at":%s,"updated_at":%[3]s,"last_seq":%d,"queue":%q}}`+"\n", id, pool, longAgo, last, strings.Join(queue, " "))
	text := filler(max(b.size/2, 20))
	for seq := 1; seq <= last; seq++ {
		progress := `"state":"queued"`
		if seq <= b.finished {
			progress = `"state":"done","reply":"` + text + `","attempts":1,"attempt":1,"started_at":` + longAgo + `,"finished_at":` + longAgo
		}
		fmt.Fprintf(out, `{"message":{"id":"m%d-aaaaaaaaaa","conversation_id":%q,"seq":%[1]d,"text":"%[3]s","delivery":"queue","created_at":%s,%s}}`+"\n",
			seq, id, text, longAgo, progress)
	}
	return id
}
