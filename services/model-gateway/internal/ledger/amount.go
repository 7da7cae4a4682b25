package ledger

import "math"

// Amount is so much of each thing that a cap can bound.
type Amount struct {
	Calls   int64 `json:"calls,omitempty"`
	Tokens  int64 `json:"tokens,omitempty"`
	NanoUSD int64 `json:"nano_usd,omitempty"`
}

// Plenty stands for no bound. It leaves room for sums.
const Plenty = math.MaxInt64 / 4

// Add returns a and n times b.
func (a Amount) Add(n int64, b Amount) Amount {
	return Amount{a.Calls + n*b.Calls, a.Tokens + n*b.Tokens, a.NanoUSD + n*b.NanoUSD}
}

// holds returns how many units fit in a, and is negative when a is overdrawn.
func (a Amount) holds(unit Amount) int64 {
	units := int64(Plenty)
	for _, pair := range [][2]int64{{a.Calls, unit.Calls}, {a.Tokens, unit.Tokens}, {a.NanoUSD, unit.NanoUSD}} {
		switch room, each := pair[0], pair[1]; {
		case room < 0:
			return -1
		case each > 0:
			units = min(units, room/each)
		}
	}
	return units
}
