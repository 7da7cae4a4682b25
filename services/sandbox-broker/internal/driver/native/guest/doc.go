// Package guest is PID 1 of a native sandbox, and the client that talks to it.
//
// The guest is the broker's own binary, started under the name in Name and taken over by this
// package's init function, so no main function has to know of it. Go initialises a package as soon
// as its imports allow. Every import added here can therefore put other packages' initialisers
// ahead of the guest, at a cost in time and memory to every sandbox. Packages that are ready go in
// alphabetical order, so os/signal or path/filepath would let all of google.golang.org go first.
package guest
