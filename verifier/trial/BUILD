load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "trial",
    deps = ["//verifier/check"],
)
