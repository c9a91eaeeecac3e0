version: v2
lint:
  use:
    - STANDARD
    - COMMENTS
  except:
    # Google's API Improvement Proposals return the resource itself.
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_RESPONSE_STANDARD_NAME
  ignore:
    # The standard health service, whose names are not ours to choose.
    - grpc
breaking:
  use:
    - FILE
