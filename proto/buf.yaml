version: v2
modules:
  - path: .
    # Envoy's names are not Regate's to choose. A test compares them with upstream's instead.
    excludes: [regate/v1/envoy]
lint:
  use:
    - STANDARD
  ignore_only:
    # A stream carries the messages of its single call: DecideStream those of Decide, and
    # WatchStatus those of Status.
    RPC_REQUEST_RESPONSE_UNIQUE: [regate/v1/policy.proto]
    RPC_REQUEST_STANDARD_NAME: [regate/v1/policy.proto]
    RPC_RESPONSE_STANDARD_NAME: [regate/v1/policy.proto]
breaking:
  use:
    - FILE
