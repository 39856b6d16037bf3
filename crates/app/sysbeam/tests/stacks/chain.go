// As chain.c.
package main

import "syscall"

func foldedIn(bytes []byte) {
	syscall.Read(0, bytes) // @main.foldedIn
}

//go:noinline
func inner() {
	foldedIn(make([]byte, 3)) // @main.inner
}

func main() {
	syscall.Read(0, make([]byte, 1))
	inner() // @main.main
}
