package heap

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
)

func percent() uint64 {
	sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func TestOnlyASmallHeapIsCollectedSeldom(t *testing.T) {
	if os.Getenv("GOGC") != "" {
		t.Skip("GOGC is set, and has the last word")
	}
	defer func() { restoreOnceLarge(debug.SetGCPercent(400)) }() // for a second run
	for range 10 {
		runtime.GC()
	}
	if got := percent(); got != 400 {
		t.Fatalf("a small heap may grow by %d%%", got)
	}
	large := make([]byte, small)
	for tries := 0; percent() != 100; tries++ {
		if runtime.GC(); tries == 10000 {
			t.Fatalf("a large heap may grow by %d%%", percent())
		}
	}
	runtime.KeepAlive(large)
}
