package mesh

import (
	"os"
	"runtime"
)

// heapFloor is how much garbage a service may make before it is collected, however little is live.
const heapFloor = 64 << 20

// floorHeap keeps a busy server with a small heap from collecting many times a second, until lift is called.
// The collector paces itself by what is live, so this holds a block that is never touched, and so takes no memory.
func floorHeap() (lift func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	block := make([]byte, heapFloor)
	return func() { runtime.KeepAlive(block) }
}
