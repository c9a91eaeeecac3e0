# Dependencies point one way: clients to proto, and server to verifier to proto.

package_group(
    name = "engine",
    packages = ["//verifier/..."],
)

package_group(
    name = "engine_users",
    includes = [":engine"],
    packages = ["//server/..."],
)
