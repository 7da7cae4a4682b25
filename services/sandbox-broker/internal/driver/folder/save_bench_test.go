package folder_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// BenchmarkSaveOneSmallChange fails if the change costs over twice as many bytes in a 1 GB workspace
// as in the one of 10 MB.
func BenchmarkSaveOneSmallChange(b *testing.B) {
	var least float64
	for _, workspace := range []struct {
		name                 string
		folders, files, size int
	}{
		{"10 MB in 10 files", 1, 10, 1e6},
		{"1 GB in 1000 files", 10, 1000, 1e6},
		{"1 GB in 50000 files of one folder", 1, 50_000, 20_000},
	} {
		b.Run(workspace.name, func(b *testing.B) {
			r, random, data := newRig(b), rand.NewChaCha8([32]byte{}), make([]byte, workspace.size)
			for i := range workspace.files {
				require.NoError(b, os.MkdirAll(r.at(fmt.Sprint(i%workspace.folders)), 0o755))
				_, _ = random.Read(data)
				r.write(fmt.Sprint(i%workspace.folders, "/", i), string(data))
			}
			began := time.Now()
			state := r.save()
			first := time.Since(began)
			r.restore(heir, state)
			restore := time.Since(began) - first

			bytes, writes := r.shelf.Cost(func() {
				for b.Loop() {
					b.StopTimer()
					r.write("0/small", fmt.Sprint("version ", random.Uint64()))
					b.StartTimer()
					r.save()
				}
			})
			each := float64(bytes) / float64(b.N)
			if least == 0 {
				least = each
			}
			require.LessOrEqual(b, each, 2*least)
			b.ReportMetric(each, "stored-B/op")
			b.ReportMetric(float64(writes)/float64(b.N), "writes/op")
			b.ReportMetric(first.Seconds(), "first-save-s")
			b.ReportMetric(restore.Seconds(), "restore-s")
		})
	}
}
