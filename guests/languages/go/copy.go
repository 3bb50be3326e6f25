// Copies a file in capitals. With `hang` it sleeps, with `spin` it loops, and with anything else it fails.
package main

import (
	"bytes"
	"fmt"
	"os"
	"time"
)

func copyFile(from, to string) error {
	text, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if err := os.WriteFile(to, bytes.ToUpper(text), 0o644); err != nil {
		return err
	}
	fmt.Printf("copied %d bytes\n", len(text))
	return nil
}

//go:noinline
func spin() {
	for {
		_ = fmt.Sprint(time.Now().Unix())
	}
}

func main() {
	switch arguments := os.Args[1:]; {
	case len(arguments) == 2:
		if err := copyFile(arguments[0], arguments[1]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	case len(arguments) == 1 && arguments[0] == "hang":
		time.Sleep(time.Hour)
	case len(arguments) == 1 && arguments[0] == "spin":
		spin()
	default:
		fmt.Fprintln(os.Stderr, "usage: copy FROM TO")
		os.Exit(2)
	}
}
