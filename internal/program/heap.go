package program

import "os"

// heapFloor is never touched, so it takes no memory. The collector counts it all the same,
// and so runs some tens of times a second under load instead of hundreds: a service
// keeps only a few megabytes alive, and the default would collect each time they double.
var heapFloor []byte

func raiseHeapFloor() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" && heapFloor == nil {
		heapFloor = make([]byte, 32<<20)
	}
}
