load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "repro",
    deps = ["//verifier/trial"],
)
