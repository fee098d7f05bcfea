// Package heap has a small heap collected seldom. Importing it is enough.
//
// The linked SDKs fill most of Go's first 4 MB as they initialise, so by default even the shortest
// command would collect, for a fifth of its time. It is a package of its own because Go
// initialises those with few imports first, and so before the SDKs.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Until this much is live, the heap grows fivefold between collections, and at first to 16 MB.
const small = 8 << 20

func init() {
	if os.Getenv("GOGC") == "" {
		restoreOnceLarge(debug.SetGCPercent(400))
	}
}

// restoreOnceLarge looks at the heap after each collection, which a piece of garbage reports.
func restoreOnceLarge(percent int) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	runtime.AddCleanup(new([32]byte), func(percent int) {
		if metrics.Read(live); live[0].Value.Uint64() < small {
			restoreOnceLarge(percent)
		} else {
			debug.SetGCPercent(percent)
		}
	}, percent)
}
