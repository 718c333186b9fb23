// Command conformance runs Flux's own libraries, so that tests can compare fluxaudit with them.
//
// It reads one JSON request from each line of standard input and answers each with one line.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
)

// A request sets exactly one field.
type request struct {
	Substitute []substitution `json:"substitute"`
	Render     *rendering     `json:"render"`
	Reconcile  *reconciling   `json:"reconcile"`
	Correct    *correcting    `json:"correct"`
	Types      bool           `json:"types"`
}

func answer(asked request) (any, error) {
	switch {
	case asked.Substitute != nil:
		return substitute(asked.Substitute), nil
	case asked.Render != nil:
		return asked.Render.run(), nil
	case asked.Reconcile != nil:
		return asked.Reconcile.run()
	case asked.Correct != nil:
		return asked.Correct.run()
	case asked.Types:
		return describeTypes()
	}
	return nil, errors.New("the request names no operation")
}

func serve(input *json.Decoder, output *json.Encoder) error {
	for {
		var asked request
		if err := input.Decode(&asked); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		result, err := answer(asked)
		if err != nil {
			return err
		}
		if err := output.Encode(result); err != nil {
			return err
		}
	}
}

func main() {
	input := json.NewDecoder(os.Stdin)
	input.DisallowUnknownFields()
	if err := serve(input, json.NewEncoder(os.Stdout)); err != nil {
		fmt.Fprintln(os.Stderr, "conformance:", err)
		os.Exit(1)
	}
}
