load("//bazel:folder.bzl", "cc_folder")

# The time is spent in SQLite, gRPC and the workers, so optimizing the service would only slow the
# build. The program links it in, for `serve` and for private services.
cc_folder(
    name = "server",
    also_for = ["clients"],
    copts = ["-O0"],
    deps = [
        "//bazel:tsan_support",
        "//server/api",
        "//server/web",
    ],
)
