// Package units reads and writes durations and sizes as people put them in files.
package units

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Size is a count of bytes, written like 512MiB or 1GB.
type Size int64

// The binary multiples of a byte.
const (
	KiB Size = 1 << (10 * (iota + 1))
	MiB
	GiB
)

func (s Size) String() string {
	return strings.Replace(humanize.IBytes(uint64(max(s, 0))), ".0 ", " ", 1)
}

// UnmarshalText reads a positive size.
func (s *Size) UnmarshalText(text []byte) error {
	// humanize drops commas, which would read 1,5GiB as 15GiB.
	count, err := humanize.ParseBytes(string(text))
	if err != nil || count == 0 || count > math.MaxInt64/2 || strings.Contains(string(text), ",") {
		return fmt.Errorf("%.80q is not a size; write it like 512KiB, 64MiB or 1GiB", text)
	}
	*s = Size(count)
	return nil
}

// Duration is a length of time, written like 500ms, 1.5s, 1h30m or 7d.
type Duration time.Duration

// DurationPattern is the regular expression of a duration. It captures the days and the rest.
const DurationPattern = `^(?:(\d+(?:\.\d+)?)d)?((?:\d+(?:\.\d+)?(?:ms|s|m|h))*)$`

var (
	durationPattern = regexp.MustCompile(DurationPattern)
	numberPattern   = regexp.MustCompile(`^\d+(\.\d+)?$`)
)

const longestDays = 36500

// UnmarshalText reads a duration of up to a hundred years.
func (d *Duration) UnmarshalText(text []byte) error {
	parts := durationPattern.FindStringSubmatch(string(text))
	switch {
	case numberPattern.Match(text):
		return fmt.Errorf("the duration %.20s has no unit; write it like %.20[1]sms, %.20[1]ss or %.20[1]sm", text)
	case strings.HasPrefix(string(text), "-"):
		return fmt.Errorf("the duration %.80q is negative", text)
	case parts == nil || len(text) == 0:
		return fmt.Errorf("%.80q is not a duration; write it like 500ms, 1.5s, 1h30m or 7d", text)
	}
	days, _ := strconv.ParseFloat("0"+parts[1], 64)
	rest, err := time.ParseDuration("0s" + parts[2])
	if err != nil || days+rest.Hours()/24 > longestDays {
		return fmt.Errorf("the duration %.80s is over a hundred years", text)
	}
	*d = Duration(time.Duration(days*24*float64(time.Hour)) + rest)
	return nil
}
