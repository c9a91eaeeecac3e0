load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "base",
    linkopts = ["-liconv"],
    deps = [
        "@conda//:absl",
        "@conda//:crypto",
        "@conda//:protobuf",
    ],
)
