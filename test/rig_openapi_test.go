package test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
)

const specPath = "api/openapi.yaml"

var spec *openapi3.T

// loadSpec also checks each of the file's examples against its schema.
func loadSpec() (err error) {
	openapi3filter.RegisterBodyDecoder(linesType, openapi3filter.JSONBodyDecoder)
	if spec, err = openapi3.NewLoader().LoadFromFile(specPath); err == nil {
		err = spec.Validate(context.Background())
	}
	if err != nil {
		return fmt.Errorf("%s: %w", specPath, err)
	}
	return nil
}

func isProbe(path *openapi3.PathItem) bool { return len(path.Servers) > 0 }

// conforms checks a reply, and that the file allows any body that the sidecar accepted.
func conforms(isOps bool, request *http.Request, sent string, r reply) error {
	operation := operationFor(isOps, request)
	if operation.RequestBody != nil && r.status == http.StatusOK {
		var body any
		if err := json.Unmarshal([]byte(strings.TrimPrefix(sent, byteOrderMark)), &body); err != nil {
			return err
		}
		if err := requestMedia(operation).Schema.Value.VisitJSON(body); err != nil {
			return fmt.Errorf("the request was accepted, but: %w", err)
		}
	}
	return openapi3filter.ValidateResponse(context.Background(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{
			Request: request,
			Route:   &routers.Route{Spec: spec, Operation: operation},
		},
		Status:  r.status,
		Header:  r.header,
		Body:    io.NopCloser(strings.NewReader(r.body)),
		Options: &openapi3filter.Options{IncludeResponseStatus: true},
	})
}

func requestMedia(operation *openapi3.Operation) *openapi3.MediaType {
	return operation.RequestBody.Value.Content.Get("application/json")
}

// operationFor makes up an operation for a request that the file has none for,
// and lets it do nothing but refuse.
func operationFor(isOps bool, request *http.Request) *openapi3.Operation {
	status, refusal := http.StatusNotFound, "NotFound"
	if path := spec.Paths.Value(request.URL.Path); path != nil && isProbe(path) == isOps {
		if operation := path.GetOperation(request.Method); operation != nil {
			return operation
		}
		status, refusal = http.StatusMethodNotAllowed, "MethodNotAllowed"
	}
	named := spec.Components.Responses
	if isOps {
		return &openapi3.Operation{Responses: openapi3.NewResponses(openapi3.WithStatus(status, named["NotAProbe"]))}
	}
	return &openapi3.Operation{Responses: openapi3.NewResponses(
		openapi3.WithStatus(status, named[refusal]),
		openapi3.WithStatus(http.StatusUnauthorized, named["Unauthenticated"]),
		openapi3.WithStatus(http.StatusForbidden, named["Forbidden"]),
	)}
}
