package history

import (
	"slices"

	"github.com/anishathalye/porcupine"
)

type tokenRule bool

const (
	ignoreTokens tokenRule = false
	checkTokens  tokenRule = true
)

// event is the grant or the end of the lease at an index.
type event struct {
	lease int
	ends  bool
}

// operationsOf lets a grant fall anywhere in its call, and pins its end.
func operationsOf(leases []Lease) []porcupine.Operation {
	operations := make([]porcupine.Operation, 0, 2*len(leases))
	for i, l := range leases {
		end := Span{l.Until, l.Until}
		if l.Until == 0 {
			end = l.Call
		}
		operations = append(operations,
			porcupine.Operation{Input: event{lease: i}, Call: int64(l.Call.From), Return: int64(l.Call.To)},
			porcupine.Operation{Input: event{lease: i, ends: true}, Call: int64(end.From), Return: int64(end.To)})
	}
	return operations
}

type lockState struct {
	holders []int // sorted
	token   int64
}

// lockModel is one name's lock, for the operations of these leases.
func lockModel(leases []Lease, tokens tokenRule) porcupine.Model {
	return porcupine.Model{
		Init: func() any { return lockState{} },
		Step: func(state, input, _ any) (bool, any) {
			return state.(lockState).step(input.(event), leases, tokens)
		},
		Equal: func(a, b any) bool {
			s, other := a.(lockState), b.(lockState)
			return s.token == other.token && slices.Equal(s.holders, other.holders)
		},
	}
}

func (s lockState) step(e event, leases []Lease, tokens tokenRule) (legal bool, next lockState) {
	at, held := slices.BinarySearch(s.holders, e.lease)
	if e.ends {
		if held {
			s.holders = slices.Concat(s.holders[:at], s.holders[at+1:])
		}
		return held, s
	}
	if token := leases[e.lease].Token; tokens == checkTokens && token != 0 {
		if token <= s.token || token >= 1<<53 {
			return false, s
		}
		s.token = token
	}
	s.holders = slices.Concat(s.holders[:at], []int{e.lease}, s.holders[at:])
	crowded := slices.ContainsFunc(s.holders, func(i int) bool { return leases[i].Permits < int64(len(s.holders)) })
	return !crowded, s
}
