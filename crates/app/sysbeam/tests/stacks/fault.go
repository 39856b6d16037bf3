// Makes a call while it recovers from a fault.
package main

import "syscall"

func rescue() {
	recover()
	syscall.Getppid() // @main.rescue
}

//go:noinline
func store(place *int) {
	defer rescue()
	*place = 1 // @main.store
}

func main() {
	store(nil) // @main.main
}
