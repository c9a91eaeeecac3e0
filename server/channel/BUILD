load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "channel",
    also_for = ["clients"],
    copts = ["-O0"],
    deps = [
        "//base",
        "@conda//:grpc++",
    ],
)
