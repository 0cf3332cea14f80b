package test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	pb "github.com/sluice/sluice/api/sluice/v1"
)

// ratesByHTTP leaves statuses to the OpenAPI file, which ties each to its body.
func ratesByHTTP(t *testing.T, s *sidecar) rates {
	return func(ctx context.Context, call *pb.Call) (*pb.Reply, error) {
		path, fields, replyField := requestOf(call)
		body, err := json.Marshal(fields)
		if err != nil {
			return nil, err
		}
		r, err := s.exchange(ctx, t, http.MethodPost, path, string(body))
		if err != nil {
			return nil, err
		}
		// The JSON has the messages' field names, but for these two.
		answer := strings.NewReplacer(`"retry_after_ms":null`, `"never_fits":true`, `"reset":true`, "").Replace(r.body)
		if r.status == http.StatusOK || r.status == http.StatusTooManyRequests {
			answer = fmt.Sprintf(`{%q:%s}`, replyField, answer)
		}
		reply := &pb.Reply{}
		return reply, protojson.Unmarshal([]byte(answer), reply)
	}
}

func requestOf(call *pb.Call) (path string, fields map[string]any, replyField string) {
	switch r := call.Request.(type) {
	case *pb.Call_Peek:
		return peekPath, fieldsOf(r.Peek), "check"
	case *pb.Call_Record:
		return recordPath, fieldsOf(r.Record), "check"
	case *pb.Call_CheckAll:
		var checks []any
		for _, check := range r.CheckAll.Checks {
			checks = append(checks, fieldsOf(check))
		}
		fields = fieldsOf(&pb.CheckRequest{WaitMs: r.CheckAll.WaitMs})
		fields["checks"] = checks
		return checkAllPath, fields, "check_all"
	case *pb.Call_Settle:
		fields = fieldsOf(r.Settle.Check)
		fields["charge"] = r.Settle.Charge
		return settlePath, fields, "settle"
	case *pb.Call_ResetUsage:
		return resetPath, fieldsOf(r.ResetUsage), "reset_usage"
	}
	return checkPath, fieldsOf(call.GetCheck()), "check"
}

func fieldsOf(r proto.Message) map[string]any {
	fields := map[string]any{}
	for field, value := range r.ProtoReflect().Range {
		if name, isDuration := strings.CutSuffix(string(field.Name()), "_ms"); isDuration {
			fields[name] = fmt.Sprint(value.Int(), "ms")
		} else {
			fields[name] = value.Interface()
		}
	}
	return fields
}
