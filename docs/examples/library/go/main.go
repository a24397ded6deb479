// As host.c.
//
//	PKG_CONFIG_PATH="$(gangsched config --pkgconfigdir)" go run .
package main

// #cgo pkg-config: gangsched
// #include <libgangsched.h>
// #include <stdlib.h>
import "C"

import (
	"fmt"
	"log"
	"math"
	"runtime"
	"strconv"
	"sync"
	"unsafe"
)

const threads, jobs, nodes = 4, 100, 64

// The reason for an error belongs to the thread, so the goroutine stays on it.
func call(text string, function func(*C.char) C.int) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	copied := C.CString(text)
	defer C.free(unsafe.Pointer(copied))
	if function(copied) != C.GSCHED_OK {
		log.Fatal(C.GoString(C.gsched_error()))
	}
}

func forEachJob(work func(job int, name string)) {
	var group sync.WaitGroup
	for first := 0; first < threads; first++ {
		group.Add(1)
		go func(job int) {
			defer group.Done()
			for ; job < jobs; job += threads {
				work(job, fmt.Sprint("job-", job))
			}
		}(first)
	}
	group.Wait()
}

func main() {
	var cluster C.gsched_cluster
	var scheduler C.gsched_scheduler
	call(`{"nodes": 64, "topology": {"rack": 8}}`, func(s *C.char) C.int { return C.gsched_cluster_open(s, &cluster) })
	call(`{"backfill": "easy"}`, func(s *C.char) C.int { return C.gsched_scheduler_open(cluster, s, &scheduler) })
	defer C.gsched_close(cluster)
	defer C.gsched_close(scheduler)
	var ends [jobs]float64
	forEachJob(func(job int, name string) {
		var gang C.gsched_gang
		terms := C.gsched_terms{
			estimate: C.double(10 + job%5*10), submitted: C.double(job - jobs), preemptible: 1, preempts: 1,
		}
		json := fmt.Sprintf(`{"size": %d, "near": "rack"}`, 1+job*7%16)
		call(json, func(s *C.char) C.int { return C.gsched_gang_open(cluster, s, &gang) })
		defer C.gsched_close(gang)
		call(name, func(s *C.char) C.int { return C.gsched_submit(scheduler, s, gang, &terms) })
		ends[job] = math.Inf(1)
	})
	for now, started := 0.0, 0; started < jobs; now += 10 {
		forEachJob(func(job int, name string) {
			if ends[job] == now {
				call(name, func(s *C.char) C.int { return C.gsched_finish(scheduler, s) })
			}
		})
		var decisions [nodes]C.gsched_decision
		var members [nodes]C.int32_t
		var count, size C.int64_t
		call("", func(*C.char) C.int { return C.gsched_step(scheduler, C.double(now), &decisions[0], nodes, &count) })
		for _, decision := range decisions[:count] {
			name := C.GoString(&decision.job[0])
			job, _ := strconv.Atoi(name[4:])
			call(name, func(s *C.char) C.int { return C.gsched_job_members(scheduler, s, &members[0], nodes, &size) })
			ends[job] = now + float64(10+job%5*10)
			started++
			fmt.Println(now, name, members[0], size)
		}
	}
}
