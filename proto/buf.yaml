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
  ignore_only:
    # Stored scenarios give a meaning to zero, so those values have a second name that says it.
    ENUM_NO_ALLOW_ALIAS: [pgresidue/v1/scenario.proto]
    ENUM_ZERO_VALUE_SUFFIX: [pgresidue/v1/scenario.proto]
breaking:
  use:
    - FILE
    # A field may go if it keeps its number and name from being used again.
    - FIELD_NO_DELETE_UNLESS_NAME_RESERVED
    - FIELD_NO_DELETE_UNLESS_NUMBER_RESERVED
  except:
    - FIELD_NO_DELETE
