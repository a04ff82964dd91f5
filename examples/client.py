"""Ask a running `regate serve examples/bundle` for two decisions."""

import json
import sys

import grpc

from regate.v1.policy_pb2 import DecideRequest
from regate.v1.policy_pb2_grpc import PolicyServiceStub

address = sys.argv[1] if len(sys.argv) > 1 else "127.0.0.1:9191"

with grpc.insecure_channel(address) as channel:
    service = PolicyServiceStub(channel)
    for user in ("ada", "bob"):
        question = {"user": user, "action": "write", "resource": "reports/q3"}
        request = DecideRequest(path="authz/allow", input_json=json.dumps(question))
        try:
            response = service.Decide(request, timeout=5, wait_for_ready=True)
        except grpc.RpcError as error:
            sys.exit(f"no decision from {address}: {error.details()}")
        allowed = response.defined and json.loads(response.result_json) is True
        print(f"may {user} write reports/q3? {'yes' if allowed else 'no'}")
