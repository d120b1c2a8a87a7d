package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// By default Go collects whenever the heap has doubled. Under load that is a hundred times a second
// for a small heap, and for a large one, such as the embedded store's, it doubles the memory.
const (
	leastGarbage        = 24 << 20
	leastGarbagePercent = 50
	// quietAfter without a collection, leastGarbage would save no time and only fill up.
	quietAfter = 5 * time.Second
)

// paceCollector sets when the next collection comes, and does so again after each.
func paceCollector() {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(samples)
	live := max(samples[0].Value.Uint64()+samples[1].Value.Uint64(), 4<<20)
	debug.SetGCPercent(max(int(100*leastGarbage/live), leastGarbagePercent)) //nolint:gosec // 600 at most
	quiet := time.AfterFunc(quietAfter, func() { debug.SetGCPercent(leastGarbagePercent) })
	runtime.AddCleanup(new([32]byte), func(quiet *time.Timer) {
		quiet.Stop()
		paceCollector()
	}, quiet)
}
