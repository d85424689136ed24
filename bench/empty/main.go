// Empty exits immediately. It is the baseline for the startup time of a Go program.
package main

func main() {}
