"""What users of the importable Regate can depend on, as one line of text for each fact.

Everything is found as a user would find it: by importing, through the command line, and by asking
running servers. What cannot be listed that way is probed, from the tables below. Add to them when
a release brings a new route, or a new key of the configuration file that is not a flag.
"""

import dataclasses
import inspect
import json
import os
import subprocess
import sys
import typing
from contextlib import ExitStack, suppress
from importlib import import_module

import click
import grpc
import yaml
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from grpc_reflection.v1alpha.reflection_pb2 import ServerReflectionRequest
from grpc_reflection.v1alpha.reflection_pb2_grpc import ServerReflectionStub
from prometheus_client.parser import text_string_to_metric_families

import regate
import regate.cli
import regate.client
from regate.cli.serve import settings_from
from regate.server.settings.documents import ConfigError
from tests.support.server import PATIENCE, Server, wait_until, write_bundle

# What the docs import from modules whose other names may change.
DOCUMENTED = {
    "regate.admission": ["compile_admission", "parse_review", "review_response"],
    "regate.bundles": ["read_bundle", "shipped_policies"],
    "regate.v1.policy_pb2": ["DecideRequest"],
    "regate.v1.policy_pb2_grpc": ["PolicyServiceStub"],
}
SPECIAL_METHODS = {"__aenter__", "__aexit__", "__bool__", "__enter__", "__exit__"}

PATHS = [
    "/",
    "/health",
    "/metrics",
    "/v0/data",
    "/v0/data/p/allow",
    "/v1/admit",
    "/v1/authorize/nginx",
    "/v1/authorize/traefik",
    "/v1/data",
    "/v1/data/p/allow",
    "/v1/imagereview",
    "/v1/mutate",
    "/v1/policies",
    "/v1/policies/p.rego",
    "/v1/query",
]
METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"]

# Each flag is tried as a key with its default, and then with each of these.
VALUES = ["1", "1s", "all", "a=b", "http://127.0.0.1:1", "sha256:" + "0" * 64]
# The keys that are not flags. Some exclude each other, so there are several files.
CONFIGURATIONS = """
bundles: [policy]
labels: {NAME: value}
nd_builtin_cache: true
persistence_directory: cache
decision_logs: {console: true}
---
services:
  NAME:
    url: https://127.0.0.1:1
    type: rest
    headers: {NAME: value}
    response_header_timeout_seconds: 1
    allow_insecure_tls: false
    tls: {ca_cert: ca.crt, system_ca_required: true}
    credentials:
      bearer: {token: test, scheme: Bearer}
keys:
  NAME: {key: only-a-test-secret, algorithm: HS256, scope: read}
bundles:
  NAME:
    service: NAME
    resource: bundle.tar.gz
    trigger: periodic
    polling: {min_delay_seconds: 1, max_delay_seconds: 2, long_polling_timeout_seconds: 3}
    signing: {keyid: NAME, scope: read, exclude_files: [notes.txt]}
    persist: true
    size_limit_bytes: 1000
decision_logs:
  service: NAME
  resource: logs
  mask_decision: a/mask
  drop_decision: a/drop
  reporting:
    trigger: periodic
    min_delay_seconds: 1
    max_delay_seconds: 2
    upload_size_limit_bytes: 10000
    buffer_size_limit_bytes: 100000
    max_decisions_per_second: 10
---
services:
  - name: NAME
    url: https://127.0.0.1:1
    credentials:
      bearer: {token_path: token}
      client_tls: {cert: tls.crt, private_key: tls.key, ca_cert: ca.crt, system_ca_required: true}
decision_logs: {partition_name: east}
"""

BUNDLE = {
    "p.rego": "package p\nallow := true\nclash := 1 if input\nclash := 2 if input\n",
    "log.rego": 'package system.log\ndrop if input.path == "p/dropped"\n',
    "t.yaml": """
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: t}
spec:
  crd: {spec: {names: {kind: T}}}
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package t
        clash := 1 if input.review
        clash := 2 if input.review
        violation contains {"msg": "never"} if clash
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: T
metadata: {name: t}
spec: {failurePolicy: Ignore}
""",
}
REVIEW = {
    "apiVersion": "admission.k8s.io/v1",
    "kind": "AdmissionReview",
    "request": {
        "uid": "1",
        "operation": "CREATE",
        "object": {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "n"}},
    },
}

REQUIRED = " is required"


def surface(folder):
    """The sorted lines. `folder` is for scratch files."""
    lines = {*python_names(), *commands(regate.cli.regate, "regate"), *config_keys(folder)}
    return sorted(lines.union(other_variables(), served(folder)))


def breaks(released, current):
    """How `current` fails a user of `released`: what is gone, and what is newly required."""
    released, current = set(released), set(current)
    gone = [line for line in released - current if not line.endswith(REQUIRED)]
    demands = [line for line in current - released if line.endswith(REQUIRED)]
    # A new function or command may require what it likes.
    demands = [line for line in demands if line.partition(":")[0] in released]
    return sorted([f"gone: {line}" for line in gone] + [f"new: {line}" for line in demands])


# Python


def python_names():
    # Attributes that `__init__` sets show only on an instance.
    policy = regate.Policy.compile({"p.rego": BUNDLE["p.rego"]})
    samples = [policy, policy.explain("p/allow"), regate.Options(), regate.BuiltinError("")]
    samples.append(regate.client.ClientError(""))
    try:
        regate.Policy.compile({"p.rego": "package"})
    except regate.RegoError as error:
        samples.append(error)
        for name in {"file", "row", "col"}.intersection(dir(error.location)):
            yield f"python regate.RegoError.location.{name}"

    public = (
        "regate",
        "regate.client",
        "regate.integrations.django",
        "regate.integrations.fastapi",
    )
    exports = {name: import_module(name).__all__ for name in public}
    for module, names in (exports | DOCUMENTED).items():
        for name in names:
            with suppress(ImportError, AttributeError):
                value, title = getattr(import_module(module), name), f"python {module}.{name}"
                yield title
                if inspect.isfunction(value):
                    yield from _parameters(title, value)
                elif inspect.isclass(value) and module in exports:
                    yield from _members(title, value, samples)


def _members(title, kind, samples):
    own = [base for base in kind.__mro__ if base.__module__.startswith("regate")]
    for base in kind.__mro__[1:]:
        if base.__name__ in (*regate.__all__, *regate.client.__all__, "Exception"):
            yield f"{title}: extends {base.__name__}"
    if inspect.isfunction(kind.__init__):
        yield from _parameters(title, kind.__init__)
    if dataclasses.is_dataclass(kind):
        yield from (f"{title}: field {field.name}" for field in dataclasses.fields(kind))
    names = {name for base in own for name in vars(base)}
    for sample in samples:
        if type(sample) is kind:
            names.update(getattr(sample, "__dict__", ()))
    for name in names:
        if not name.startswith("_") or name in SPECIAL_METHODS:
            yield f"{title}.{name}"
            member = getattr(kind, name, None)
            if not name.startswith("_") and (
                inspect.isfunction(member) or inspect.ismethod(member)
            ):
                yield from _parameters(f"{title}.{name}", member)


def _parameters(title, function):
    yield f"{title}: {'async' if inspect.iscoroutinefunction(function) else 'plain'} call"
    parameters = inspect.signature(function).parameters.values()
    for position, each in enumerate(each for each in parameters if each.name != "self"):
        if each.kind is each.VAR_POSITIONAL:
            yield f"{title}: any number of arguments"
        elif each.kind is each.VAR_KEYWORD:
            for options in typing.get_args(each.annotation):  # Unpack[SomeTypedDict]
                yield from (f"{title}: keyword {name}" for name in options.__annotations__)
        else:
            if each.kind is not each.KEYWORD_ONLY:
                yield f"{title}: argument {position} is {each.name}"
            if each.kind is not each.POSITIONAL_ONLY:
                yield f"{title}: keyword {each.name}"
            if each.default is each.empty:
                yield f"{title}: {each.name}{REQUIRED}"


# The command line


def commands(command, name, parent=None):
    context, title = click.Context(command, parent, **command.context_settings), f"command {name}"
    yield title
    # Not `get_params`, whose help option keeps the names of the first context that it saw.
    parameters = command.params
    if command.add_help_option:
        yield from (f"{title}: {flag}" for flag in command.get_help_option_names(context))
    for position, each in enumerate(p for p in parameters if isinstance(p, click.Argument)):
        yield from _usage(title, f"argument {position}", each)
    for each in (p for p in parameters if isinstance(p, click.Option)):
        for flag in (*each.opts, *each.secondary_opts):
            is_switch = each.is_flag or each.count
            yield from _usage(title, flag if is_switch else f"{flag} VALUE", each)
    if isinstance(command, click.Group):
        for each in command.list_commands(context):
            yield from commands(command.get_command(context, each), f"{name} {each}", context)


def _usage(title, spelling, parameter):
    yield f"{title}: {spelling}"
    if parameter.required:
        yield f"{title}: {spelling}{REQUIRED}"
    if parameter.multiple or parameter.nargs == -1:
        yield f"{title}: {spelling} repeats"
    variables = parameter.envvar or []
    for variable in [variables] if isinstance(variables, str) else variables:
        yield f"{title}: variable {variable}"
    choices, metavar = getattr(parameter.type, "choices", []), parameter.metavar or ""
    if not choices and metavar.startswith("[") and "|" in metavar:
        choices = metavar.strip("[]").split("|")
    yield from (f"{title}: {spelling} can be {choice}" for choice in choices)


def other_variables():
    """Those that stand for no flag."""
    command, env = [sys.executable, "-m", "regate", "--version"], {"REGATE_TRACEBACK": "1"}
    with open("/dev/full", "w") as full:
        done = subprocess.run(command, env=os.environ | env, stdout=full, stderr=subprocess.PIPE)
    if b"Traceback" in done.stderr:
        yield "command regate: variable REGATE_TRACEBACK"


def config_keys(folder):
    group, file = regate.cli.regate, folder / "config.json"
    parent = click.Context(group, **group.context_settings)
    serve = group.get_command(parent, "serve")

    def is_accepted(settings):
        file.write_text(json.dumps(settings))
        try:
            with serve.make_context("serve", ["--config", str(file)], parent) as context:
                settings_from(dict(context.params))  # starts nothing
        except (click.ClickException, ConfigError):
            return False
        return True

    assert not is_accepted({"no_such_key": "1"}), "this way of probing keys no longer works"
    for option in serve.params:
        values = [option.default] if isinstance(option.default, str | bool) else []
        for flag in (flag for flag in option.opts if flag.startswith("--")):
            key = flag.removeprefix("--").replace("-", "_")
            if any(is_accepted({key: value}) for value in values + VALUES):
                yield f"config {key}"
    for settings in yaml.safe_load_all(CONFIGURATIONS):
        if is_accepted(settings):
            yield from (f"config {key}" for key in _keys(settings))


def _keys(value, above=""):
    if isinstance(value, list):
        for item in value:
            yield from _keys(item, f"{above.removesuffix('.')}[].")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield above + key
            yield from _keys(item, f"{above}{key}.")


# Running servers


def served(folder):
    bundle = write_bundle(folder / "bundle", BUNDLE)
    features = ["--allow-writes", "--shadow", bundle, "--decision-log", folder / "log.jsonl"]
    with ExitStack() as stack:
        server = stack.enter_context(Server(bundle, *features))
        webhook = stack.enter_context(Server("--upstream", server.grpc_address, command="webhook"))
        yield from _grpc(server.channel)
        for name, each in {"serve": server, "webhook": webhook}.items():
            yield from (f"route {name}: {route}" for route in _routes(each.http))

        # A metric shows its labels once it has a series.
        for path in ("p/allow", "p/clash", "p/dropped"):
            server.http.post(f"/v1/data/{path}", json={"input": 1})
        server.http.post("/v1/admit", json=REVIEW)
        with suppress(AssertionError):  # what never shows is reported as gone
            wait_until(lambda: "drop_rule" in server.http.get("/metrics").text, patience=10)
        yield from _metrics(server)
        server.stop()
        webhook.http.post("/v1/admit", json=REVIEW)
        yield from _metrics(webhook)
    with Server(bundle, "--workers=2") as server:
        yield from _metrics(server)


def _routes(http):
    def ask(method, path):
        response = http.request(method, path)
        return response.status_code, response.content

    for method in METHODS:
        no_route = ask(method, "/no-such-route")
        for path in PATHS:
            if (answer := ask(method, path)) != no_route and answer[0] != 405:
                yield f"{method} {path}"


def _metrics(server):
    for family in text_string_to_metric_families(server.http.get("/metrics").text):
        title = f"metric {family.name}{'_total' if family.type == 'counter' else ''}"
        yield f"{title}: {family.type}"
        yield from (f"{title}: label {name}" for each in family.samples for name in each.labels)


def _grpc(channel):
    def reflect(**question):
        requests = iter([ServerReflectionRequest(**question)])
        [answer] = ServerReflectionStub(channel).ServerReflectionInfo(requests, timeout=PATIENCE)
        return answer

    def file_of(**question):
        [first, *_] = reflect(**question).file_descriptor_response.file_descriptor_proto
        return FileDescriptorProto.FromString(first)

    services = reflect(list_services="").list_services_response.service
    pending, seen = [file_of(file_containing_symbol=each.name) for each in services], set()
    while pending:
        if (file := pending.pop()).name in seen:
            continue
        seen.add(file.name)
        for service in file.service:
            for method in service.method:
                yield from _method(channel, f"{file.package}.{service.name}/{method.name}", method)
        if file.name.startswith("regate/"):
            yield from _types(file.package, file.message_type, file.enum_type)
            pending += [file_of(file_by_filename=name) for name in file.dependency]


def _method(channel, name, method):
    call = channel.stream_stream(f"/{name}")(iter([b""]), timeout=PATIENCE)
    try:
        next(call, None)
    except grpc.RpcError as error:
        if error.code() == grpc.StatusCode.UNIMPLEMENTED:
            return
    finally:
        call.cancel()
    takes = "stream " * method.client_streaming + method.input_type[1:]
    gives = "stream " * method.server_streaming + method.output_type[1:]
    yield f"proto rpc {name}({takes}) returns ({gives})"


def _types(scope, messages, enums):
    for enum in enums:
        for value in enum.value:
            yield f"proto enum {scope}.{enum.name}: {value.name} = {value.number}"
    for message in messages:
        name = f"{scope}.{message.name}"
        yield f"proto message {name}"
        for field in message.field:
            kind = field.type_name[1:] or FieldDescriptorProto.Type.Name(field.type)[5:].lower()
            if field.label == field.LABEL_REPEATED:
                kind = f"repeated {kind}"
            elif field.proto3_optional:
                kind = f"optional {kind}"
            elif field.HasField("oneof_index"):
                kind = f"oneof {message.oneof_decl[field.oneof_index].name} {kind}"
            yield f"proto message {name}: {kind} {field.name} = {field.number}"
        yield from _types(name, message.nested_type, message.enum_type)
